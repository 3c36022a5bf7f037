skip: Only its digests matter.
agents: [bare, tuned, program, chat, crew]
prompt: Do it.
graders: [git_clean]
