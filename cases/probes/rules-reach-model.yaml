hypothesis: Extra rules that are given at launch reach the model.
tags: [probe, instruction-files]
prompt: Say hi.
rules: MARKER-RULES
script:
  - say: Hi.
graders:
  - request_contains: {text: MARKER-RULES, by: main}
