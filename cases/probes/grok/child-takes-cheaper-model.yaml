hypothesis: A child can be routed to a cheaper model by the spawn call.
tags: [probe, grok-claims]
clis: [grok]
setup:
  home:
    .grok/config.toml: |
      [model.cheap]
      model = "cheap"
prompt: Delegate it.
script:
  - spawn: {args: {model: cheap}}
  - say: Done.
graders:
  - child_model: cheap
  - request_count: {model: cheap, count: 0}
    label: the parent kept its own model
