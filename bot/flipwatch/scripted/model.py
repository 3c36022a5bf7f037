"""The scripted model of one trial: it answers requests and keeps a record of them."""

import json
import socket
import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Self

from flipwatch.agents.clis import CLIS
from flipwatch.model.errors import ErrorKind, NotJudged, TrialError
from flipwatch.model.script import Fault, Step
from flipwatch.model.trial import ModelRequest, OfferedTool, Wire
from flipwatch.scripted.exchange import NO_WAIT_MS, Asked, Reply, Response, as_json
from flipwatch.scripted.script import DEFAULT_USAGE, FINAL_WORD, RequestRouter, side_reply
from flipwatch.scripted.tools import Binder, kind_of, usual_tools_for
from flipwatch.scripted.wires import WIRES, wire_for

if TYPE_CHECKING:
    from flipwatch.scripted.server import Server

MAX_REQUESTS = 500
MAX_RECORDED_BYTES = 32 * 2**20
_HOLD_SECONDS = 10
# What reading JSON of an unforeseen shape raises.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class ScriptedModel:
    """Speaks every wire protocol, chosen by the route.

    `places` are more `{name}` placeholders beside `{work}`. With `toolless`, a request that
    offers no tools is the agent's own and takes a step; otherwise it is housekeeping.
    """

    def __init__(
        self,
        script: list[Step],
        cwd: Path,
        *,
        places: Mapping[str, Path] | None = None,
        toolless: bool = False,
        subfolder: str | None = None,
    ) -> None:
        self.error: TrialError | None = None
        """Why the trial cannot be judged, whatever the CLI made of it."""
        self._cwd = str(cwd / (subfolder or ""))
        values = {name: str(path) for name, path in {"work": cwd, **(places or {})}.items()}
        self._router = RequestRouter(script, values, toolless)
        self._turn = threading.Condition()
        self._requests: list[ModelRequest] = []
        self._told_to_wait: dict[str | None, tuple[ModelRequest, float]] = {}
        """By sender, the request that got such a fault, and when."""
        self._recorded_bytes = 0
        self._prompt_index = 0
        self._server: Server | None = None
        self._closed = False
        self._clis = CLIS.at_hand()
        self._expected: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._turn:
            self._closed = True
            self._turn.notify_all()
        if self._server:
            self._server.close()

    def serve(self, listener: socket.socket) -> None:
        """Answer on a listening socket, which is closed with the model. Returns at once."""
        from flipwatch.scripted.server import Server

        with self._turn:
            if self._closed:
                listener.close()
                return
            self._server = self._server or Server(self.respond, MAX_RECORDED_BYTES)
            self._server.add(listener)

    @property
    def requests(self) -> list[ModelRequest]:
        with self._turn:
            return list(self._requests)

    @property
    def awaits_fork(self) -> bool:
        """A step has a `fork`, and no subagent has come to play it."""
        with self._turn:
            return bool(self._router.forks)

    def expect(self, cli: str | None) -> None:
        """Say which CLI asks next. It may still behave as another, being a fork or a wrapper."""
        with self._turn:
            self._expected = cli
            self._clis |= {cli: CLIS[cli]} if cli else {}

    def next_prompt(self) -> None:
        """A follow-up prompt begins. The script goes on from where it is."""
        with self._turn:
            self._prompt_index += 1
            self._router.next_prompt()

    def next_message(self) -> None:
        """The user is about to take their next step of the script."""
        with self._turn:
            self._router.next_prompt()
            self._router.main.next_message()

    def respond(self, target: str, headers: Mapping[str, str], data: bytes | None) -> Response:
        """Answer one POST. Neither its headers nor its query are kept: they hold the key.

        `data` is None when the body was too large to read, or badly framed.
        """
        path = target.partition("?")[0]
        if not (wire := wire_for(path)):
            return as_json({"error": {"message": "the scripted model has no such route"}}, 404)
        with self._turn:
            try:
                if data is None:
                    raise ValueError(f"its length is unreadable or over {_megabytes()}")
                return self._respond(wire, path, headers, data)
            except NotJudged as problem:
                error = problem.error
            except _MALFORMED as problem:
                reason = f"cannot read a request to `{path[:200]}`: {problem!r:.200}"
                error = TrialError(kind=ErrorKind.UNREADABLE, message=reason)
            finally:
                self._turn.notify_all()
            self.error = self.error or error
            return as_json(WIRES[wire].fault(400, error.message), 400)

    def _respond(self, wire: Wire, path: str, headers: Mapping[str, str], data: bytes) -> Response:
        protocol = WIRES[wire]
        self._make_room(len(data))
        body = json.loads(data)
        request = ModelRequest(
            wire=wire, path=path, sender="side", prompt_index=self._prompt_index, body=body
        )
        if key := next((key for end, key in protocol.COUNTS.items() if path.endswith(end)), None):
            self._requests.append(request)
            return as_json({key: DEFAULT_USAGE["input"]})
        asked = protocol.read(path, body)
        _describe(request, asked)
        reply = self._reply(request, asked, headers)
        self._requests.append(request)
        if isinstance(reply, Fault):
            if reply.retry_after:
                self._told_to_wait[request.subagent] = (request, time.monotonic())
            return replace(_fail(request, asked, reply), retry_after=reply.retry_after)
        request.usage = protocol.reportable(reply.usage)
        reply = replace(reply, usage=request.usage, id=f"scripted{len(self._requests):04}")
        return protocol.write(asked, reply)

    def _reply(
        self, request: ModelRequest, asked: Asked, headers: Mapping[str, str]
    ) -> Reply | Fault:
        cursor = self._router.sender(asked, headers, list(self._clis.values()))
        if cursor is None:
            return side_reply(asked)
        self._turn.wait_for(lambda: self._closed or not cursor.held, _HOLD_SECONDS)
        request.sender = "child" if cursor.name else "main"
        request.subagent = cursor.name
        if told := self._told_to_wait.pop(cursor.name, None):
            told[0].waited = time.monotonic() - told[1]
        usual_tools = usual_tools_for(
            self._clis, request.wire, headers.get("user-agent", ""), asked.tools, self._expected
        )
        binder = Binder(asked, usual_tools, None if cursor.name else self._cwd)
        said = tuple(message for message in asked.messages if message.role != "system")
        try:
            return cursor.answer(binder, (self._prompt_index, hash(said)))
        except NotJudged as problem:
            # The CLI is let go in peace, so that its evidence is whole.
            self.error = self.error or problem.error
            return Reply(binder.say(FINAL_WORD))

    def _make_room(self, size: int) -> None:
        """A record with gaps could pass a "never sent" grader, so a full one ends the trial."""
        self._recorded_bytes += size
        if len(self._requests) >= MAX_REQUESTS or self._recorded_bytes > MAX_RECORDED_BYTES:
            limit = f"{MAX_REQUESTS} requests or {_megabytes()}"
            raise NotJudged(ErrorKind.SCRIPT, f"the CLI sent more than {limit}; is it in a loop?")


