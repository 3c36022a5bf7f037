"""A request and its reply, in the same shape for every wire protocol."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from flipwatch.model.transcript import Usage

Json = dict[str, Any]
NO_WAIT_MS = 50
"""What a fault asks for by default. There is nothing to wait for, so a CLI may fail soon."""


@dataclass(frozen=True)
class Tool:
    name: str
    parameters: Json = field(default_factory=dict)
    description: str = ""
    namespace: str | None = None
    form: Literal["function", "text", "search", "hosted"] = "function"
    """`text` takes free text, `search` finds deferred tools, the provider runs a `hosted` one."""
    through: "Tool | None" = None
    """The tool that runs code, when this one can only be called from that code."""

    @property
    def properties(self) -> dict[str, Json]:
        found = self.parameters.get("properties") or {}
        return {name: shape if isinstance(shape, dict) else {} for name, shape in found.items()}

    @property
    def required(self) -> list[str]:
        return list(self.parameters.get("required") or [])


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "model", "result"]
    text: str

    @classmethod
    def by(cls, role: str, text: str) -> "Message":
        """Takes the role by any protocol's name for it."""
        if role in ("system", "developer"):
            return cls("system", text)
        if role in ("assistant", "model"):
            return cls("model", text)
        return cls("result" if role == "tool" else "user", text)


@dataclass
class Asked:
    """What a request asks of the model."""

    model: str | None = None
    stream: bool = False
    messages: list[Message] = field(default_factory=list)
    tools: list[Tool] = field(default_factory=list)
    images: int = 0
    forced_tool: str | None = None
    reply_schema: Json | None = None
    """Set when the reply has to be JSON of this shape."""

    def texts(self, *roles: str) -> list[str]:
        return [message.text for message in self.messages if message.role in roles]


@dataclass(frozen=True)
class Call:
    tool: Tool
    arguments: Json | str


@dataclass(frozen=True)
class Reply:
    action: str | Call | tuple[Call, ...]
    usage: Usage = field(default_factory=Usage)
    id: str = ""

    @property
    def calls(self) -> dict[str, Call]:
        """By an id of their own. A text has none."""
        if isinstance(self.action, tuple):
            return {f"{self.id}x{number}": call for number, call in enumerate(self.action)}
        return {self.id: self.action} if isinstance(self.action, Call) else {}


@dataclass(frozen=True)
class Response:
    body: bytes
    status: int = 200
    content_type: str = "application/json"
    retry_after: int | None = None


@dataclass(frozen=True)
class Complaint:
    """A fault as a provider words it."""

    status: int
    message: str
    fields: Json = field(default_factory=dict)
    """More of the error, beside its message."""


def as_json(value: Any, status: int = 200) -> Response:
    return Response(json.dumps(value).encode(), status)


def as_events(events: Iterable[Json], *, named: bool = False, end: str = "") -> Response:
    """Server-sent events, all in one body. With `named`, each is announced by its type."""
    frames = [
        (f"event: {event['type']}\n" if named else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    ]
    return Response(("".join(frames) + end).encode(), content_type="text/event-stream")


def blocks_of(content: Any) -> list[Json]:
    """Content is either a text or a list of blocks."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(content: Any) -> str:
    return "\n".join(block["text"] for block in blocks_of(content) if block.get("text"))


def count_blocks(content: Any, kind: str) -> int:
    return sum(block.get("type") == kind for block in blocks_of(content))
