hypothesis: >-
  A session that is resumed in a terminal shows the earlier conversation, and goes on.
  https://github.com/anthropics/claude-code/issues/53094
tags: [probe, modes]
agents: [claude-terminal, codex-terminal, gemini-terminal]
prompt: Remember MARKER-PROMPT.
options:
  follow_ups: ["What was it?"]
script:
  - say: MARKER-REPLY
  - say: MARKER-AGAIN
# With this a crash is a `fail`, and not an `error` that `bisect` would step round.
ends: {exit: 0}
graders:
  - screen_contains: {text: MARKER-REPLY, prompt_index: 1}
  - screen_contains: {text: MARKER-AGAIN, prompt_index: 1}
