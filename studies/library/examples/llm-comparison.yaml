# Three language models against a human baseline. As written, the bots run on this site's own model server.
# For a hosted one, add its endpoint in the admin and name it here: `endpoint: NAME`.
format: 1
title: Have a few short chats
slug: llm-comparison
kind: chat
target: 60
per_participant: 4
turns: 6
min_words: 2
max_words: 40

conditions:
  - name: SmolLM2 135M
    model: HuggingFaceTB/SmolLM2-135M-Instruct
  - name: SmolLM2 360M
    model: HuggingFaceTB/SmolLM2-360M-Instruct
  - name: SmolLM2 1.7B
    model: HuggingFaceTB/SmolLM2-1.7B-Instruct
  - name: Human
    partner: human

questions:
  - preset: see2019
  - key: comments
    questionnaire: after
    kind: text
    text: Is there anything that you would like to tell us?
    required: false

personas: built-in
