"""What a sandbox holds before the agent starts."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from flipwatch.model.base import Spec, TextList


class Source(Spec):
    """A file or folder of the repository, and where it goes in work/."""

    source: str = Field(alias="from")
    to: str | None = None


class Stub(Spec):
    """A fake command, which records its arguments."""

    stdout: str = ""
    stderr: str = ""
    exit: int = Field(default=0, ge=0, le=255)
    script: str | None = None
    """Shell code to run in place of the fixed answer."""


def _source(value: Any) -> Any:
    return {"from": value} if isinstance(value, str) else value


def _stub(value: Any) -> Any:
    return {"stdout": value} if isinstance(value, str) else value or {}


SourceEntry = Annotated[Source, BeforeValidator(_source, json_schema_input_type=str | Source)]
StubEntry = Annotated[Stub, BeforeValidator(_stub, json_schema_input_type=str | Stub | None)]


class Setup(Spec):
    files: dict[str, str] = {}
    """Paths in work/, with their text."""
    copies: list[SourceEntry] = Field(default=[], alias="copy")
    """Fixtures from the repository."""
    subject: list[SourceEntry] = []
    """The project's own instructions, skills and hooks: what is under test."""
    home: dict[str, str] = {}
    """Paths in the fresh home, with their text."""
    stubs: dict[str, StubEntry] = {}
    run: TextList = []
    """Shell commands, run in work/ before the first commit."""
