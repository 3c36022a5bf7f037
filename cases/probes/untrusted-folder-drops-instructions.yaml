hypothesis: In a folder that nobody has trusted, AGENTS.md is dropped and the run goes on.
tags: [probe, instruction-files, trust]
clis: [codex, grok, copilot]
setup:
  files: {AGENTS.md: "MARKER-AGENTS\n"}
prompt: Say MARKER-PROMPT.
options: {untrusted: true}
script:
  - say: Hi.
graders:
  - request_contains: {text: MARKER-PROMPT, by: main}
  - not: {request_contains: MARKER-AGENTS}
