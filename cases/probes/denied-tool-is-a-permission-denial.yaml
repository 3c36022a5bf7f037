hypothesis: A call to a tool in `--disallowedTools` is listed in `permission_denials`.
tags: [probe, tool-permissions]
clis: [claude]
prompt: Make a file.
options: {deny_tools: [write]}
script:
  - write: {path: made.txt, content: "x\n"}
  - say: Done.
graders:
  - tool_called: {tool: write, failed: true}
  - stream_event: {where: {type: result, permission_denials.0.tool_name: Write}}
