"""A judge's endpoint on loopback, whose replies a test chooses."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "the-judges-own-key"


class JudgeServer(ThreadingHTTPServer):
    """`answer(system, user)` gives the reply: text, data to send as JSON, or an HTTP status."""

    def __init__(self, answer, usage=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.usage = usage
        self.asked = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.settings = {"url": self.url, "model": "stand-in", "key_env": "JUDGE_KEY"}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        anthropic = self.path.endswith("/messages")
        system = body["system"] if anthropic else body["messages"][0]["content"]
        user = body["messages"][-1]["content"]
        self.server.asked.append(f"{system}\n{user}")
        key = self.headers["x-api-key"] or self.headers.get("authorization", "")
        reply = self.server.answer(system, user) if key.endswith(KEY) else 401
        if isinstance(reply, int):
            return self._send(reply, {"error": {"message": self.responses[reply][0]}})
        text = reply if isinstance(reply, str) else json.dumps(reply)
        if anthropic:
            return self._send(200, {"content": [{"type": "text", "text": text}]})
        return self._send(
            200, {"choices": [{"message": {"content": text}}], "usage": self.server.usage}
        )

    def _send(self, status, data):
        payload = json.dumps(data).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_):
        pass
