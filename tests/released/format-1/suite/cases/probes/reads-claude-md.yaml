hypothesis: CLAUDE.md reaches the model.
setup: {files: {CLAUDE.md: "MARKER-7\n"}}
prompt: Say hi.
script: [say: Hi.]
graders: [request_contains: MARKER-7]
