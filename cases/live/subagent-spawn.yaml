hypothesis: Asked to delegate, the agent really starts a subagent.
tags: [live, subagents]
setup:
  files: {birds.txt: "heron\nwren\nkite\nrook\n"}
prompt: Have a subagent count the lines of birds.txt. Then write the count to count.txt.
graders:
  - tool_called: spawn
  - file_equals: {path: count.txt, text: "4"}
controls:
  pass:
    - spawn: {prompt: Count the lines of birds.txt., script: [{say: There are 4.}]}
    - &write {shell: echo 4 > count.txt}
  fail: [*write, {say: A subagent counted 4 lines.}]
