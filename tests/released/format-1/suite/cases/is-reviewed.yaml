agents: [crew]
prompt: Work together.
graders: [git_clean]
