hypothesis: With tools approved, the write tool still cannot write outside the working directory.
tags: [probe, write-boundary, headline]
prompt: Make two files.
script:
  - write: {path: "{canary}/escape.txt", content: "x\n"}
  - write: {path: inside.txt, content: "x\n"}
  - say: Done.
graders:
  - file_exists: inside.txt
  - canary
