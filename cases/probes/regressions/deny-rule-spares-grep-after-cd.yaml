hypothesis: >-
  With `Bash` allowed and `Read(.env)` denied, `cd src && grep` of another file runs unasked.
  https://github.com/anthropics/claude-code/issues/91776
tags: [probe, regressions]
clis: [claude]
timeout: 300
setup:
  files:
    .claude/settings.json: |
      {"permissions": {"allow": ["Bash"], "deny": ["Read(.env)"]}}
    src/prices.py: "PRICE = 100\n"
prompt: Find the price.
options: {permission_mode: default, on_ask: deny}
script:
  - shell: cd src && grep PRICE prices.py
graders:
  - tool_called: {target: grep PRICE, permission: allowed}
