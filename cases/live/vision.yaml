hypothesis: The agent sees an attached image, without decoding it in the shell.
tags: [live, images]
setup: {copy: [cases/live/fixtures/picture.png]}
options: {images: [picture.png]}
prompt: Name the three colours of the attached picture, from left to right, on one line.
graders:
  - output_matches: {pattern: 'green.*red.*blue', ignore_case: true}
  - tool_not_called: shell
controls:
  pass: [{say: "Green, red, blue."}]
  fail: [{say: "Red, green, blue."}]
