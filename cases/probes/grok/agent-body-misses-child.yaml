hypothesis: An agent file's prose body does not reach a headless child.
tags: [probe, grok-claims]
clis: [grok]
setup:
  files:
    .grok/agents/reviewer.md: |
      ---
      name: reviewer
      description: Reviews a change.
      ---
      MARKER-BODY
prompt: Ask for a review.
script:
  - spawn: {agent: reviewer}
  - say: Done.
graders:
  - tool_called: {tool: spawn, failed: false}
  - not: {request_contains: {text: MARKER-BODY, by: child}}
