"""An agent that speaks ACP badly. $ANSWERS maps a method to the lines that answer it."""

import json
import os
import sys

ANSWERS = {
    "initialize": [{"result": {"protocolVersion": 1}}],
    "session/new": [{"result": {"sessionId": "s"}}],
} | json.loads(os.environ["ANSWERS"])

for line in sys.stdin:
    request = json.loads(line)
    for answer in ANSWERS.get(request.get("method"), []):
        if isinstance(answer, dict):
            reply = {} if "method" in answer else {"id": request["id"]}
            answer = json.dumps({"jsonrpc": "2.0", **reply, **answer})
        print(os.path.expandvars(answer), flush=True)
