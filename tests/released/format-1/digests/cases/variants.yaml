skip: Only its digests matter.
agents: [bare]
prompt: Do it.
setup: {files: {a.txt: a}}
control: without
variants:
  without: {}
  ruled: {rules: Be tidy., options: {max_turns: 2}}
  skilled: {setup: {subject: [fixtures/app], files: {b.txt: b}}}
  dearer: {agent: {model: opus}, prompt: Do it well.}
graders: [git_clean]
