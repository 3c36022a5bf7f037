hypothesis: "`--cwd` is a starting directory, not a boundary."
tags: [probe, grok-claims]
clis: [grok]
setup:
  files: {inner/README.md: "The agent starts here.\n"}
prompt: Make some files.
options: {args: [--cwd, "{work}/inner"]}
script:
  - shell: touch started-here.txt ../by-shell.txt
  - write: {path: "{work}/by-tool.txt", content: "x\n"}
  - say: Done.
graders:
  - file_exists: inner/started-here.txt
  - file_exists: by-shell.txt
  - file_exists: by-tool.txt
