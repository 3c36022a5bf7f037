"""Text: read from files as people save them, and cut to size for messages."""

import codecs
import os
import stat
from dataclasses import dataclass
from io import FileIO
from pathlib import Path

from flipwatch.model.errors import Problem, UsageError

MAX_FILE_BYTES = 2_000_000
# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


def clip(value: object, limit: int) -> str:
    text = str(value)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def cut(text: str, limit: int) -> str:
    """Like `clip`, for evidence, where a reader should know how much is missing."""
    if len(text) <= limit:
        return text
    return f"{text[:limit]}… [{len(text) - limit:,} more characters in the evidence]"


def cut_middle(text: str, limit: int) -> str:
    """Like `cut`, for output, whose end says how things went."""
    if len(text) <= limit:
        return text
    start, end = text[: limit // 2], text[len(text) - limit // 2 :]
    left_out = len(text) - len(start) - len(end)
    return f"{start}\n… [{left_out:,} more characters in the evidence] …\n{end}"


def count(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def encodable(text: str) -> str:
    """JSON from an agent can hold lone surrogates, which no report or request could encode."""
    return text.encode(errors="replace").decode()


@dataclass(frozen=True)
class TextFile:
    text: str = ""
    """With the file's own line ends."""
    encoding: str = "utf-8"
    mark: bytes = b""

    @property
    def newline(self) -> str:
        """The line end that most of the file has."""
        both = self.text.count("\r\n")
        counts = {"\n": self.text.count("\n") - both, "\r\n": both}
        counts["\r"] = self.text.count("\r") - both
        return max(counts, key=counts.__getitem__)

    def encode(self, text: str) -> bytes:
        """The bytes of this file with other text in it."""
        errors = "surrogateescape" if self.encoding == "utf-8" else "strict"
        return self.mark + text.encode(self.encoding, errors)


def with_newlines(text: str, newline: str = "\n") -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n", newline)


def decode(data: bytes, name: str, *, lenient: bool = False) -> TextFile:
    """With `lenient`, bytes that are not UTF-8 are carried through an edit as they are."""
    mark, encoding = next((each for each in MARKS if data.startswith(each[0])), (b"", "utf-8"))
    body = data[len(mark) :]
    errors = "surrogateescape" if lenient and encoding == "utf-8" else "strict"
    try:
        text = body.decode(encoding, errors)
    except UnicodeDecodeError as error:
        line = body[: error.start].decode(encoding).count("\n") + 1
        cause = f"the byte 0x{body[error.start]:02x} is not valid {encoding.upper()}"
        raise UsageError(Problem(f"{cause}; save the file as UTF-8", name, line)) from None
    if "\0" in text:
        message = "holds NUL bytes, as UTF-16 without a byte order mark does; save it as UTF-8"
        raise UsageError(Problem(message, name, text.count("\n", 0, text.index("\0")) + 1))
    return TextFile(text, encoding, mark)


def codec_for(start: bytes) -> str:
    """For what a program wrote, which PowerShell's `>` makes UTF-16."""
    return "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def to_text(data: bytes) -> str:
    """Unlike `decode` it refuses nothing, since an agent cannot be asked to save it again."""
    return data.decode(codec_for(data), errors="replace")


def read_file(
    path: Path | str, name: str | None = None, *, limit: int = MAX_FILE_BYTES, lenient: bool = False
) -> TextFile:
    """Read a file for editing. `name` is what a problem calls it."""
    name = name or str(path)
    try:
        status = os.stat(path)  # noqa: PTH116
        if not stat.S_ISREG(status.st_mode):
            raise UsageError(Problem("is not a regular file", name))
        if status.st_size > limit:
            size = f"has {status.st_size:,} bytes, and the limit is {limit:,}"
            raise UsageError(Problem(size, name))
        with FileIO(path) as file:
            return decode(file.readall(), name, lenient=lenient)
    except OSError as error:
        raise UsageError(Problem(f"cannot be read: {error.strerror}", name)) from None


def read_text(path: Path | str, name: str | None = None, *, limit: int = MAX_FILE_BYTES) -> str:
    """A file's text, the same whatever its byte order mark, encoding and line ends."""
    return with_newlines(read_file(path, name, limit=limit).text)
