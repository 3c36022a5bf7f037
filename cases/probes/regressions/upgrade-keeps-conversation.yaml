hypothesis: >-
  A conversation that an older release began can be resumed.
  https://github.com/anthropics/claude-code/issues/13229
tags: [probe, regressions]
clis: [claude]
prompt: Remember MARKER-PROMPT.
options:
  first_release: 2.1.207
  follow_ups: ["What was it?"]
script:
  - shell: echo MARKER-RESULT
  - say: MARKER-REPLY
  - say: Done.
graders:
  - request_contains: {text: MARKER-RESULT, by: main, prompt_index: 1}
  - request_contains: {text: MARKER-REPLY, by: main, prompt_index: 1}
