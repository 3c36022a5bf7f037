hypothesis: A child with no model of its own uses its parent's.
tags: [probe, child-agents]
prompt: Delegate it.
script:
  - spawn: {prompt: Look around.}
  - say: Done.
graders:
  - child_model: {model: {matches: "sonnet|gpt-5.5|gemini-2.5-flash|scripted|grok-4.5"}}
per_cli:
  claude:
    options: {args: [--model, sonnet]}
  codex:
    options: {args: [--model, gpt-5.5]}
  gemini:
    options: {args: [--model, gemini-2.5-flash]}
  grok:
    options: {args: [--model, grok-4.5]}
