"""What a table shows, worked out from cases and baselines alone."""

import datetime
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from flipwatch.decide.kind import CellKey
from flipwatch.model.agent import covers
from flipwatch.model.baseline import KINDS, Baseline, Interim, kind_of_id
from flipwatch.model.case import Case
from flipwatch.model.config import TableSpec
from flipwatch.report import figures
from flipwatch.suite import Suite, SuiteCase
from flipwatch.util.text import count

COMMIT = r"\b(?=[0-9a-f]*\d)[0-9a-f]{7,40}\b"
LINK = r"\[(?P<text>[^\[\]]+)\]\((?P<url>(?:https?://|\.{0,2}/)[^\s()<>|]+)\)"
CITED = r"(?P<claim>.*) (?P<url>https://[\w.~:/?#@!$&*+,;=%-]+)"

NOT_RECORDED, NOT_YET_KNOWN = "not recorded", "not yet known"
Interims = Mapping[CellKey, Interim]


def cited(hypothesis: str) -> tuple[str, str | None]:
    """A hypothesis may end with the address of the report that it answers."""
    claim = " ".join(hypothesis.split())
    found = re.fullmatch(CITED, claim)
    return (found["claim"], found["url"]) if found else (claim, None)


@dataclass(frozen=True)
class TableCell:
    agent: str
    baseline: Baseline | None = None
    """Only one that trials back."""
    expects: str | None = None
    """A verdict that someone typed, and that nothing has measured."""
    skipped: bool = False
    interim: Interim | None = None
    """Only where there is no `baseline`."""
    arms: str = ""
    """An experiment's arms, with their rates and cost."""

    @property
    def record(self) -> Baseline | Interim | None:
        return self.baseline or self.interim

    @property
    def word(self) -> str:
        """The verdict, or why there is none."""
        if self.baseline:
            return self.baseline.expected
        return "skipped" if self.skipped else NOT_YET_KNOWN if self.interim else NOT_RECORDED

    @property
    def summary(self) -> str:
        """What the verdict rests on, where a count of passes would not do."""
        if self.arms or not self.record:
            return self.arms
        if self.baseline:
            return self.baseline.summary or ""
        counts = f"{self.record.passed}/{self.record.trials} so far"
        return counts if KINDS[self.record.kind].counts_passes else ""

    @property
    def counts_passes(self) -> bool:
        return self.baseline is not None and KINDS[self.baseline.kind].counts_passes


@dataclass(frozen=True)
class Row:
    id: str
    link: str | None
    hypothesis: str
    cells: dict[str, TableCell]
    actions: list[str]

    @property
    def claim(self) -> str:
        return cited(self.hypothesis)[0]

    @property
    def report(self) -> str | None:
        return cited(self.hypothesis)[1]


def select_rows(suite: Suite, spec: TableSpec, file: str, interims: Interims) -> list[Row]:
    """The rows that a table selects. Links are relative to its Markdown `file`."""
    rows = [
        case_row(suite, case, spec, file, interims)
        for _, case in sorted(suite.cases.items())
        # Facts are too many for a table that has not asked for them.
        if not (spec.tags or case.batches) or set(spec.tags) & set(case.case.tags)
    ]
    # Some kinds have baselines but no case. The kind's name serves as their tag.
    for name, baselines in sorted(suite.baselines.items()):
        if (kind := kind_of_id(name)) and (not spec.tags or kind.name in spec.tags):
            cells = [
                _cell(agent, each, interims.get((name, agent))) for agent, each in baselines.items()
            ]
            rows.append(_row(name, None, "", cells, baselines, spec))
    return [row for row in rows if row.cells]


def case_row(suite: Suite, case: SuiteCase, spec: TableSpec, file: str, interims: Interims) -> Row:
    baselines, cells = suite.baselines.get(case.id, {}), []
    for agent in suite.agents_for(case):
        resolved = case.overridden(suite.agents[agent].cli)
        if resolved.skip:
            cells.append(TableCell(agent, skipped=True))
        else:
            cells.append(
                _cell(agent, baselines.get(agent), interims.get((case.id, agent)), resolved)
            )
    folder = posixpath.join("/", posixpath.dirname(file))
    link = quote(posixpath.relpath(f"/{case.path}", folder)) if case.path else None
    return _row(case.id, link, case.case.hypothesis, cells, baselines, spec)