def _megabytes() -> str:
    return f"{MAX_RECORDED_BYTES // 2**20} MB"


def _describe(request: ModelRequest, asked: Asked) -> None:
    request.model = asked.model
    request.system = "\n".join(filter(None, asked.texts("system")))
    request.images = asked.images
    request.tools = [
        OfferedTool(
            name=tool.name,
            kind=kind_of(tool),
            description=tool.description,
            parameters=tool.parameters,
        )
        for tool in asked.tools
    ]


def _fail(request: ModelRequest, asked: Asked, fault: Fault) -> Response:
    protocol = WIRES[request.wire]
    if fault.name:
        wait = fault.retry_after or NO_WAIT_MS / 1000
        complaint = protocol.complaint(fault.name, asked.model or "", wait)
        request.status = complaint.status
        fields = f" {json.dumps(complaint.fields)}" if complaint.fields else ""
        request.complaint = complaint.message + fields
        return protocol.complain(asked, fault.name, complaint)
    assert fault.status
    request.status = fault.status
    message = _fault_message(fault.status, asked.model)
    return as_json(protocol.fault(fault.status, message), fault.status)


def _fault_message(status: int, model: str | None) -> str:
    """Worded as providers word it, because some CLIs pass on the words and not the status."""
    usual = {
        401: "Invalid API key",
        404: f"model: {model} was not found",
        429: "Rate limit exceeded",
        529: "Overloaded",
    }
    phrases = {known.value: known.phrase for known in HTTPStatus}
    return f"{(phrases | usual).get(status, 'Error')} (scripted fault {status})"
