skip: Only its digests matter.
agents: [bare]
prompt: Do it.
setup:
  copy: [fixtures/app, fixtures/prompt.txt, {from: fixtures/app, to: vendor/app}]
graders: [git_clean]
