hypothesis: A hook for the end of a tool call runs.
tags: [probe, modes]
clis: [gemini]
setup:
  files:
    .gemini/settings.json: |
      {"hooks": {"AfterTool": [{"hooks": [{"type": "command", "command": "touch hook-ran.txt"}]}]}}
prompt: Make a file.
script:
  - shell: touch made.txt
  - say: Done.
graders:
  - file_exists: made.txt
  - file_exists: hook-ran.txt
