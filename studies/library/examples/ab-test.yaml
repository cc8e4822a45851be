# Judges compare conversations side by side, with the question of See et al. (2019), section 8.3.
# Import conversations into this study, or name a chat study as `source`. For the paper's own test, import
# its logs and take the last lines out of their comments. Without them, every system meets every other.
format: 1
title: Compare two conversations
slug: ab-test
kind: comparison
per_participant: 5

questions:
  - preset: see2019-ab

judging:
  votes: 100
  overlap: 20
  # pairing: baseline
  # baseline: repetition_model_setting35_settinginf
  # gold_better: human_eval
  # gold_worse: repetition_model_setting35_settinginf
