"""Reads a stream that was recorded earlier, whichever CLI wrote it."""

from itertools import islice
from pathlib import Path

from flipwatch.agents.clis import CLIS
from flipwatch.agents.command import RoleReader
from flipwatch.agents.events import Event
from flipwatch.agents.prices import Prices
from flipwatch.agents.sessions import LINES_TO_RECOGNISE, lines_of
from flipwatch.agents.stream import StreamReader, stream_ending
from flipwatch.model.errors import ErrorKind, Problem, TrialError, UsageError
from flipwatch.model.transcript import Ending, Transcript


def read_log(path: Path, prices: Prices | None = None) -> Transcript:
    """A log that breaks off, or cannot be understood, has an `error` ending."""
    reader = _reader_for(path)
    for line in lines_of(path):
        reader.feed(line)
    if isinstance(reader, RoleReader):
        transcript = Transcript.joined(reader.transcripts(Ending(), 0))
    else:
        reader.exited(0)
        transcript = reader.finish()
        transcript.ending = stream_ending(reader, Ending())
    return completed(transcript, prices)


def completed(transcript: Transcript, prices: Prices | None = None) -> Transcript:
    """With its cost, and with an `error` ending if an event was lost."""
    lost = next((gap for gap in transcript.gaps if gap.part == "events"), None)
    if lost and transcript.ending.kind != "error":
        error = TrialError(kind=ErrorKind.UNREADABLE, message=lost.detail)
        transcript.ending = Ending(kind="error", error=error)
    (prices or Prices()).bill(transcript)
    return transcript


def _reader_for(path: Path) -> StreamReader | RoleReader:
    readers = [adapter.reader for adapter in CLIS.values()]
    for event in map(Event.parse, islice(lines_of(path), LINES_TO_RECOGNISE)):
        for reader in readers:
            if reader.recognises(event):
                return reader()
        if RoleReader.recognises(event):
            return RoleReader()
    raise UsageError(Problem(f"not the JSON Lines output of {', '.join(CLIS)}", str(path)))
