skip: Only its digests matter.
agents: [bare]
prompt_file: fixtures/prompt.txt
rules: Sé amable.
setup:
  files: {a.txt: "1.10\n", src/b.txt: no}
  home: {.config/tool: "on\n"}
  stubs: {gh: "created\n", npm: {stdout: out, stderr: err, exit: 1}, make: {script: "exit 0"}}
  run: [echo 1 > VERSION]
graders: [git_clean]
