"""What two releases send differently for one probe."""

from pydantic import computed_field

from flipwatch.model.base import Record

DIFF_FORMAT = 1


class TokenEstimate(Record):
    """Of the first request, at four characters a token. No tokenizer is used."""

    system: int
    tools: int
    messages: int
    total: int


class Sent(Record):
    agent: str
    version: str
    model: str | None = None
    tools: list[str] = []
    estimated_tokens: TokenEstimate


class ChangedPart(Record):
    name: str
    """Such as `system prompt`, `messages` or `tool Bash`."""
    hunks: list[str]
    """In unified form, without line numbers."""


class ReleaseDiff(Record):
    format: int = DIFF_FORMAT
    case: str
    old: Sent
    new: Sent
    tools_added: list[str] = []
    tools_removed: list[str] = []
    tools_changed: list[str] = []
    parts: list[ChangedPart] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def same(self) -> bool:
        return not self.parts
