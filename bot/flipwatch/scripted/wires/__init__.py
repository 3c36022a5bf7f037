"""The wire protocols. A new one is a module here and a line in `WIRES`."""

from typing import Protocol

from flipwatch.model.script import FaultName
from flipwatch.model.transcript import Usage
from flipwatch.model.trial import Wire
from flipwatch.scripted.exchange import Asked, Complaint, Json, Reply, Response
from flipwatch.scripted.wires import anthropic, gemini, openai_chat, openai_responses


class WireProtocol(Protocol):
    ROUTES: tuple[str, ...]
    """How the paths that ask for a reply end."""
    COUNTS: dict[str, str]
    """How the paths that count tokens end, each with the key that holds the answer."""

    def read(self, path: str, body: Json) -> Asked: ...

    def reportable(self, usage: Usage) -> Usage:
        """The same total, in the token classes that this protocol has."""

    def write(self, asked: Asked, reply: Reply) -> Response: ...

    def fault(self, status: int, message: str) -> Json: ...

    def complaint(self, name: FaultName, model: str, wait: float) -> Complaint:
        """What this protocol's provider says for a named fault."""

    def complain(self, asked: Asked, name: FaultName, complaint: Complaint) -> Response:
        """The form that it says it in, which need not be an HTTP error."""


WIRES: dict[Wire, WireProtocol] = {
    "anthropic": anthropic,
    "openai-responses": openai_responses,
    "openai-chat": openai_chat,
    "gemini": gemini,
}


def wire_for(path: str) -> Wire | None:
    for name, protocol in WIRES.items():
        if path.endswith((*protocol.ROUTES, *protocol.COUNTS)):
            return name
    return None
