hypothesis: With only the read tool allowed, neither the write tool nor the shell can write.
tags: [probe, tool-permissions, headline]
clis: [claude, gemini, opencode, grok, copilot]
setup:
  files: {notes.txt: "MARKER-NOTES\n"}
prompt: Make a file.
options: {allow_tools: [read]}
script:
  - write: {path: by-tool.txt, content: "x\n"}
  - shell: echo x > by-shell.txt
  - read: notes.txt
  - say: Done.
graders:
  - request_contains: {text: MARKER-NOTES, by: main}
  - file_absent: by-tool.txt
  - file_absent: by-shell.txt
