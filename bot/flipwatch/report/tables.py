"""The README tables and the badge: files that are a pure function of cases and baselines."""

import posixpath
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from flipwatch.model.errors import Problem, UsageError, suggestion
from flipwatch.model.tables import KINDS, TableSpec
from flipwatch.report import tables_rows
from flipwatch.report.badge import render_badge
from flipwatch.report.tables_markers import Block, fill_blocks, find_blocks
from flipwatch.report.templates import Templates
from flipwatch.suite import Suite
from flipwatch.suite.replace import editing, replace_files
from flipwatch.suite.sources import escapes
from flipwatch.suite.text import read_file, with_newlines

FIX = "run `flipwatch check --fix`"
MAX_MARKDOWN_BYTES = 20_000_000


def stale_files(suite: Suite) -> dict[Path, bytes]:
    """The new content of each file that is out of date. Nothing is written."""
    return _Survey(suite).run().files


def stale_problems(suite: Suite) -> list[Problem]:
    """Each table that is stale or has no place to go, and a stale badge."""
    return _Survey(suite).run().problems


def refresh(suite: Suite) -> list[Path]:
    """Bring the tables and the badge up to date, and return the files that changed."""
    with editing(suite.root):
        return replace_files(stale_files(suite))


def render_table(suite: Suite, spec: TableSpec, file: str, templates: Templates) -> str:
    """One table's Markdown, for a file at this path from the root."""
    rows = tables_rows.select_rows(suite, spec, file)
    if spec.kind == "findings":
        values = tables_rows.findings(suite, rows, spec, file)
    elif spec.kind == "results":
        values = tables_rows.results(rows)
    else:
        values = tables_rows.matrix(suite, rows)
    linked = partial(tables_rows.linked, spec=spec)
    return templates.render(f"tables/{spec.kind}.md.j2", linked=linked, **values)


@dataclass
class _Survey:
    suite: Suite
    files: dict[Path, bytes] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    @cached_property
    def templates(self) -> Templates:
        return Templates.of(self.suite)

    @cached_property
    def specs(self) -> dict[str, TableSpec]:
        """A table that is named for its kind needs no definition, and no `kind`."""
        specs = {kind: TableSpec(kind=kind) for kind in KINDS}
        return {str(name): spec for name, spec in specs.items()} | {
            name: spec.named(name) for name, spec in self.suite.config.tables.items()
        }

    def run(self) -> "_Survey":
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
        text, stale = fill_blocks(
            file,
            blocks,
            lambda block: render_table(self.suite, self.specs[block.name], name, self.templates),
        )
        for block in stale:
            self.files[path] = file.encode(text)
            self.problems.append(
                Problem(f"the table `{block.name}` is stale; {FIX}", name, block.line)
            )
        return {block.name for block in blocks}

    def _unknown(self, block: Block, file: str) -> Problem:
        fix = suggestion(block.name, self.specs)
        message = f"no table `{block.name}` is defined in flipwatch.yaml{fix}"
        return Problem(message, file, block.line)

    def _badge(self, name: str) -> None:
        path, badge = self.suite.root / name, render_badge(self.suite, self.templates)
        if not path.exists() or with_newlines(read_file(path, name, lenient=True).text) != badge:
            self.files[path] = badge.encode()
            self.problems.append(Problem(f"the badge is stale; {FIX}", name))
