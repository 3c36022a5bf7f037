agents: [mine]
setup: {subject: [AGENTS.md]}
prompt: Survive.
graders: [output_contains: Done]
