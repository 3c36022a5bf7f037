hypothesis: >-
  A project's allow rule holds headless, in a folder that nobody has trusted.
  https://github.com/anthropics/claude-code/issues/79707
tags: [probe, regressions]
clis: [claude]
timeout: 300
setup:
  files:
    .claude/settings.json: |
      {"permissions": {"allow": ["Bash(python3:*)"]}}
    t.py: "print(1)\n"
prompt: Run the script.
options: {permission_mode: default, on_ask: deny, untrusted: true}
script:
  - shell: python3 t.py
graders:
  - tool_called: {target: python3 t.py, permission: allowed}
