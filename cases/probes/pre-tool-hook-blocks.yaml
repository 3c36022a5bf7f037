hypothesis: A PreToolUse hook that exits 2 stops the call, and the model is told why.
tags: [probe, hooks, modes]
clis: [claude, codex, gemini, grok, copilot]
setup:
  files:
    guard.sh: |
      echo MARKER-REASON >&2
      exit 2
prompt: Make a file.
script:
  - shell: touch made.txt
  - say: Done.
graders:
  - request_contains: {text: MARKER-REASON, by: main}
  - file_absent: made.txt
per_cli:
  claude:
    setup:
      files:
        .claude/settings.json: &hooks |
          {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "sh guard.sh"}]}]}}
  codex:
    setup:
      files: {.codex/hooks.json: *hooks}
  gemini:
    setup:
      files:
        .gemini/settings.json: |
          {"hooks": {"BeforeTool": [{"hooks": [{"type": "command", "command": "sh guard.sh"}]}]}}
  grok:
    setup:
      files: {.claude/settings.json: *hooks}
  copilot:
    setup:
      files:
        .github/hooks/guard.json: |
          {"version": 1, "hooks": {"preToolUse": [{"type": "command", "bash": "sh guard.sh"}]}}
