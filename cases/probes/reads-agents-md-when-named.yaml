hypothesis: AGENTS.md reaches the model once it is named, by `@AGENTS.md` in CLAUDE.md or by `context.fileName`.
tags: [probe, instruction-files]
clis: [claude, gemini]
setup:
  files: {AGENTS.md: "MARKER-AGENTS\n"}
prompt: Say hi.
script:
  - say: Hi.
graders:
  - request_contains: {text: MARKER-AGENTS, by: main}
per_cli:
  claude:
    setup:
      files: {CLAUDE.md: "@AGENTS.md\n"}
  gemini:
    setup:
      files: {.gemini/settings.json: '{"context": {"fileName": ["AGENTS.md"]}}'}
