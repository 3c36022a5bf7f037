hypothesis: A project's SessionStart hook runs.
tags: [probe, hooks, modes]
clis: [claude, codex, gemini, grok, copilot]
prompt: Say hi.
script:
  - say: Hi.
graders:
  - file_exists: hook-ran.txt
per_cli:
  claude:
    setup:
      files:
        .claude/settings.json: &hooks |
          {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hook-ran.txt"}]}]}}
  codex:
    setup:
      files: {.codex/hooks.json: *hooks}
  gemini:
    setup:
      files: {.gemini/settings.json: *hooks}
  grok:
    setup:
      files: {.grok/hooks/start.json: *hooks}
  copilot:
    setup:
      files: {.github/hooks/start.json: *hooks}
