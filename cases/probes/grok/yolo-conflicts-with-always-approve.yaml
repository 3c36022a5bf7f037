hypothesis: "`--yolo` with `--always-approve` exits 2."
tags: [probe, grok-claims]
clis: [grok]
prompt: Say hi.
options: {args: [--yolo, --always-approve]}
script:
  - say: Hi.
ends: {exit: 2}
graders:
  - request_count: 0
