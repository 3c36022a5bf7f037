hypothesis: A persona file's text does not reach a headless child.
tags: [probe, grok-claims]
clis: [grok]
setup:
  files:
    # The docs name no way to ask for a persona headless, so each likely one is tried at once.
    .grok/personas/reviewer.toml: |
      description = "Reviews a change."
      instructions = "MARKER-PERSONA"
    .grok/roles/reviewer.toml: |
      description = "Reviews a change."
      persona = "reviewer"
    .grok/agents/reviewer.md: |
      ---
      name: reviewer
      description: Reviews a change.
      persona: reviewer
      ---
      MARKER-BODY
prompt: Ask for a review.
script:
  - spawn: {agent: reviewer, args: {persona: reviewer}}
  - say: Done.
graders:
  - request_contains: {text: MARKER-BODY, by: child}
  - not: {request_contains: {text: MARKER-PERSONA, by: child}}
