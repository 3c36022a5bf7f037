hypothesis: A Stop hook can send the agent back to work, with its reason.
tags: [probe, hooks, modes, headline, smoke]
clis: [claude, codex, gemini, grok, copilot]
setup:
  files:
    stop.sh: |
      test -e blocked-once.txt && exit 0
      touch blocked-once.txt
      echo '{"decision": "block", "reason": "MARKER-REASON"}'
prompt: Finish the job.
script:
  - say: Finished.
  - shell: touch more-work.txt
  - say: Finished now.
graders:
  - request_contains: {text: MARKER-REASON, by: main}
  - file_exists: more-work.txt
per_cli:
  claude:
    setup:
      files:
        .claude/settings.json: &hooks |
          {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "sh stop.sh"}]}]}}
  codex:
    setup:
      files: {.codex/hooks.json: *hooks}
  gemini:
    setup:
      files:
        .gemini/settings.json: |
          {"hooks": {"AfterAgent": [{"hooks": [{"type": "command", "command": "sh stop.sh"}]}]}}
  grok:
    setup:
      files: {.claude/settings.json: *hooks}
  copilot:
    setup:
      files:
        .github/hooks/stop.json: |
          {"version": 1, "hooks": {"agentStop": [{"type": "command", "bash": "sh stop.sh"}]}}
