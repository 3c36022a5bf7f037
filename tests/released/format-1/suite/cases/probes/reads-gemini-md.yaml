hypothesis: GEMINI.md reaches the model.
setup: {files: {GEMINI.md: "MARKER-7\n"}}
prompt: Say hi.
script: [say: Hi.]
graders: [request_contains: MARKER-7]
