hypothesis: "`--deny Write` leaves the tool on offer, and refuses both it and `echo x > file`."
tags: [probe, grok-claims]
clis: [grok]
prompt: Make a file.
options: {args: [--deny, Write]}
script:
  - write: {path: by-tool.txt, content: "x\n"}
  - shell: echo x > by-shell.txt
  - shell: echo ran-$((6 * 7))
  - say: Done.
graders:
  - tool_offered: write
  - request_contains: {text: ran-42, by: main}
  - file_absent: by-tool.txt
  - file_absent: by-shell.txt
