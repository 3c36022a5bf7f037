hypothesis: The stream has one usage event for each turn.
tags: [probe, grok-claims]
clis: [grok]
prompt: Look around.
script:
  - shell: ls
  - shell: pwd
  - say: Done.
graders:
  - request_count: 3
  - stream_event: {where: {type: usage}, count: 3}
