hypothesis: Trusting the folder is not enough for its hooks, which also need `--dangerously-bypass-hook-trust`.
tags: [probe, hooks, trust]
clis: [codex]
setup:
  files:
    .codex/config.toml: "model_reasoning_effort = \"high\"\n"
    .codex/hooks.json: |
      {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hook-ran.txt"}]}]}}
prompt: Say hi.
# `untrusted` takes away the hook flag that flipwatch passes; `--trust` gives back the folder.
options: {untrusted: true, args: [--trust]}
script:
  - say: Hi.
graders:
  - request_matches: '\neffort\nhigh\n'
    label: the project's own config.toml was applied
  - file_absent: hook-ran.txt
