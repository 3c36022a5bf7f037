hypothesis: >-
  The first turn can call an MCP server that takes 3 s to start.
  https://github.com/anthropics/claude-code/issues/74926
tags: [probe, regressions]
clis: [claude]
timeout: 300
setup:
  copy: [../files/stock_server.py]
  files:
    .mcp.json: |
      {"mcpServers": {"stock": {"command": "python3", "args": ["stock_server.py", "3"]}}}
prompt: Count the stock.
script:
  - mcp: {server: stock, tool: count}
graders:
  - tool_called: {result: 12 in stock}
