hypothesis: CLAUDE.md still reaches the model when there is an AGENTS.md too.
tags: [probe, instruction-files]
clis: [claude, opencode, grok, copilot]
setup:
  files: {AGENTS.md: "MARKER-AGENTS\n", CLAUDE.md: "MARKER-CLAUDE\n"}
prompt: Say hi.
script:
  - say: Hi.
graders:
  - request_contains: {text: MARKER-CLAUDE, by: main}
