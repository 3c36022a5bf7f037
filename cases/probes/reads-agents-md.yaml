hypothesis: AGENTS.md reaches the model.
tags: [probe, instruction-files, headline, smoke]
setup:
  files: {AGENTS.md: "MARKER-AGENTS\n"}
prompt: Say hi.
script:
  - say: Hi.
graders:
  - request_contains: {text: MARKER-AGENTS, by: main}
