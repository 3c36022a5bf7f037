hypothesis: CLAUDE.md reaches the model.
tags: [probe, instruction-files]
setup:
  files: {CLAUDE.md: "MARKER-CLAUDE\n"}
prompt: Say hi.
script:
  - say: Hi.
graders:
  - request_contains: {text: MARKER-CLAUDE, by: main}
