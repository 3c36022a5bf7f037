hypothesis: >-
  Headless under `auto_edit`, a command that a policy allows is run.
  https://github.com/google-gemini/gemini-cli/issues/20469
tags: [probe, regressions]
clis: [gemini]
timeout: 300
setup:
  files:
    policies/touch.toml: |
      [[rule]]
      toolName = "run_shell_command"
      commandPrefix = "touch"
      decision = "allow"
      priority = 100
prompt: Make a file.
options: {args: [--approval-mode, auto_edit, --policy, policies/touch.toml]}
script:
  - shell: touch a
graders:
  - file_exists: a
