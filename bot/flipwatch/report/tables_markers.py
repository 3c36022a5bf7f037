"""Find the tables' markers in a Markdown file, and replace what is between them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from flipwatch.model.errors import Problem, UsageError
from flipwatch.suite.text import TextFile, with_newlines

MARKER = r"<!--[ \t]*(?P<close>/?)flipwatch:[ \t]*(?P<name>[\w.-]*?)[ \t]*-->"
FENCE = r"[ \t>]*(?:[-*+] +|\d+[.)] +)?(`{3,}(?!.*`)|~{3,})(.*)"
CODE_SPAN = r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)"


@dataclass(frozen=True)
class Block:
    name: str
    line: int
    start: int
    end: int
    """`start` and `end` are those of the text between the markers."""


def find_blocks(text: str, file: str) -> list[Block]:
    """Raises UsageError for markers that do not pair up, rather than guess what is the table's."""
    blocks = []
    opened: tuple[str, int, int] | None = None
    for line, offset, marker in _markers(text):
        name = marker["name"]
        if not opened and marker["close"]:
            message = f"`{marker[0]}` has no `<!-- flipwatch:{name} -->` before it"
            raise UsageError(Problem(message, file, line))
        if not opened:
            opened = (name, line, offset + marker.end())
        elif marker["close"] and name == opened[0]:
            blocks.append(Block(*opened, offset + marker.start()))
            opened = None
        else:
            break
    if opened:
        message = f"the table is not closed; add `<!-- /flipwatch:{opened[0]} -->` after it"
        raise UsageError(Problem(message, file, opened[1]))
    return blocks


def _markers(text: str) -> Iterator[tuple[int, int, re.Match[str]]]:
    """Each marker outside code, with its line's number and offset. In code it is an example."""
    fence = ""
    for number, line in enumerate(re.finditer(r"([^\r\n]*)(?:\r\n?|\n|$)", text), 1):
        found = re.match(FENCE, line[1])
        if fence:
            if found and found[1].startswith(fence) and not found[2].strip():
                fence = ""
        elif found:
            fence = found[1]
        elif "flipwatch:" in line[1] and not line[1].startswith(("    ", "\t")):
            prose = re.sub(CODE_SPAN, lambda span: " " * len(span[0]), line[1])
            for marker in re.finditer(MARKER, prose):
                yield number, line.start(), marker


def _lines(text: str) -> list[str]:
    """Editors add and strip spaces at the ends of lines, which makes no table stale."""
    return [line.rstrip() for line in with_newlines(text).strip().split("\n")]


def fill_blocks(
    file: TextFile, blocks: list[Block], render: Callable[[Block], str]
) -> tuple[str, list[Block]]:
    """The text with each table brought up to date, and the blocks that were stale."""
    parts, stale, position = [], [], 0
    for block in blocks:
        table = with_newlines(render(block)).strip()
        if _lines(file.text[block.start : block.end]) != _lines(table):
            parts += [file.text[position : block.start]]
            parts += [with_newlines(f"\n\n{table}\n\n", file.newline)]
            stale.append(block)
            position = block.end
    return "".join([*parts, file.text[position:]]), stale