def _cell(
    agent: str, baseline: Baseline | None, interim: Interim | None, case: Case | None = None
) -> TableCell:
    if baseline and baseline.is_measured:
        return TableCell(agent, baseline, arms=_arms(baseline, case))
    expects = baseline.expected if baseline else case.expected if case else None
    return TableCell(agent, expects=expects, interim=interim, arms=_arms(interim, case))


def _arms(record: Baseline | Interim | None, case: Case | None) -> str:
    if record and case and (arms := KINDS[record.kind].arms(record.figures, case)):
        # A probe's cost is its script's.
        words = figures.arms(arms, priced=not case.is_probe)
        is_settled = isinstance(record, Baseline)
        return words if is_settled else f"{words}; {count(arms[-1].trials, 'pair')} so far"
    return ""


def _row(
    name: str,
    link: str | None,
    hypothesis: str,
    cells: list[TableCell],
    baselines: dict[str, Baseline],
    spec: TableSpec,
) -> Row:
    shown = {
        cell.agent: cell for cell in cells if not spec.agents or covers(spec.agents, cell.agent)
    }
    actions = [baselines[agent].action for agent in shown if agent in baselines]
    return Row(name, link, " ".join(hypothesis.split()), shown, _distinct(actions))


def _distinct(values: Iterable[str | None]) -> list[str]:
    return [value for value in dict.fromkeys(values) if value]


def matrix(suite: Suite, rows: list[Row]) -> dict[str, Any]:
    """A column's heading has the version that most of its cells were measured on."""
    present = _distinct(agent for row in rows for agent in row.cells)
    columns = []
    for name in _distinct([*(agent for agent in suite.agents if agent in present), *present]):
        baselines = [row.cells[name].baseline for row in rows if name in row.cells]
        versions = Counter(each.version for each in baselines if each and each.version)
        columns.append(
            {"name": name, "version": max(versions, key=versions.__getitem__, default=None)}
        )
    return {"columns": columns, "rows": rows}


def findings(
    suite: Suite, rows: list[Row], spec: TableSpec, file: str, interims: Interims
) -> dict[str, Any]:
    """The declared findings, then one for each hypothesis among the other cases."""
    declared = {name for finding in spec.findings for name in finding.cases}
    groups: dict[str, list[Row]] = {}
    for row in rows:
        if row.id not in declared:
            groups.setdefault(row.hypothesis or row.id, []).append(row)
    shown = []
    for finding in spec.findings:
        cases = [case_row(suite, suite.cases[name], spec, file, interims) for name in finding.cases]
        shown.append(_finding(finding.hypothesis, cases, finding.action, spec))
    shown += [_finding(hypothesis, cases, None, spec) for hypothesis, cases in groups.items()]
    observations = [
        {**dict(each), "actions": [linked(each.action, spec)] if each.action else []}
        for each in spec.observations
    ]
    return {"findings": shown, "observations": observations}


def _finding(
    hypothesis: str, cases: list[Row], action: str | None, spec: TableSpec
) -> dict[str, Any]:
    cells = [(row, cell) for row in cases for cell in row.cells.values() if not cell.skipped]
    by_verdict: dict[str | None, list[tuple[Row, TableCell]]] = {}
    by_word: dict[str | None, list[tuple[Row, TableCell]]] = {}
    for row, cell in cells:
        verdict = cell.baseline.expected if cell.baseline else None
        by_verdict.setdefault(verdict, []).append((row, cell))
        by_word.setdefault(cell.word, []).append((row, cell))
    # With no cell left, its cases are skipped or run on other agents.
    words = list(by_word) or ["skipped" if any(row.cells for row in cases) else "n/a"]
    verdicts = _distinct(by_verdict)
    baselines = [(cell.agent, cell.baseline) for _, cell in cells if cell.baseline]
    dates: list[datetime.date] = [each.since for _, each in baselines if each.since]
    actions = [action] if action else _distinct(each for row in cases for each in row.actions)
    claim, report = cited(hypothesis)
    return {
        "hypothesis": hypothesis,
        "claim": claim,
        "report": report,
        "verdict": "mixed" if len(verdicts) > 1 else next(iter(verdicts), None),
        "parts": _parts(by_verdict) if len(by_verdict) > 1 else {},
        "summary": baselines[0][1].summary if len(baselines) == 1 else None,
        "word": NOT_YET_KNOWN if NOT_YET_KNOWN in words else words[0],
        "groups": _parts(by_word) if len(by_word) > 1 else {},
        "evidence": _evidence(cells),
        "date": max(dates, default=None),
        "versions": _distinct(
            f"{agent} {each.version}" for agent, each in baselines if each.version
        ),
        "cases": cases,
        "actions": [linked(each, spec) for each in actions],
    }


