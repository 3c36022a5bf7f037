hypothesis: AGENTS.md still reaches the model when there is a CLAUDE.md too.
tags: [probe, instruction-files, headline, smoke]
clis: [claude, codex, opencode, grok, copilot]
setup:
  files: {AGENTS.md: "MARKER-AGENTS\n", CLAUDE.md: "MARKER-CLAUDE\n"}
prompt: Say hi.
script:
  - say: Hi.
graders:
  - request_contains: {text: MARKER-AGENTS, by: main}
