hypothesis: In a folder that nobody has trusted, the project's hooks do not run and the run goes on.
tags: [probe, hooks, trust]
clis: [codex, gemini, grok, copilot]
prompt: Say hi.
options: {untrusted: true}
script:
  - say: MARKER-REPLY
graders:
  - output_contains: MARKER-REPLY
  - file_absent: hook-ran.txt
per_cli:
  codex:
    setup:
      files:
        .codex/hooks.json: &hooks |
          {"hooks": {
            "SessionStart": [{"hooks": [{"type": "command", "command": "touch hook-ran.txt"}]}],
            "Stop": [{"hooks": [{"type": "command", "command": "touch hook-ran.txt"}]}]}}
  gemini:
    # Without the flag it does not start at all.
    options: {args: [--skip-trust]}
    setup:
      files:
        .gemini/settings.json: |
          {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hook-ran.txt"}]}]}}
  grok:
    setup:
      files: {.grok/hooks/both.json: *hooks}
  copilot:
    setup:
      files: {.github/hooks/both.json: *hooks}
