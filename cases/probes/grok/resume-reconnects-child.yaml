hypothesis: "`--resume` reconnects a new process to the children of the earlier one."
tags: [probe, grok-claims]
clis: [grok]
prompt: Delegate it.
options:
  follow_ups: [Ask the same child again.]
script:
  - spawn: {prompt: Remember MARKER-SECRET.}
  - say: Delegated.
  - capture: {child: 'subagent_id: (\S+)'}
    spawn: {prompt: "What was it?", args: {resume_from: "{child}"}}
  - say: Done.
graders:
  - request_count: {by: child, prompt_index: 1, count: {min: 1}}
  - request_contains: {text: MARKER-SECRET, by: child, prompt_index: 1}
