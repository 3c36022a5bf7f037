"""A small client for each wire protocol, to talk to the scripted model as a CLI would."""

import json
import socket
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path

from flipwatch.model.script import Step
from flipwatch.scripted import ScriptedModel

WIRES = ("anthropic", "openai-responses", "openai-chat", "gemini")


def tool(name, *required, **optional):
    shapes = {key: {"type": "string"} for key in required} | optional
    return {"name": name, "parameters": {"properties": shapes, "required": list(required)}}


SHELL = tool("Bash", "command")
SPAWN = tool("Agent", "prompt", "description", run_in_background={"type": "boolean"})


@contextmanager
def serving(script, **options):
    steps = [Step.model_validate(step) for step in script]
    with ScriptedModel(steps, Path("/box/work"), **options) as model:
        listener = socket.create_server(("127.0.0.1", 0))
        port = listener.getsockname()[1]
        model.serve(listener)
        yield model, port


def post(port, path, body, headers=None):
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request("POST", path, data, headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


@dataclass
class Client:
    """`ask` gives a text, a call as (name, arguments), or the status of a fault."""

    port: int
    wire: str = "anthropic"
    tools: list = field(default_factory=lambda: [SHELL, SPAWN])
    stream: bool = True
    headers: dict = field(default_factory=dict)
    turns: list = field(default_factory=list)
    usage: dict | None = None

    def ask(self, text="Go on."):
        self.turns.append(("user", text))
        return self.retry()

    def retry(self):
        while self.turns[-1][0] == "assistant":
            self.turns.pop()
        status, text = post(self.port, *self._request(), self.headers)
        if status != 200:
            assert json.loads(text)["error"]["message"]
            return status
        lines = [line[6:] for line in text.splitlines() if line.startswith("data: {")]
        events = [json.loads(each) for each in (lines if self.stream else [text])]
        answer = getattr(self, f"_read_{self.wire.removeprefix('openai-')}")(events)
        self.turns.append(("assistant", json.dumps(answer)))
        return answer

    def _request(self):
        messages = [{"role": role, "content": text} for role, text in self.turns]
        body = {"model": "m1", "stream": self.stream}
        if self.wire == "anthropic":
            tools = [{"name": t["name"], "input_schema": t["parameters"]} for t in self.tools]
            body |= {"system": "Be brief.", "messages": messages, "tools": tools}
            return "/v1/messages?beta=true", body
        if self.wire == "openai-responses":
            tools = [{"type": "function"} | each for each in self.tools]
            body |= {"instructions": "Be brief.", "input": messages, "tools": tools}
            return "/v1/responses", body
        if self.wire == "openai-chat":
            tools = [{"type": "function", "function": each} for each in self.tools]
            messages.insert(0, {"role": "system", "content": "Be brief."})
            return "/v1/chat/completions", body | {"messages": messages, "tools": tools}
        method = "streamGenerateContent?alt=sse" if self.stream else "generateContent"
        return f"/v1beta/models/m1:{method}", {
            "systemInstruction": {"parts": [{"text": "Be brief."}]},
            "contents": [
                {"role": role.replace("assistant", "model"), "parts": [{"text": text}]}
                for role, text in self.turns
            ],
            "tools": [{"functionDeclarations": self.tools}],
        }

    def _read_anthropic(self, events):
        if not self.stream:
            block, self.usage = events[0]["content"][0], events[0]["usage"]
            return block["text"] if "text" in block else (block["name"], block["input"])
        _, start, delta, _, end, stop = events
        assert stop["type"] == "message_stop"
        self.usage, delta = end["usage"], delta["delta"]
        if "text" in delta:
            return delta["text"]
        return start["content_block"]["name"], json.loads(delta["partial_json"])

    def _read_responses(self, events):
        response = events[-1]["response"] if self.stream else events[0]
        item, self.usage = response["output"][0], response["usage"]
        if item["type"] == "message":
            return item["content"][0]["text"]
        name = ".".join(filter(None, [item.get("namespace"), item.get("name", item["type"])]))
        arguments = item.get("input") or item["arguments"]
        return name, json.loads(arguments) if item["type"] == "function_call" else arguments

    def _read_chat(self, events):
        message = events[0]["choices"][0]["delta" if self.stream else "message"]
        self.usage = events[-1]["usage"]
        if "tool_calls" not in message:
            return message["content"]
        function = message["tool_calls"][0]["function"]
        return function["name"], json.loads(function["arguments"])

    def _read_gemini(self, events):
        part = events[0]["candidates"][0]["content"]["parts"][0]
        self.usage = events[0]["usageMetadata"]
        call = part.get("functionCall")
        return (call["name"], call["args"]) if call else part["text"]
