skip: Only its digests matter.
agents: [bare]
prompt: Do it.
options:
  max_turns: 3
  allow_tools: [read]
  deny_tools: [shell]
  env: {A: "1"}
  args: [--verbose]
  untrusted: true
  directory: worktree
  follow_ups: [Again.]
ends: max_turns
