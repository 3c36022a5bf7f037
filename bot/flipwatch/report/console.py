"""Plain text for a terminal: colour where there is one, and aligned tables."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from flipwatch.report.inert import for_log, one_line

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "magenta": 35, "cyan": 36}
STYLES = {
    "same": "green",
    "pass": "green",
    "flipped": "red",
    "fail": "red",
    "error": "magenta",
    "suspect": "yellow",
    "new": "cyan",
    "edited": "cyan",
    "skipped": "dim",
}


@dataclass(frozen=True)
class Styled:
    text: str
    style: str


def show(*parts: str | Styled, indent: int = 0) -> None:
    """Print a line, or several. Everything is made inert first, since an agent may have said it."""
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    if coloured:
        text = "".join(_paint(part) for part in parts)
    else:
        text = for_log("".join(_plain(part) for part in parts))
    print("\n".join((" " * indent + line).rstrip() for line in text.split("\n")))


def show_table(rows: Sequence[Sequence[str | Styled]], *, indent: int = 0) -> None:
    """The first row is the header."""
    texts = [[one_line(_plain(part)) for part in row] for row in rows]
    widths = [max(map(len, column)) + 2 for column in zip(*texts, strict=True)]
    for number, (row, plain) in enumerate(zip(rows, texts, strict=True)):
        parts: list[str | Styled] = []
        for part, text, width in zip(row, plain, widths, strict=True):
            style = part.style if isinstance(part, Styled) else None if number else "bold"
            parts += [Styled(text, style) if style else text, " " * (width - len(text))]
        show(*parts, indent=indent)


def _plain(part: str | Styled) -> str:
    return part.text if isinstance(part, Styled) else part


def _paint(part: str | Styled) -> str:
    text = for_log(_plain(part))
    return f"\x1b[{_CODES[part.style]}m{text}\x1b[0m" if isinstance(part, Styled) else text
