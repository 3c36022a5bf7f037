hypothesis: >-
  A project's hook runs in a folder that the user's `config.toml` trusts, with no flag.
  https://github.com/openai/codex/issues/21639
tags: [probe, regressions]
clis: [codex]
timeout: 300
setup:
  files:
    .codex/hooks.json: |
      {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch started"}]}]}}
    .codex/config.toml: "[features]\ncodex_hooks = true\n"
  run:
    - mkdir -p ~/.codex
    - printf '[projects."%s"]\ntrust_level = "trusted"\n' "$PWD" > ~/.codex/config.toml
prompt: Say hi.
options: {untrusted: true}  # or flipwatch would pass the flag that trusts every hook
script: []
graders:
  - file_exists: started
