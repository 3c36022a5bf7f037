agents: [mine]
skip: Not yet.
prompt: Wait.
graders: [git_clean]
