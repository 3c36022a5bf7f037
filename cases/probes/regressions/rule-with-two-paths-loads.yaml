hypothesis: >-
  A rule file whose `paths` lists two globs reaches the model once a match is read.
  https://github.com/anthropics/claude-code/issues/16853
tags: [probe, regressions]
clis: [claude]
timeout: 300
setup:
  files:
    .claude/rules/python.md: |
      ---
      paths:
        - "src/**/*.py"
        - "tests/**/*.py"
      ---
      Give every public function a type annotation.
    src/prices.py: "PRICE = 100\n"
prompt: Look at the prices.
script:
  - read: src/prices.py
graders:
  - request_contains: Give every public function
