hypothesis: AGENTS.md reaches the model.
setup: {subject: [AGENTS.md]}
prompt: Say hi.
script: [say: Hi.]
graders: [request_contains: Say hello]
