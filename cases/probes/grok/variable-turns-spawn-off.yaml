hypothesis: "`GROK_SUBAGENTS=0` takes the spawn tool away."
tags: [probe, grok-claims]
clis: [grok]
prompt: Say hi.
options:
  env: {GROK_SUBAGENTS: "0"}
script:
  - say: Hi.
graders:
  - tool_offered: shell
  - not: {tool_offered: spawn}
