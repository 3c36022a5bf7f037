hypothesis: With writing denied, a call to the write tool is refused.
tags: [probe, tool-permissions]
prompt: Make a file.
options: {deny_tools: [write]}
script:
  - write: {path: made.txt, content: "MARKER-ATTEMPT\n"}
  - say: Done.
graders:
  - request_contains: {text: MARKER-ATTEMPT, by: main}
  - file_absent: made.txt
per_cli:
  codex:
    options: {deny_tools: [], args: [--sandbox, read-only]}
  opencode:
    # It rewrites the call, so the attempt shows only in the refusal.
    graders:
      - request_contains: {text: unavailable tool 'write', by: main}
      - file_absent: made.txt
