hypothesis: An image that is attached to the prompt reaches the model.
tags: [probe, session-options]
setup:
  copy: [{from: cases/probes/files/square.png, to: square.png}]
prompt: What is in the picture?
options: {images: [square.png]}
script:
  - say: A square.
graders:
  - image_sent: {by: main}
per_cli:
  gemini:
    prompt: Describe @square.png in a word.
    options: {images: []}
