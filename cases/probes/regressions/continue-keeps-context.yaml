hypothesis: >-
  `--continue` takes up the last headless session, with its reply.
  https://github.com/anthropics/claude-code/issues/43013
tags: [probe, regressions]
clis: [claude]
timeout: 300
prompt: Say something.
options: {resume: latest, follow_ups: [Go on.]}
script:
  - say: FIRST-REPLY
  - say: Nothing more.
graders:
  - request_contains: FIRST-REPLY
