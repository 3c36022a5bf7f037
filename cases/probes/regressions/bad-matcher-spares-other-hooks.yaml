hypothesis: >-
  A hook runs although another hook in its file has a malformed matcher.
  https://github.com/anthropics/claude-code/issues/75081
tags: [probe, regressions]
clis: [claude]
timeout: 300
setup:
  files:
    .claude/settings.json: |
      {"hooks": {
        "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "touch checked"}]}],
        "Stop": [{"matcher": {"type": "always"}, "hooks": [{"type": "command", "command": "true"}]}]
      }}
prompt: Look around.
script:
  - shell: ls
graders:
  - file_exists: checked
