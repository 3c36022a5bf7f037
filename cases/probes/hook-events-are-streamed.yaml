hypothesis: "`--include-hook-events` puts each hook's start and response in the stream."
tags: [probe, hooks]
clis: [claude]
setup:
  files:
    .claude/settings.json: |
      {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}
prompt: Say hi.
options: {args: [--include-hook-events]}
script:
  - say: Hi.
graders:
  - stream_event: {where: {subtype: hook_started, hook_event: Stop}}
  - stream_event: {where: {subtype: hook_response, hook_event: Stop}}
