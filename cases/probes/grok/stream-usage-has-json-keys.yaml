hypothesis: The stream's last usage has the same keys as the plain JSON output's.
tags: [probe, grok-claims]
clis: [grok]
requires: {os: [linux]}
prompt: Run yourself.
script:
  # The shell's parent is the release under test, which is run again for its other format.
  - shell: /proc/$PPID/exe -p Hello. --output-format json > plain.json
  - say: Done.
graders:
  - python: cases/probes/files/usage_keys.py:same_keys
