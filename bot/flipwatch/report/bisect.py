"""A bisection's result: for the terminal, and as the culprit in a run's report."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from flipwatch.model.bisection import Bisection, CaseBisection
from flipwatch.model.case import Case
from flipwatch.model.report import Culprit
from flipwatch.report.bisect_reproduction import reproduction
from flipwatch.report.console import STYLES, Styled, show, show_table
from flipwatch.report.diff import excerpt
from flipwatch.report.figures import count
from flipwatch.report.inert import clip, one_line
from flipwatch.report.markdown import write_markdown
from flipwatch.report.templates import Templates
from flipwatch.sandbox.atomic import write_atomically

if TYPE_CHECKING:
    from flipwatch.engine.releases.flipped import BisectedFlip
    from flipwatch.engine.store import Run
    from flipwatch.suite import Suite

# An issue shows no more of a script than this, and part of one would not run.
LONGEST_REPRODUCTION = 16_000
# One line, long enough to mean something, and no regular expression.
_CLUE = re.compile(r"[^\n|\\*]{5,}")
_GRADER_WORDS = {"child", "system", "tools", "shell", "write"}


def print_bisection(result: Bisection) -> None:
    for found in result.cases:
        show(Styled(f"{found.case} on {result.agent}", "bold"))
        if found.measurements:
            show_table([["Version", "Result", ""], *_rows(found)], indent=2)
        show(found.summary, indent=2)
        show()
    if result.releases:
        show(f"{count(result.installs, 'install')} for {count(result.releases, 'version')}.")
    if any(each.earlier for found in result.cases for each in found.measurements):
        show("Some are earlier measurements; `--fresh` runs all anew.")
    if result.stopped:
        show("Run the same command again to go on.")


def _rows(found: CaseBisection) -> Iterator[list[str | Styled]]:
    for each in found.measurements:
        notes = ["first changed"] * (each.version == found.first_changed)
        if each.earlier and each.at:
            whole = each.earlier == each.trials
            notes.append(f"measured earlier, {each.at:%F %R} UTC" if whole else "partly earlier")
        if each.error:
            notes.append(clip(one_line(each.error), 120))
        result = each.outcome if each.verdict else "not judged"
        style = STYLES.get(each.verdict or "error", "yellow")
        yield [each.version, Styled(result, style), "; ".join(notes)]


def save_culprit(run: "Run", suite: "Suite", flip: "BisectedFlip") -> None:
    """Put what was found in report.json and report.md. `lead.cell` is one of the report's own."""
    cell, found = flip.cell, flip.found
    if cell.culprit and cell.culprit.first_changed and not flip.recordings:
        return  # An earlier search learned at least as much.
    if found.last_unchanged:
        cell.culprit = Culprit(
            last_unchanged=found.last_unchanged,
            first_changed=found.first_changed,
            summary=found.summary,
            diff=excerpt(flip.diff, clues(flip.case)) if flip.diff else "",
            pin="" if flip.spec.build else f"version: {found.last_unchanged}",
            reproduction=_save_reproduction(run, suite, flip) if flip.recordings else "",
        )
    elif found.summary not in cell.changes:
        cell.changes.append(found.summary)
    run.save_report(run.report)
    write_markdown(run, suite)


def _save_reproduction(run: "Run", suite: "Suite", flip: "BisectedFlip") -> str:
    script = reproduction(flip, clues(flip.case), Templates.of(suite))
    name = "reproductions/" + re.sub(r"[^\w.+-]", "_", f"{flip.cell.case}-{flip.cell.agent}.sh")
    write_atomically(run.folder / name, script.encode())
    if len(script) > LONGEST_REPRODUCTION:
        return f"# The script is too long to show here. It is {name} in the run's folder."
    return script


def clues(case: Case) -> list[str]:
    """The texts that the case's graders look for."""
    found = (text.strip() for entry in case.graders for text in _texts(entry))
    usable = (text for text in found if _CLUE.fullmatch(text))
    return [text for text in dict.fromkeys(usable) if text not in _GRADER_WORDS]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts([item for key, item in value.items() if key not in ("label", "run")])
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
