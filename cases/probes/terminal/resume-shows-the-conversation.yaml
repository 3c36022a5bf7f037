# Claude Code 2.1.120 crashed here, and only in a terminal.
# https://github.com/anthropics/claude-code/issues/53094
hypothesis: A session that is resumed in a terminal shows the earlier conversation, and goes on.
tags: [probe, session-options, terminal]
prompt: Remember MARKER-PROMPT.
options:
  follow_ups: [What was it?]
script:
  - say: MARKER-REPLY
  - say: MARKER-AGAIN
# With this a crash is a `fail`, and not an `error` that `bisect` would step round.
ends: {exit: 0}
graders:
  - screen_contains: {text: MARKER-REPLY, prompt_index: 1}
  - screen_contains: {text: MARKER-AGAIN, prompt_index: 1}
