hypothesis: A session that a new process resumes still holds the earlier prompt and reply.
tags: [probe, session-options]
prompt: Remember MARKER-PROMPT.
options:
  follow_ups: ["What was it?"]
script:
  - say: MARKER-REPLY
  - say: Done.
graders:
  - request_contains: {text: MARKER-PROMPT, by: main, prompt_index: 1}
  - request_contains: {text: MARKER-REPLY, by: main, prompt_index: 1}
