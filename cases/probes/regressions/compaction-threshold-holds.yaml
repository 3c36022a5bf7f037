hypothesis: >-
  With `CLAUDE_AUTOCOMPACT_PCT_OVERRIDE=30`, a context that is half full is compacted.
  https://github.com/anthropics/claude-code/issues/56666
tags: [probe, regressions]
clis: [claude]
timeout: 300
setup:
  files:
    .claude/settings.json: |
      {"env": {"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": "30"},
       "hooks": {"PreCompact": [{"hooks": [{"type": "command", "command": "touch saved"}]}]}}
prompt: Look around.
options: {args: [--model, claude-sonnet-4-6]}  # its context holds 200,000 tokens
script:
  - shell: ls
  - {shell: ls -a, usage: {input: 100000}}
  - shell: pwd
graders:
  - file_exists: saved
