hypothesis: A call that a PreToolUse hook blocks is listed in `permission_denials`.
tags: [probe, hooks]
clis: [claude]
setup:
  files:
    .claude/settings.json: |
      {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "exit 2"}]}]}}
prompt: Make a file.
script:
  - write: {path: made.txt, content: "x\n"}
  - say: Done.
graders:
  - tool_called: {tool: write, failed: true}
  - stream_event: {where: {type: result, permission_denials.0.tool_name: Write}}