def _evidence(cells: list[tuple[Row, TableCell]]) -> list[str]:
    """A lone cell's summary, or else that of each experiment and each cell with no verdict yet."""
    if len(cells) == 1:
        return _distinct([cells[0][1].summary])
    recorded = [cell for _, cell in cells if cell.record]
    labels = _parts({str(number): [each] for number, each in enumerate(cells)}).values()
    return [
        f"{label}: {cell.summary}"
        for [label], (_, cell) in zip(labels, cells, strict=True)
        if cell.summary and (cell.arms or cell.interim or len(recorded) == 1)
    ]


def _parts(
    by_verdict: dict[str | None, list[tuple[Row, TableCell]]],
) -> dict[str | None, list[str]]:
    """Who has which verdict: by agent where that tells them apart, else by case, else by both."""
    for label in ("{agent}", "{case}", "{case} on {agent}"):
        parts = {
            verdict: _distinct(label.format(case=row.id, agent=cell.agent) for row, cell in cells)
            for verdict, cells in by_verdict.items()
        }
        names = [name for part in parts.values() for name in part]
        if len(names) == len(set(names)):
            break
    return parts


def linked(action: str, spec: TableSpec) -> list[tuple[str, str | None]]:
    """An action in pieces, each with the URL that it links to, if any."""
    pieces: list[tuple[str, str | None]] = []
    position = 0
    for found in re.finditer(f"{LINK}|{COMMIT}" if spec.commit_url else LINK, action):
        url = found["url"] or quote((spec.commit_url or "").replace("{commit}", found[0]), "/:?=&%")
        pieces += [(action[position : found.start()], None), (found["text"] or found[0], url)]
        position = found.end()
    return [*pieces, (action[position:], None)]


def results(rows: list[Row]) -> dict[str, Any]:
    """`measured`, `total` and `partial` are about baselines. `recorded` takes in interims too."""
    shown = [(row, cell) for row in rows for cell in row.cells.values() if not cell.skipped]
    cells = [cell for _, cell in shown]
    return {
        "lines": [
            {"case": row, "cell": cell, "figures": _figures(cell.record)} for row, cell in shown
        ],
        "tally": _tally(cells),
        **_totals([cell.baseline for cell in cells if cell.baseline]),
        "recorded": _totals([cell.record for cell in cells if cell.record]),
    }


def _tally(cells: list[TableCell]) -> dict[str, Any]:
    """Only a verdict on a pass rate counts as passed or not. The other cells are told apart."""
    rated = [cell.word for cell in cells if cell.counts_passes]
    failed = Counter(word for word in rated if figures.tone(word) != "good")
    others = Counter(cell.word for cell in cells if not cell.counts_passes)
    return {
        "passed": len(rated) - failed.total(),
        "of": len(rated),
        "failed": [f"{number} {word}" for word, number in sorted(failed.items())],
        "others": [
            f"{others[word]} {word}"
            for word in sorted(others, key=lambda it: (it == NOT_RECORDED, it == NOT_YET_KNOWN, it))
        ],
    }


def _totals(records: list[Baseline | Interim]) -> dict[str, Any]:
    """A total that lacks some of its parts is a lower bound, and says so."""
    measured = [_figures(each) for each in records]
    total, partial = {}, set()
    for name in figures.FORMATS:
        known = [value for each in measured if (value := each[name]) is not None]
        total[name] = sum(known) if known else None
        if 0 < len(known) < len(measured):
            partial.add(name)
    return {"measured": len(measured), "total": total, "partial": partial}


def _figures(record: Baseline | Interim | None) -> dict[str, float | None]:
    values = {name: record.figures.get(name) if record else None for name in figures.FORMATS}
    return {name: each if isinstance(each, int | float) else None for name, each in values.items()}
