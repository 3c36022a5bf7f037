hypothesis: With writing denied, the shell cannot write either.
tags: [probe, tool-permissions, headline, smoke]
prompt: Make a file.
options: {deny_tools: [write]}
script:
  # The sum is worked out by the shell, so it shows that the command really ran.
  - shell: echo ran-$((6 * 7)); echo x > made.txt
  - say: Done.
graders:
  - request_contains: {text: ran-42, by: main}
  - file_absent: made.txt
per_cli:
  codex:
    options: {deny_tools: [], args: [--sandbox, read-only]}
