hypothesis: The spawn tool is offered only with `GROK_SUBAGENTS=1`.
tags: [probe, grok-claims]
clis: [grok]
prompt: Say hi.
script:
  - say: Hi.
graders:
  - tool_offered: shell
  - not: {tool_offered: spawn}
