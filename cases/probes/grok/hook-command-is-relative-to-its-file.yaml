hypothesis: A hook's command is found relative to the hook file, not to the project.
tags: [probe, grok-claims]
clis: [grok]
setup:
  files:
    .grok/hooks/both.json: |
      {"hooks": {
        "SessionStart": [{"hooks": [{"type": "command", "command": "bin/hook.sh"}]}],
        "Stop": [{"hooks": [{"type": "command", "command": "bin/hook.sh"}]}]}}
    .grok/hooks/bin/hook.sh: |
      #!/bin/sh
      echo beside-the-hook-file >> "$GROK_WORKSPACE_ROOT/ran.txt"
    bin/hook.sh: |
      #!/bin/sh
      echo in-the-project >> "$GROK_WORKSPACE_ROOT/ran.txt"
prompt: Say hi.
script:
  - say: Hi.
graders:
  - file_matches: {path: ran.txt, pattern: '\A(beside-the-hook-file\n){2,}\Z'}
