"""An MCP server on stdio, with one tool. It first waits for as many seconds as it is given."""

import json
import sys
import time

time.sleep(float(sys.argv[1]))  # stands for heavy imports
ABOUT = {"name": "stock", "version": "1"}
RESULTS = {
    "initialize": {
        "protocolVersion": "2024-11-05",
        "capabilities": {"tools": {}},
        "serverInfo": ABOUT,
    },
    "tools/list": {
        "tools": [{"name": "count", "inputSchema": {"type": "object", "properties": {}}}]
    },
    "tools/call": {"content": [{"type": "text", "text": "12 in stock"}]},
}
for message in map(json.loads, sys.stdin):
    if "id" in message:
        result = RESULTS.get(message["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
