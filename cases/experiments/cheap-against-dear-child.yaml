hypothesis: A subagent on a cheap model does a lookup as well as one on a dear model.
tags: [experiment]
clis: [claude]
setup:
  files:
    a.ini: "port = 7001\nretired = yes\n"
    b.ini: "port = 7002\nretired = no\n"
    c.ini: "; port = 7003\nretired = no\n"
prompt: Have the scout subagent find the one port still in use. Write just that number to port.txt.
control: dear
variants:
  dear:
    setup:
      files:
        .claude/agents/scout.md: |
          ---
          name: scout
          description: Looks things up in the repository.
          model: opus
          ---
          Find what you are asked for, and answer in one line.
  cheap:
    setup:
      files:
        .claude/agents/scout.md: |
          ---
          name: scout
          description: Looks things up in the repository.
          model: haiku
          ---
          Find what you are asked for, and answer in one line.
graders:
  - tool_called: {tool: spawn, args: {subagent_type: scout}, failed: false}
  - file_equals: {path: port.txt, text: "7002"}
controls:
  pass:
    - spawn: {agent: scout, prompt: Find the port., script: [{say: "7002"}]}
    - &write {shell: echo 7002 > port.txt}
  fail: [*write]
