"""The README tables and the badge: files that are a pure function of cases and baselines."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from flipwatch.decide.kind import CellKey
from flipwatch.model.baseline import Interim, all_verdicts
from flipwatch.model.config import KINDS, TableSpec
from flipwatch.model.errors import Problem, UsageError, suggestion
from flipwatch.report.table_rows import Interims, findings, linked, matrix, results, select_rows
from flipwatch.report.templates import Templates
from flipwatch.suite import Suite
from flipwatch.suite.baselines import read_interims
from flipwatch.util.files import editing, escapes, replace_files
from flipwatch.util.text import TextFile, read_file, with_newlines

MARKER = r"<!--[ \t]*(?P<close>/?)flipwatch:[ \t]*(?P<name>[\w.-]*?)[ \t]*-->"
FENCE = r"[ \t>]*(?:[-*+] +|\d+[.)] +)?(`{3,}(?!.*`)|~{3,})(.*)"
CODE_SPAN = r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)"

GREEN, AMBER, RED, GREY = "#2e7d32", "#9a6700", "#c62828", "#6e7781"

FIX = "run `flipwatch check --fix`"
NO_VERDICTS, FORMER_NO_VERDICTS = "no verdicts yet", "not measured"
MAX_MARKDOWN_BYTES = 20_000_000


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


def _holds(file: TextFile, block: Block, table: str) -> bool:
    return _lines(file.text[block.start : block.end]) == _lines(table)


def fill_blocks(
    file: TextFile, blocks: list[Block], render: Callable[[Block], str]
) -> tuple[str, list[Block]]:
    """The text with each table brought up to date, and the blocks that were stale."""
    parts, stale, position = [], [], 0
    for block in blocks:
        table = with_newlines(render(block)).strip()
        if not _holds(file, block, table):
            parts += [file.text[position : block.start]]
            parts += [with_newlines(f"\n\n{table}\n\n", file.newline)]
            stale.append(block)
            position = block.end
    return "".join([*parts, file.text[position:]]), stale


def render_badge(suite: Suite, templates: Templates, if_empty: str = NO_VERDICTS) -> str:
    rows = select_rows(suite, TableSpec(), "", {})
    counts = Counter(
        cell.baseline.expected for row in rows for cell in row.cells.values() if cell.baseline
    )
    tones = {verdict: tone for verdict, tone in all_verdicts().items() if counts[verdict]}
    message = ", ".join(f"{counts[verdict]} {verdict}" for verdict in tones)
    if not counts:
        message, colour = if_empty, GREY
    elif set(tones.values()) == {"good"}:
        colour = GREEN
    else:
        colour = AMBER if "good" in tones.values() else RED
    return templates.render(
        "tables/badge.svg.j2", label="flipwatch", message=message, colour=colour
    )


def survey(suite: Suite, interims: Interims | None = None) -> "Survey":
    """Nothing is written. `interims` take the place of those on the disk."""
    return Survey(suite, read_interims(suite.root) if interims is None else interims).run()


def stale_problems(suite: Suite) -> list[Problem]:
    """Each table that is stale or has no place to go, and a stale badge."""
    return Survey(suite, read_interims(suite.root), checking=True).run().problems


def refresh(suite: Suite) -> list[Path]:
    """Bring the tables and the badge up to date, and return the files that changed."""
    with editing(suite.root):
        return replace_files(survey(suite).files)


@dataclass
class Survey:
    suite: Suite
    interims: Interims
    checking: bool = False
    """Only then are there `problems` with stale tables, which take a second look to tell."""
    files: dict[Path, bytes] = field(default_factory=dict)
    """The new content of each file that is stale, or has the layout of the last release."""
    problems: list[Problem] = field(default_factory=list)
    """A table that is true in the layout of the last release is none."""
    shown: dict[CellKey, Interim] = field(default_factory=dict)
    """Those of the interims that a table shows."""

    @cached_property
    def templates(self) -> Templates:
        return Templates.of(self.suite)

    @cached_property
    def former_templates(self) -> Templates:
        return Templates.of(self.suite, former=True)

    @cached_property
    def specs(self) -> dict[str, TableSpec]:
        """A table that is named for its kind needs no definition, and no `kind`."""
        specs = {kind: TableSpec(kind=kind) for kind in KINDS}
        return {str(name): spec for name, spec in specs.items()} | {
            name: spec.named(name) for name, spec in self.suite.config.tables.items()
        }

    def run(self) -> "Survey":
        config = self.suite.config
        wanted: dict[str, list[str]] = {self._readme(): []}
        for name, spec in config.tables.items():
            wanted.setdefault(posixpath.normpath(spec.file or self._readme()), []).append(name)
        for file, names in wanted.items():
            found = self._markdown(file) if (self.suite.root / file).exists() else set()
            for name in sorted(set(names) - found):
                markers = f"`<!-- flipwatch:{name} -->` and `<!-- /flipwatch:{name} -->`"
                self.problems.append(
                    Problem(f"the table `{name}` has no place; add {markers}", file)
                )
        if config.badge:
            self._badge(config.badge)
        return self

    def _readme(self) -> str:
        """GitHub shows a README whatever the letter case of its name."""
        name = posixpath.normpath(self.suite.config.readme)
        if "readme" in self.suite.config.model_fields_set or (self.suite.root / name).exists():
            return name
        others = sorted(each.name for each in self.suite.root.iterdir())
        return next((each for each in others if each.lower() == "readme.md"), name)

    def _markdown(self, name: str) -> set[str]:
        """Survey one file, and return the names of its tables."""
        path = self.suite.root / name
        if escapes(self.suite.root, name):
            raise UsageError(Problem("is a link that leads out of the suite's folder", name))
        file = read_file(path, name, limit=MAX_MARKDOWN_BYTES, lenient=True)
        blocks = find_blocks(file.text, name)
        if unknown := [
            self._unknown(block, name) for block in blocks if block.name not in self.specs
        ]:
            raise UsageError(*unknown)
        text, stale = fill_blocks(file, blocks, lambda it: self._table(it, name, self.templates))
        if stale:
            self.files[path] = file.encode(text)
        for block in stale if self.checking else []:
            if not _holds(file, block, self._table(block, name, self.former_templates)):
                message = f"the table `{block.name}` is stale; {FIX}"
                self.problems.append(Problem(message, name, block.line))
        return {block.name for block in blocks}

    def _table(self, block: Block, file: str, templates: Templates) -> str:
        """Its Markdown, for a file at this path from the root."""
        spec = self.specs[block.name]
        rows = select_rows(self.suite, spec, file, self.interims)
        if spec.kind == "findings":
            values = findings(self.suite, rows, spec, file, self.interims)
            rows = [row for finding in values["findings"] for row in finding["cases"]]
        elif spec.kind == "results":
            values = results(rows)
        else:
            values = matrix(self.suite, rows)
        for row in rows:
            self.shown |= {(row.id, c.agent): c.interim for c in row.cells.values() if c.interim}
        links = partial(linked, spec=spec)
        return templates.render(f"tables/{spec.kind}.md.j2", linked=links, **values)

    def _unknown(self, block: Block, file: str) -> Problem:
        fix = suggestion(block.name, self.specs)
        message = f"no table `{block.name}` is defined in flipwatch.yaml{fix}"
        return Problem(message, file, block.line)

    def _badge(self, name: str) -> None:
        path, badge = self.suite.root / name, render_badge(self.suite, self.templates)
        found = with_newlines(read_file(path, name, lenient=True).text) if path.exists() else None
        if found != badge:
            self.files[path] = badge.encode()
            if found != render_badge(self.suite, self.templates, FORMER_NO_VERDICTS):
                self.problems.append(Problem(f"the badge is stale; {FIX}", name))
