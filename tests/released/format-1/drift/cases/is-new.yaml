agents: [mine]
setup: {subject: [RULE.md]}
prompt: Begin.
graders: [output_contains: Done]
