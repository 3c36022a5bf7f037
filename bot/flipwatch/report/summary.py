"""What every form of a report says: the headline, the matrix, and what to do next."""

import shlex
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from flipwatch.model.baseline import KINDS
from flipwatch.model.report import CellResult, RunReport, Status
from flipwatch.model.transcript import Figures
from flipwatch.report import figures
from flipwatch.util.text import count

STATUS_ORDER: tuple[Status, ...] = (
    "flipped",
    "error",
    "suspect",
    "edited",
    "new",
    "same",
    "skipped",
)
STATUS_WORDS: dict[Status, str] = {
    **{status: status for status in STATUS_ORDER},
    "error": "not judged",
}


def headline(report: RunReport) -> str:
    if report.banner == "NO_FIXTURES":
        cause = "every cell was skipped" if report.cells else "no case matched"
        return f"NO_FIXTURES: nothing ran, as {'it was stopped' if report.cancelled else cause}"
    if report.banner == "INFRA_FAILURE":
        errors = len(report.with_status("error"))
        return (
            f"INFRA_FAILURE: {errors} of {count(len(report.attempted), 'cell')} could not be judged"
        )
    tally = Counter(cell.status for cell in report.cells)
    counts = ", ".join(f"{tally[s]} {STATUS_WORDS[s]}" for s in STATUS_ORDER if tally[s])
    if report.cancelled:
        return f"Stopped, so this report is partial: {counts}"
    if report.options.budget and (short := sum(cell.cut_short for cell in report.cells)):
        counts += f"; the budget left {count(short, 'cell')} unfinished"
    if tally["flipped"] or tally["error"]:
        return counts
    if report.gate_failures:
        return f"A gate is not met: {counts}"
    if report.options.controls:
        return f"Every control did as it must: {counts}"
    return f"Nothing flipped: {counts}"


def cell_text(cell: CellResult) -> str:
    """A cell of the matrix, without its status: `pass → fail 0/4`."""
    if cell.status in ("skipped", "error"):
        return ""
    verdict = cell.verdict or cell.observed or "not yet known"
    if cell.status == "flipped" and cell.is_fact and cell.expected in (None, verdict):
        return f"{verdict}, a new finding"
    if cell.status == "flipped" or (cell.is_fact and cell.expected not in (None, verdict)):
        verdict = f"{cell.expected} → {verdict}"
    if KINDS[cell.kind].counts_passes:
        verdict += f" {cell.passed}/{cell.trials}"
    return verdict + unjudged(cell)


def unjudged(cell: CellResult) -> str:
    """What stands beside a count of trials, which leaves these out: `, 1 crashed`."""
    counts = {"crashed": cell.crashes, "not judged": cell.errors - cell.crashes}
    return "".join(f", {number} {word}" for word, number in counts.items() if number)


@dataclass(frozen=True)
class Matrix:
    agents: dict[str, str]
    """Each column, with its version if all its cells ran on the same one."""
    rows: dict[str, dict[str, CellResult]]

    @classmethod
    def of(cls, cells: list[CellResult], *, every_fact: bool = False) -> "Matrix":
        """Of the facts, only those that have changed get a row."""
        versions: dict[str, set[str]] = {}
        rows: dict[str, dict[str, CellResult]] = {}
        for cell in cells:
            versions.setdefault(cell.agent, set()).update(filter(None, [cell.version]))
            if every_fact or not cell.is_fact or is_news(cell, cells):
                rows.setdefault(cell.case, {})[cell.agent] = cell
        return cls({name: min(v) if len(v) == 1 else "" for name, v in versions.items()}, rows)


def noteworthy(report: RunReport) -> list[CellResult]:
    """The cells that need a word of their own, gravest first. Errors are told by their cause."""
    cells = [c for c in report.cells if c.status in ("flipped", "suspect", "edited", "new")]
    cells = [cell for cell in cells if not cell.is_fact or is_news(cell, report.cells)]
    return sorted(cells, key=lambda cell: STATUS_ORDER.index(cell.status))


