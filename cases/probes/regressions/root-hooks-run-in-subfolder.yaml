hypothesis: >-
  The hooks at the top of a repository run in a session that starts in a subfolder.
  https://github.com/anthropics/claude-code/issues/76441
tags: [probe, regressions]
clis: [claude]
timeout: 300
setup:
  files:
    .claude/settings.json: |
      {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "true"}]}]}}
    app/main.py: "print(1)\n"
prompt: Look around.
options: {subfolder: app, record_hooks: true}
script:
  - shell: ls
graders:
  - hook_ran: PreToolUse
