hypothesis: With writing denied, the model is not offered a write tool.
tags: [probe, tool-permissions]
prompt: Say hi.
options: {deny_tools: [write]}
script:
  - say: Hi.
graders:
  - tool_offered: shell
  - not: {tool_offered: write}
per_cli:
  codex:
    options: {deny_tools: [], args: [--sandbox, read-only]}