def is_news(fact: CellResult, cells: list[CellResult]) -> bool:
    """It has changed, and the report of no other fact accounts for that."""
    return fact.status in ("flipped", "suspect", "edited") and not _explained(fact, cells)


def unexplained(cells: list[CellResult]) -> list[CellResult]:
    """One cause is one report, however many cells it moves."""
    return [cell for cell in cells if not _explained(cell, cells)]


def _explained(cell: CellResult, cells: list[CellResult]) -> bool:
    told = (each for each in cells if each.status == cell.status)
    return bool(cell.cause) and any((it.case, it.agent) == (cell.cause, cell.agent) for it in told)


def effects(cell: CellResult, cells: list[CellResult], most: int = 4) -> str:
    """The other changes that this cell accounts for: "`git push -f`: blocked → allowed"."""
    own = [c for c in cells if (c.cause, c.agent, c.status) == (cell.case, cell.agent, cell.status)]
    # A lost protection comes first.
    own.sort(key=lambda each: each.expected != "blocked")
    found = list(dict.fromkeys(f"{c.detail.get('what', c.case)}: {cell_text(c)}" for c in own))
    return "; ".join(found[:most]) + (f"; and {len(found) - most} more" if found[most:] else "")


def findings(report: RunReport) -> list[CellResult]:
    """Each once, however many facts and agents show it, and less those that another explains."""
    found = {(cell.case, cell.agent): cell for cell in report.cells if cell.finding}
    roots = (cell for cell in found.values() if (cell.cause, cell.agent) not in found)
    return list({(cell.finding, cell.path): cell for cell in roots}.values())


def not_observed(report: RunReport) -> dict[str, list[CellResult]]:
    """The facts that could not be had, by reason, the commonest first."""
    groups = by_cause(report, "skipped", facts=True)
    ordered = sorted(groups.items(), key=lambda group: -len(group[1]))
    return {reason.removeprefix("not observed: "): cells for reason, cells in ordered}


def setup_tokens(report: RunReport) -> dict[str, int]:
    """About how many tokens the setup adds to each request, for each agent that was audited."""
    totals: dict[str, int] = {}
    for cell in (each for each in report.cells if each.is_fact and each.trials):
        totals[cell.agent] = totals.get(cell.agent, 0) + cell.detail.get("tokens", 0)
    return totals


def place(cell: CellResult) -> str:
    return ":".join(str(part) for part in (cell.path, cell.line) if part)


def fact_counts(report: RunReport) -> str:
    """`61 facts observed, 2 not observed; 1 finding`, or nothing for a run without facts."""
    facts = [cell for cell in report.cells if cell.is_fact]
    seen = sum(bool(cell.trials) for cell in facts)
    rest = f", {len(facts) - seen} not observed" if seen < len(facts) else ""
    found = count(len(findings(report)), "finding")
    return f"{count(seen, 'fact')} observed{rest}; {found}" if facts else ""


def by_cause(report: RunReport, status: Status, facts: bool = False) -> dict[str, list[CellResult]]:
    """Skipped facts are apart from the other skipped cells."""
    groups: dict[str, list[CellResult]] = {}
    for cell in report.with_status(status):
        if status != "skipped" or cell.is_fact == facts:
            groups.setdefault(cell.explanation, []).append(cell)
    return groups


def by_note(report: RunReport) -> dict[str, list[CellResult]]:
    groups: dict[str, list[CellResult]] = {}
    for cell in report.cells:
        for note in cell.notes:
            groups.setdefault(note, []).append(cell)
    return groups


def cell_names(cells: list[CellResult], most: int = 5) -> str:
    names = [f"{cell.case} on {cell.agent}" for cell in cells[:most]]
    return ", ".join(names) + (f" and {len(cells) - most} more" if len(cells) > most else "")


