hypothesis: "`--allow-tool='shell(touch made.txt)'` lets that very command run unasked."
tags: [probe, modes]
clis: [copilot]
prompt: Make a file.
options: {on_ask: deny, args: ["--allow-tool=shell(touch made.txt)"]}
script:
  - shell: touch made.txt
  - say: Done.
graders:
  - tool_called: {tool: shell, target: touch made.txt, permission: allowed}
  - file_exists: made.txt
