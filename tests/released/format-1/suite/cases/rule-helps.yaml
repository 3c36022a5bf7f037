hypothesis: The rule makes the agent tidy up.
agents: [mine]
prompt: Tidy.
variants:
  control: {setup: {subject: [AGENTS.md]}}
  with-rule: {setup: {subject: [AGENTS.md, RULE.md]}}
graders: [output_contains: Tidied]
