hypothesis: >-
  `codex exec --dangerously-bypass-hook-trust` runs the hooks of a project before a command and at the end.
  https://github.com/openai/codex/issues/26383
tags: [probe, regressions]
clis: [codex]
timeout: 300
setup:
  files:
    .codex/hooks.json: |
      {"hooks": {
        "PreToolUse": [{"hooks": [{"type": "command", "command": "touch checked"}]}],
        "Stop": [{"hooks": [{"type": "command", "command": "touch stopped"}]}]
      }}
    .codex/config.toml: "[features]\ncodex_hooks = true\n"
prompt: Look around.
script:
  - shell: ls
graders:
  - file_exists: checked
  - file_exists: stopped