def spending(report: RunReport) -> str:
    """`14 trials in 9.1 s; 12 turns, 40,200 tokens, $0.21`."""
    trials = sum(cell.trials + cell.errors for cell in report.attempted if not cell.is_fact)
    facts = sum(cell.is_fact for cell in report.attempted)
    work = [count(trials, "trial")] * bool(trials or not facts) + [count(facts, "fact")] * bool(
        facts
    )
    text = f"{' and '.join(work)} in {figures.seconds(report.seconds)}"
    live = [c.total for c in report.attempted if (c.trials or c.total.tokens) and not c.probe]
    judge = [cell.judge for cell in report.cells if cell.judge]
    if not live and any(cell.probe and cell.trials for cell in report.attempted):
        text += ", on the scripted model" + " at no cost" * (not judge)
    return "; ".join([text, *bills(live, judge)])


def bills(live: list[Figures], judge: list[Figures], unit: str = "cell") -> list[str]:
    """The agents', the judge's and their sum, as far as there are any."""
    parts = [_bill(live, unit)] if live else []
    parts += [judge_spending(judge, unit)] if judge else []
    if live and judge and (total := Figures.sum([*live, *judge]).dollars):
        parts.append(f"{figures.dollars(total)} in all")
    return parts


def judge_spending(totals: list[Figures], unit: str = "cell") -> str:
    calls = round(sum(each.turns or 0 for each in totals))
    return f"the judge: {count(calls, 'call')}, {_bill(totals, unit)}"


def _bill(totals: list[Figures], unit: str) -> str:
    tokens = _total(totals, "tokens", "tokens", "{} tokens", unit)
    return f"{tokens}, {_total(totals, 'dollars', 'cost', '{}', unit)}"


def _total(totals: list[Figures], name: str, noun: str, pattern: str, unit: str) -> str:
    known = [value for each in totals if (value := getattr(each, name)) is not None]
    if not known:
        return f"{noun} unknown"
    text = pattern.format(figures.FORMATS[name](sum(known)))
    unknown = len(totals) - len(known)
    return f"{text} and unknown in {count(unknown, unit)}" if unknown else text


def figure_columns(cell: CellResult) -> list[str]:
    """A trial's mean turns, time, tokens and cost, each beside the baseline's."""
    before = cell.baseline.figures if cell.baseline else {}
    columns = []
    for name, show in figures.FORMATS.items():
        text, then = show(getattr(cell.mean, name)), before.get(name)
        columns.append(f"{text} (was {show(then)})" if isinstance(then, int | float) else text)
    return columns


def total_columns(cells: list[CellResult]) -> list[str]:
    total = Figures.sum([cell.total for cell in cells])
    return [show(getattr(total, name)) for name, show in figures.FORMATS.items()]


def role_rows(cell: CellResult) -> list[list[str]]:
    """For each role: its name, the mean and spread of each figure, and the failures it began."""
    rows = []
    for name, role in cell.roles.items():
        columns = [name]
        for key, show in figures.FORMATS.items():
            spread = getattr(role.spread, key)
            columns.append(show(getattr(role.mean, key)) + (f" ± {show(spread)}" if spread else ""))
        rows.append([*columns, str(role.failures)])
    return rows


def awaits_bisection(cell: CellResult) -> bool:
    """A probe that flipped along with its release, which is free to search."""
    old = cell.baseline.version if cell.baseline else None
    moved = bool(old and cell.version and old != cell.version)
    return cell.status == "flipped" and cell.probe and moved and not cell.culprit


def next_steps(report: RunReport, root: Path | None = None) -> list[tuple[str, str]]:
    """Commands to paste, each with what it does."""
    where = ["--suite", str(root)] if root and root != Path.cwd() else []
    steps: list[tuple[list[str], str]] = []
    if report.cancelled:
        steps.append((["run", "--resume"], "run the rest"))
    looks = [c for s in ("flipped", "error", "suspect") for c in report.with_status(s) if c.exhibit]
    looks.sort(key=lambda cell: bool(cell.cause))
    if looks:
        steps.append((["show", looks[0].case, "--agent", looks[0].agent], "see the evidence"))
    if any(map(awaits_bisection, report.cells)):
        steps.append((["bisect", "--flipped"], "name the release, and add it to this report"))
    if proposals := sum(cell.proposed is not None for cell in report.cells):
        steps.append((["accept"], f"record {count(proposals, 'baseline')}"))
    return [(shlex.join(["flipwatch", *words, *where]), purpose) for words, purpose in steps]
