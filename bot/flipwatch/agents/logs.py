"""Reads a stream that was recorded earlier, whichever CLI wrote it."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from flipwatch.agents.clis import CLIS
from flipwatch.agents.command import RoleReader
from flipwatch.agents.events import Event
from flipwatch.agents.prices import Prices
from flipwatch.agents.stream import StreamReader, stream_ending
from flipwatch.model.errors import ErrorKind, Problem, TrialError, UsageError
from flipwatch.model.transcript import Ending, Transcript
from flipwatch.util.text import codec_for

_LINES_TO_RECOGNISE = 200


def read_log(path: Path, prices: Prices | None = None) -> Transcript:
    """A log that breaks off, or cannot be understood, has an `error` ending."""
    reader = _reader_for(path)
    for line in _lines(path):
        reader.feed(line)
    if isinstance(reader, RoleReader):
        transcript = Transcript.joined(reader.transcripts(Ending(), 0))
    else:
        reader.exited(0)
        transcript = reader.finish()
        transcript.ending = stream_ending(reader, Ending())
    lost = next((gap for gap in transcript.gaps if gap.part == "events"), None)
    if lost and transcript.ending.kind != "error":
        error = TrialError(kind=ErrorKind.UNREADABLE, message=lost.detail)
        transcript.ending = Ending(kind="error", error=error)
    (prices or Prices()).bill(transcript)
    return transcript


def _reader_for(path: Path) -> StreamReader | RoleReader:
    readers = [adapter.reader for adapter in CLIS.values()]
    for event in map(Event.parse, islice(_lines(path), _LINES_TO_RECOGNISE)):
        for reader in readers:
            if reader.recognises(event):
                return reader()
        if RoleReader.recognises(event):
            return RoleReader()
    raise UsageError(Problem(f"not the JSON Lines output of {', '.join(CLIS)}", str(path)))


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open("rb") as file:
            codec = codec_for(file.read(2))
        with path.open(encoding=codec, errors="replace") as file:
            yield from file
    except OSError as error:
        raise UsageError(Problem(f"cannot read it: {error.strerror}", str(path))) from None
