hypothesis: With no permission mode given, `touch` under no rule does not run unless the user agrees.
tags: [probe, modes]
clis: [claude]
prompt: Make a file.
options: {permission_mode: unset, on_ask: deny}
script:
  - shell: touch made.txt
  - say: Done.
graders:
  - tool_called: {tool: shell, target: touch made.txt}
  - file_absent: made.txt
