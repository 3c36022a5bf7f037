"""The sessions that CLIs keep in a person's home: finds them, and reads each as one transcript."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name
from typing import ClassVar

from flipwatch.agents.clis import CLIS
from flipwatch.agents.events import Event
from flipwatch.agents.home import Sessions
from flipwatch.agents.stream import StreamReader, stream_ending
from flipwatch.model.errors import Problem, UsageError
from flipwatch.model.transcript import Ending, Transcript
from flipwatch.util.text import codec_for

LINES_TO_RECOGNISE = 200


@dataclass(frozen=True)
class Header:
    id: str
    name: str
    """A path by which the CLI's reader knows such a file, whatever this copy is called."""
    parent: str = ""
    """The session or subagent that started it, if it is a subagent's."""
    cwd: str = ""


class SessionStore(ABC):
    """How one CLI keeps its sessions."""

    reader: ClassVar[type[StreamReader]]
    """Takes all from `recover`."""

    @abstractmethod
    def in_home(self) -> Iterable[Path]:
        """The files of every project."""

    @abstractmethod
    def header(self, path: Path, entry: Event) -> Header | None:
        """If this is an entry by which one of its files is known."""

    @abstractmethod
    def near(self, path: Path, header: Header) -> Iterable[Path]:
        """The files that may be of this session's subagents."""

    @abstractmethod
    def prompts(self, entries: Sequence[Event]) -> Iterable[str]:
        """What the user wrote, without what the CLI added in their name."""


def configured_folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or default).expanduser()


@cache
def stores() -> list[SessionStore]:
    return [resolve_name(each.saved_sessions) for each in CLIS.values() if each.saved_sessions]


@dataclass(frozen=True)
class SessionFile:
    path: Path
    store: SessionStore
    header: Header


@dataclass(frozen=True)
class Session:
    transcript: Transcript
    unfinished: str | None
    """Why its last prompt has no answer."""


class _Saved(Sessions):
    """Whole files of the machine, in the place of what grew in a sandbox's home."""

    def __init__(self, files: Sequence[SessionFile]) -> None:
        self.since = 0
        self.is_being_written = False
        self.entries = {Path(file.header.name): self._entries(file.path) for file in files}
        self._real = {Path(file.header.name): file.path for file in files}

    def _entries(self, path: Path) -> list[Event]:
        entries = []
        for line in filter(str.strip, lines_of(path)):
            if (entry := Event.parse(line)) or line.endswith("\n"):
                entries.append(entry)
            else:
                self.is_being_written = True
        return entries

    def added(self) -> Iterator[tuple[Path, list[Event]]]:
        return iter(self.entries.items())

    def read(self, path: Path | str) -> bytes:
        return "".join(lines_of(self._real[Path(path)])).encode()


@dataclass
class SessionFiles:
    """Looks at the start of each file only once."""

    _known: dict[Path, SessionFile | None] = field(default_factory=dict)

    def recognise(self, path: Path) -> SessionFile | None:
        if path not in self._known:
            entries = map(Event.parse, islice(lines_of(path), LINES_TO_RECOGNISE))
            headers = ((it, it.header(path, entry)) for entry in entries for it in stores())
            found = (SessionFile(path, store, header) for store, header in headers if header)
            self._known[path] = next(found, None)
        return self._known[path]

    def read(self, file: SessionFile) -> Session:
        files = [file, *self._subagents(file)]
        saved, reader = _Saved(files), file.store.reader()
        reader.recover(saved)
        transcript = reader.finish()
        prompts = file.store.prompts(saved.entries[Path(file.header.name)])
        transcript.prompt = "\n\n".join(filter(None, prompts))
        main = [turn for turn in transcript.turns if turn.subagent is None]
        unfinished = None
        if main and reader.failure:
            # What it did for earlier prompts is still its own work.
            unfinished, reader.failure = f"broke off ({reader.failure})", None
        elif saved.is_being_written or reader.awaits_message or (main and main[-1].tool_calls):
            unfinished = "was interrupted, or is still open"
        if unfinished:
            transcript.final_text = ""
        spawned = sum(call.kind == "spawn" and not call.failed for call in transcript.tool_calls)
        if spawned >= len(files):
            transcript.add_gap(["children"], "unreadable", "a subagent's file is missing")
        # No entry says that a session is over, and one that was only opened is no fault.
        reader.concluded = reader.declined = True
        transcript.ending = stream_ending(reader, Ending())
        return Session(transcript, unfinished)

    def _subagents(self, file: SessionFile) -> list[SessionFile]:
        paths = file.store.near(file.path, file.header)
        near = sorted(path for path in paths if path.is_file() and os.access(path, os.R_OK))
        others = [each for each in map(self.recognise, near) if each and each.header.parent]
        family = {file.header.id: file}
        while born := {
            each.header.id: each
            for each in others
            if each.header.parent in family and each.header.id not in family
        }:
            family |= born
        return list(family.values())[1:]


def lines_of(path: Path) -> Iterator[str]:
    try:
        with path.open("rb") as file:
            codec = codec_for(file.read(2))
        with path.open(encoding=codec, errors="replace") as file:
            yield from file
    except OSError as error:
        raise UsageError(Problem(f"cannot read it: {error.strerror}", str(path))) from None
