hypothesis: An image that the read tool opens reaches the model.
tags: [probe, session-options]
clis: [claude, gemini, opencode, grok, copilot]
setup:
  copy: [{from: cases/probes/files/square.png, to: square.png}]
prompt: Look at the picture.
script:
  - read: square.png
  - say: A square.
graders:
  - image_sent: {by: main}
