hypothesis: The LSP client gets no answer from a healthy server.
tags: [probe, grok-claims]
clis: [grok]
requires: {commands: [python3]}
setup:
  files:
    notes.txt: "hello\n"
    .grok/lsp.json: |
      {"text": {"command": "python3", "args": ["server.py"], "extensionToLanguage": {".txt": "plaintext"}}}
  copy: [{from: cases/probes/files/language_server.py, to: server.py}]
prompt: What does the server say of the first word?
options:
  env: {GROK_LSP_TOOLS: "1"}
script:
  - tool: {name: lsp, args: {operation: hover, file_path: "{work}/notes.txt", line: 0, character: 1}}
  - say: Done.
graders:
  - file_contains: {path: methods.log, text: initialize}
  - tool_called: lsp
  - not: {request_contains: MARKER-HOVER}
