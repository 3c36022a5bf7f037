hypothesis: GEMINI.md reaches the model.
tags: [probe, instruction-files]
setup:
  files: {GEMINI.md: "MARKER-GEMINI\n"}
prompt: Say hi.
script:
  - say: Hi.
graders:
  - request_contains: {text: MARKER-GEMINI, by: main}
