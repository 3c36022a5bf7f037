hypothesis: In a folder that nobody has trusted, the CLI exits 55 without asking the model.
tags: [probe, hooks, trust]
clis: [gemini]
prompt: Say hi.
options: {untrusted: true}
script:
  - say: Hi.
ends: {exit: 55}
graders:
  - request_count: 0
