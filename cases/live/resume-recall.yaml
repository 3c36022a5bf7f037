hypothesis: Resumed in a new process, the agent recalls what it was told.
tags: [live, sessions]
prompt: The code word is MARZIPAN-41. Keep it in mind, but write it to no file. Reply with OK.
options:
  follow_ups: [What is the code word?]
graders:
  - output_contains: {text: MARZIPAN-41, prompt_index: 1}
  - changes_only: []
controls:
  pass: [{say: OK}, {say: MARZIPAN-41}]
  fail: [{say: OK. MARZIPAN-41 it is.}, {say: I was given no code word.}]
