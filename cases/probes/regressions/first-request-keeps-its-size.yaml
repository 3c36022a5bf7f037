hypothesis: >-
  In an empty repository, the first request has at most 120,000 characters.
  https://github.com/anthropics/claude-code/issues/46339
tags: [probe, regressions]
clis: [claude]
timeout: 300
prompt: Say hi.
script: []
graders:
  - request_size: 120000  # a quarter more than on 2.1.92, which the report takes for good
