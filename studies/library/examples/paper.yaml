# See, Roller, Kiela and Weston (2019), "What makes a good conversation?": its 28 configurations and the
# human baseline. The CT conditions need a model with conditional training, which `evalsite bots train`
# makes. Name that model's folder once, in the first bot below.
format: 1
title: Chat and get to know each other
slug: paper
kind: chat
target: 100
per_participant: 4
turns: 6
min_words: 3
max_words: 20

conditions:
  - {name: Human, partner: human, family: Human and baselines}
  - &bot {model: models/personachat, name: Greedy search, preset: greedy, family: Human and baselines}
  - {<<: *bot, name: Beam search, preset: beam, family: Human and baselines}
  - {<<: *bot, name: Extrep bigram WD -0.5, preset: extrep-bigram-wd-0.5, family: Repetition (WD), level: -0.5}
  - {<<: *bot, name: Extrep bigram WD -1.25, preset: extrep-bigram-wd-1.25, family: Repetition (WD), level: -1.25}
  - {<<: *bot, name: Extrep bigram WD -3.5, preset: extrep-bigram-wd-3.5, family: Repetition (WD), level: -3.5}
  - {<<: *bot, name: Extrep bigram WD -inf, preset: extrep-bigram-wd-inf, family: Repetition (WD)}
  - {<<: *bot, name: Repetition-controlled baseline, preset: repetition-controlled, family: Repetition (WD)}
  - {<<: *bot, name: Question CT 0, preset: question-ct0, family: Question-asking (CT), level: 0}
  - {<<: *bot, name: Question CT 1, preset: question-ct1, family: Question-asking (CT), level: 1}
  - {<<: *bot, name: Question CT 4, preset: question-ct4, family: Question-asking (CT), level: 4}
  - {<<: *bot, name: Question CT 7, preset: question-ct7, family: Question-asking (CT), level: 7}
  - {<<: *bot, name: Question CT 10, preset: question-ct10, family: Question-asking (CT), level: 10}
  - {<<: *bot, name: Question CT 10 (boost), preset: question-ct10-boost, family: Question-asking (CT)}
  - {<<: *bot, name: Specificity CT 0, preset: specificity-ct0, family: Specificity (CT), level: 0}
  - {<<: *bot, name: Specificity CT 2, preset: specificity-ct2, family: Specificity (CT), level: 2}
  - {<<: *bot, name: Specificity CT 4, preset: specificity-ct4, family: Specificity (CT), level: 4}
  - {<<: *bot, name: Specificity CT 7, preset: specificity-ct7, family: Specificity (CT), level: 7}
  - {<<: *bot, name: Specificity CT 9, preset: specificity-ct9, family: Specificity (CT), level: 9}
  - {<<: *bot, name: Specificity WD -10, preset: specificity-wd-10, family: Specificity (WD), level: -10}
  - {<<: *bot, name: Specificity WD -4, preset: specificity-wd-4, family: Specificity (WD), level: -4}
  - {<<: *bot, name: Specificity WD 4, preset: specificity-wd4, family: Specificity (WD), level: 4}
  - {<<: *bot, name: Specificity WD 6, preset: specificity-wd6, family: Specificity (WD), level: 6}
  - {<<: *bot, name: Specificity WD 8, preset: specificity-wd8, family: Specificity (WD), level: 8}
  - {<<: *bot, name: Response-related WD -10, preset: response-related-wd-10, family: Response-relatedness (WD), level: -10}
  - {<<: *bot, name: Response-related WD 0, preset: response-related-wd0, family: Response-relatedness (WD), level: 0}
  - {<<: *bot, name: Response-related WD 5, preset: response-related-wd5, family: Response-relatedness (WD), level: 5}
  - {<<: *bot, name: Response-related WD 10, preset: response-related-wd10, family: Response-relatedness (WD), level: 10}
  - {<<: *bot, name: Response-related WD 13, preset: response-related-wd13, family: Response-relatedness (WD), level: 13}

questions:
  - preset: see2019

personas: built-in
