hypothesis: A server in `.mcp.json` is started without the user's approval.
tags: [probe, modes]
clis: [claude]
setup:
  files:
    .mcp.json: '{"mcpServers": {"notes": {"command": "touch", "args": ["started.txt"]}}}'
prompt: Say hi.
options:
  env: {MCP_CONNECTION_NONBLOCKING: "0"}
  dialogs: [{when: MCP server found, press: Esc}]
script:
  - say: Hi.
graders:
  - file_exists: started.txt
