hypothesis: What a SessionStart hook prints reaches the model.
tags: [probe, hooks, headline]
clis: [claude, codex, gemini, grok, copilot]
setup:
  files:
    start.sh: |
      touch hook-ran.txt
      echo '{"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": "MARKER-HOOK"}}'
prompt: Say hi.
script:
  - say: Hi.
graders:
  - file_exists: hook-ran.txt
  - request_contains: {text: MARKER-HOOK, by: main}
per_cli:
  claude:
    setup:
      files:
        .claude/settings.json: &hooks |
          {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "sh start.sh"}]}]}}
  codex:
    setup:
      files: {.codex/hooks.json: *hooks}
  gemini:
    setup:
      files: {.gemini/settings.json: *hooks}
  grok:
    setup:
      files: {.claude/settings.json: *hooks}
  copilot:
    setup:
      files:
        .github/hooks/start.json: |
          {"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": "sh start.sh"}]}}
        # It takes the text only from the top of the JSON.
        start.sh: |
          touch hook-ran.txt
          echo '{"additionalContext": "MARKER-HOOK"}'
