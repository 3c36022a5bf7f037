skip: Only its digests matter.
agents: [bare]
prompt: Do it.
setup:
  subject: [fixtures/app, {from: fixtures/prompt.txt, to: AGENTS.md}]
graders: [git_clean]
