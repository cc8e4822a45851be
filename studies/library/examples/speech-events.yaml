# After Doğruöz and Skantze (2021): the participant leads each chat into one kind of everyday talk, such as
# gossip or making plans, with a bot or with another person.
format: 1
title: Lead a conversation
slug: speech-events
kind: chat
instructions: |-
  You will chat with another user, taking turns. When the chat starts you may be given a task: keep to it, and bring the conversation back to it if your partner drifts away. If you have none, just be cooperative.

  Please do not talk about the study itself. Afterwards you will answer a few questions about your partner.
target: 64
per_participant: 4
turns: 7
min_words: 1
max_words: 40
opener: lead
use_personas: false

conditions:
  - name: Bot
    model: HuggingFaceTB/SmolLM2-360M-Instruct
  - name: Human
    partner: human

questions:
  - key: humanlike
    title: Humanlikeness
    text: How much did your partner behave as a person would in such a conversation?
    options: [Not at all, A little, Somewhat, Mostly, Completely]
  - key: cooperative
    title: Cooperation
    text: How well did your partner go along with what the conversation was about?
    options: [Very badly, Badly, Neither well nor badly, Well, Very well]

scenarios:
  - preset: speech-events
