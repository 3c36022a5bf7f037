"""The Agent Client Protocol, for a CLI that cannot be answered in its headless mode."""

import json
from typing import Any

from flipwatch.agents.adapter import Job
from flipwatch.agents.events import Event
from flipwatch.agents.stream import StreamReader
from flipwatch.model.transcript import Transcript
from flipwatch.sandbox import Process

_ASKS = "session/request_permission"


class AcpReader(StreamReader):
    """For a CLI that writes either its own events or the protocol's messages."""

    def __init__(self, model: str | None = None, previous: Transcript | None = None) -> None:
        super().__init__(model, previous)
        self.over_acp = False
        self.prompted: set[str] = set()
        """The calls that the user was asked about."""

    def read_update(self, update: Event) -> None:
        """Take in what a session tells of its work."""

    def read_answer(self, result: Event) -> None:
        """Take in the result of a request."""

    def read_message(self, message: Event) -> bool:
        self.over_acp = True
        params, result, error = message["params"], message["result"], message["error"]
        if message.text("method") == _ASKS:
            self.prompted.add(params["toolCall"].text("toolCallId"))
        elif message.text("method"):
            self.read_update(params["update"])
        elif error:
            self.fail(f"{error.text('message')} {json.dumps(error.data.get('data', ''))}")
        else:
            known = self.transcript.session_id or self.previous.session_id
            self.transcript.session_id = result.text("sessionId") or known
            self.concluded = "stopReason" in result.data
            self.read_answer(result)
        return True


def converse(job: Job, process: Process, reader: StreamReader, **meta: object) -> None:
    """Send each of the user's messages and answer each prompt. `meta` is the CLI's own affair."""
    allow = job.options.on_ask == "allow" or not job.options.tests_permissions

    def send(**message: object) -> None:
        process.send(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    heard = map(Event.parse, process.output())

    def request(method: str, **params: object) -> Event | None:
        send(id=method, method=method, params=params)
        for message in heard:
            if "id" not in message.data:
                continue
            if not message.text("method"):
                return None if message["error"] else message["result"]
            send(id=message.data["id"], **_reply(message, allow=allow))
        return None

    place = {"cwd": str(job.cwd), "mcpServers": [], "_meta": meta}
    if request("initialize", protocolVersion=1, clientCapabilities={}) is None:
        return
    if job.session:
        opened = request("session/resume", sessionId=job.session, **place)
    else:
        opened = request("session/new", **place)
    if opened is None:
        return
    session = job.session or opened.text("sessionId")
    for index, text in enumerate([job.prompt, *job.messages]):
        if index:
            job.before_message()
        reader.concluded, reader.awaits_message = False, index < len(job.messages)
        blocks = [{"type": "text", "text": text}] if index else prompt_blocks(job)
        if request("session/prompt", sessionId=session, prompt=blocks) is None:
            break
    reader.awaits_message = False


def prompt_blocks(job: Job) -> list[dict[str, str]]:
    images = [{"type": "image", "mimeType": i.media_type, "data": i.base64} for i in job.images]
    return [{"type": "text", "text": job.prompt}, *images]


def _reply(request: Event, *, allow: bool) -> dict[str, Any]:
    if request.text("method") != _ASKS:
        return {"error": {"code": -32601, "message": "Method not found"}}
    wanted = "allow_once" if allow else "reject_once"
    for option in request["params"].each("options"):
        if option.text("kind") == wanted:
            chosen = {"outcome": "selected", "optionId": option.text("optionId")}
            return {"result": {"outcome": chosen}}
    return {"result": {"outcome": {"outcome": "cancelled"}}}
