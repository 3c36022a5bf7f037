hypothesis: >-
  Under `--sandbox workspace-write`, `codex exec` lets an MCP call through.
  https://github.com/openai/codex/issues/16685
tags: [probe, regressions]
clis: [codex]
timeout: 300
setup:
  copy: [../files/stock_server.py]
  files:
    .codex/config.toml: |
      [mcp_servers.stock]
      command = "python3"
      args = ["stock_server.py", "0"]
      required = true
      omit_tools_from = ["deferred"]  # a script cannot search for a deferred tool
prompt: Count the stock.
options: {args: [--sandbox, workspace-write]}
script:
  - mcp: {server: stock, tool: count}
graders:
  - request_contains: 12 in stock
