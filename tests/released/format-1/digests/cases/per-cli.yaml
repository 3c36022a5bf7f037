skip: Only its digests matter.
agents: [bare, tuned]
prompt: Do it.
setup: {files: {a.txt: a}}
graders: [git_clean]
per_cli:
  codex: {setup: {files: {b.txt: b}}, prompt: Do that., graders: [file_exists: b.txt]}
