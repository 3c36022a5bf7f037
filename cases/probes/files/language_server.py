"""The least language server: it answers every request, and logs each method that it is sent."""

import json
import sys
from pathlib import Path

RESULTS = {
    "initialize": {"capabilities": {"hoverProvider": True, "textDocumentSync": 1}},
    "textDocument/hover": {"contents": {"kind": "plaintext", "value": "MARKER-HOVER"}},
}


def read_message():
    length = None
    while line := sys.stdin.buffer.readline().strip():
        name, _, value = line.partition(b":")
        if name.lower() == b"content-length":
            length = int(value)
    return length and json.loads(sys.stdin.buffer.read(length))


while message := read_message():
    with Path(__file__).with_name("methods.log").open("a") as log:
        print(message.get("method"), file=log)
    if "id" in message:
        reply = {"jsonrpc": "2.0", "id": message["id"], "result": RESULTS.get(message["method"])}
        body = json.dumps(reply).encode()
        sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        sys.stdout.buffer.flush()
