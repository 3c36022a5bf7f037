"""A bisection, a diff and a timeline, as people read them."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from string import ascii_lowercase, digits
from urllib.parse import unquote

from flipwatch.model.config import TableSpec
from flipwatch.releases.bisect import Bisection, CaseBisection
from flipwatch.releases.diff import ChangedPart, ReleaseDiff, Sent
from flipwatch.releases.strip import Strip
from flipwatch.releases.sweep import Shift, Sort, Timeline, TimelineRow
from flipwatch.report.console import STYLES, Styled, show, show_table
from flipwatch.report.inert import one_line
from flipwatch.report.table_rows import Row, cited, matrix, select_rows
from flipwatch.report.templates import Templates
from flipwatch.report.viewer import render_page
from flipwatch.suite import Suite
from flipwatch.suite.baselines import read_interims
from flipwatch.util.text import clip, count

EXCERPT_LIMIT = 3500
_LONGEST_LINE = 240
_LINES_AROUND_A_CLUE = 6
_MOST_LINES_A_HUNK = 24
_LINE_STYLES = {"+": "green", "-": "red"}
_MOVED = {"-": "<", "+": ">"}

MARKS = {"pass": "█", "fail": "░", "flaky": "▒", None: "?"}
LEGEND = "█ pass   ░ fail   ▒ flaky   ? not judged   · not tried"
_NOT_TRIED = "·"
_MOST_STEADY_FACTS = 10
_MOST_NAMED = 3
_HAPPENED: dict[Sort, str] = {"break": "Broke", "mend": "Mended", "change": "Changed"}
_STACK_FRAME = re.compile(r"(?<=\s)\S+\.[cm]?js:\d+:\d+")
_HOLDING = {"pass": "holds", "fail": "does not hold"}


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


def print_diff(diff: ReleaseDiff, *, brief: bool = False) -> None:
    old, new = diff.old, diff.new
    if diff.same:
        show(f"{_name(old)} and {_name(new)} send the same.")
        return
    rows = [["", _name(old), _name(new)], ["model", old.model or "", new.model or ""]]
    rows.append(["tools", str(len(old.tools)), str(len(new.tools))])
    for (share, was), (_, now) in zip(old.estimated_tokens, new.estimated_tokens, strict=True):
        change = f" ({now - was:+,})" if now != was else ""
        rows.append([f"tokens: {share}", f"{was:,}", f"{now:,}{change}"])
    show_table(rows)
    show(Styled("Tokens are an estimate for the first request, at four characters each.", "dim"))
    show()
    lists = {
        "added": diff.tools_added,
        "removed": diff.tools_removed,
        "changed": diff.tools_changed,
    }
    for verb, names in lists.items():
        if names:
            show(f"Tools {verb}: {', '.join(names)}")
    if others := [part.name for part in diff.parts if not part.name.startswith("tool")]:
        show(f"Also changed: {', '.join(others)}")
    for part in [] if brief else diff.parts:
        for hunk in part.hunks:
            show()
            show(Styled(f"@@ {part.name} @@", "cyan"))
            for line in hunk.split("\n"):
                show(Styled(line, _LINE_STYLES[line[0]]) if line[0] in _LINE_STYLES else line)


def excerpt(diff: ReleaseDiff, clues: Sequence[str]) -> str:
    """The changes that touch a clue, or else those to the model, the messages and the tool list."""
    hunks = _with_moves(diff)
    chosen = [(part, near) for part, lines in hunks if (near := _near_clues(lines, clues))]
    chosen = chosen or [(part, lines) for part, lines in hunks if _is_telling(part)]
    text, shown = "", 0
    for part, lines in chosen:
        cut = [*lines[:_MOST_LINES_A_HUNK], *[" …"] * (len(lines) > _MOST_LINES_A_HUNK)]
        block = "\n".join([f"@@ {part.name} @@", *(_shortened(line, clues) for line in cut)])
        if len(text) + len(block) < EXCERPT_LIMIT:
            text, shown = f"{text}{block}\n", shown + 1
    if any(line.startswith(("<", ">")) for line in text.split("\n")):
        text += "# < moved from here, > moved to here\n"
    if text and len(hunks) > shown:
        command = f"flipwatch diff {_name(diff.old)} {_name(diff.new)} --case {diff.case}"
        text += f"# {len(hunks) - shown} more: {command}\n"
    return text


def _with_moves(diff: ReleaseDiff) -> list[tuple[ChangedPart, list[str]]]:
    """Each hunk's lines. An excerpt may show one end of a move, which must not read as a loss."""
    hunks = [(part, hunk.split("\n")) for part in diff.parts for hunk in part.hunks]
    told = []
    for part, lines in hunks:
        sender, _, name = part.name.rpartition(": ")
        if name in ("system prompt", "messages"):
            told.append((sender, lines))
    changes = Counter((sender, line) for sender, lines in told for line in lines)
    for sender, lines in told:
        for index, line in enumerate(lines):
            sign, text = line[0], line[1:]
            is_a_move = changes[sender, f"-{text}"] == changes[sender, f"+{text}"]
            if sign in _MOVED and is_a_move and text.strip():
                lines[index] = _MOVED[sign] + text
    return hunks


def _near_clues(lines: list[str], clues: Sequence[str]) -> list[str]:
    """A clue on both sides of a change is only in a line that changed for another reason."""
    gone, come = ("\n".join(it for it in lines if it[0] in signs) for signs in ("-<", "+>"))
    moved = [clue for clue in clues if (clue in gone) != (clue in come)]
    hits = [n for n, line in enumerate(lines) if line[0] != " " and any(c in line for c in moved)]
    reach = _LINES_AROUND_A_CLUE
    return lines[max(hits[0] - reach, 0) : hits[-1] + reach + 1] if hits else []


def _is_telling(part: ChangedPart) -> bool:
    return part.name.rpartition(": ")[2] in ("model", "messages", "tools")


def _shortened(line: str, clues: Sequence[str]) -> str:
    if len(line) <= _LONGEST_LINE:
        return line
    first = min((line.index(clue) for clue in clues if clue in line), default=0)
    start = max(first - _LONGEST_LINE // 2, 1)
    return f"{line[0]}{'…' * (start > 1)}{line[start : start + _LONGEST_LINE]}…"


def _name(sent: Sent) -> str:
    return f"{sent.agent}@{sent.version}"


def letters(row: TimelineRow) -> dict[str, str]:
    """A letter for each outcome of a fact: the first of its own that no other has taken."""
    found: dict[str, str] = {}
    for verdict in (each for each in row.verdicts if each not in MARKS):
        choices = chain(filter(str.isalpha, verdict), ascii_lowercase, digits)
        found[verdict] = next((each for each in choices if each not in found.values()), "*")
    return found


def mark(row: TimelineRow, version: str) -> str:
    if (point := row.point(version)) is None:
        return _NOT_TRIED
    return MARKS.get(point.verdict) or letters(row)[str(point.verdict)]


def key(row: TimelineRow) -> str:
    return ", ".join(f"{letter} {one_line(verdict)}" for verdict, letter in letters(row).items())


@dataclass
class News:
    """A break, a mend or a change. Facts of one family that moved alike share it."""

    sort: Sort
    shift: Shift
    rows: list[TimelineRow]

    @property
    def release(self) -> str:
        return place(self.shift)

    @property
    def happened(self) -> str:
        return _HAPPENED[self.sort]

    @property
    def behaviour(self) -> str:
        text = "; ".join(dict.fromkeys(row.hypothesis or f"`{row.case}`" for row in self.rows))
        is_word = text.partition(" ")[0].isalpha()  # A path keeps its case.
        return text[0].upper() + text[1:] if is_word else text

    @property
    def move(self) -> str:
        shift = self.shift
        before, after = (_HOLDING.get(each, each) for each in (shift.before, shift.after))
        return f"{before} on {shift.last_unchanged} → {after} on {shift.changed_by}"

    @property
    def report(self) -> str | None:
        return report_of(self.rows[0])

    def tells(self, row: TimelineRow, shift: Shift) -> bool:
        return shift.changed_by == self.shift.changed_by and any(it is row for it in self.rows)


def report_of(row: TimelineRow) -> str | None:
    """A stored file may hold anything, and only a plain web address becomes a link."""
    return row.report if row.report and cited(f"See {row.report}")[1] == row.report else None


def gist(reason: str) -> tuple[str, str]:
    """What was seen, and the rest: after a crash's message a CLI prints its minified source."""
    frame = _STACK_FRAME.search(reason)
    return (reason[: frame.start()].strip(), reason[frame.start() :]) if frame else (reason, "")


def news(timeline: Timeline) -> list[News]:
    """Newest first."""
    found: dict[object, News] = {}
    for row, shift in timeline.shifts:
        family = row.case.split("/")[:2] if row.fact else [row.case]
        sort, ends = row.sort_of(shift), (shift.last_unchanged, shift.changed_by)
        alike = (*family, sort, *ends, shift.before, shift.after, row.report)
        found.setdefault(alike, News(sort, shift, [])).rows.append(row)
    return list(found.values())


def tally(timeline: Timeline) -> str:
    sorts = [each.sort for each in news(timeline)]
    nouns: dict[Sort, str] = {"break": "break", "mend": "mend", "change": "other change"}
    return ", ".join(count(sorts.count(sort), noun) for sort, noun in nouns.items())


def place(shift: Shift) -> str:
    return shift.first_changed or f"after {shift.last_unchanged}, by {shift.changed_by}"


def axis(timeline: Timeline) -> list[str]:
    """The sampled versions, written downwards over their columns."""
    height = max(map(len, timeline.sampled), default=0)
    names = [version.rjust(height) for version in timeline.sampled]
    return [" ".join(name[line] for name in names) for line in range(height)]


def chart(timeline: Timeline) -> str:
    """A line for each case, with a mark for each sampled release."""
    left_out = {row.case for row in steady_facts(timeline)}
    rows = [row for row in drawn(timeline) if row.case not in left_out]
    width = max((len(one_line(row.case)) for row in rows), default=0) + 2
    lines = [(" " * width + line).rstrip() for line in axis(timeline)]
    for row in rows:
        marks = " ".join(mark(row, version) for version in timeline.sampled)
        lines.append(f"{one_line(row.case).ljust(width)}{marks}   {key(row)}".rstrip())
    lines += ["", LEGEND]
    if left_out:
        lines.append(f"Not drawn: {len(left_out)} facts that kept their outcome.")
    return "\n".join(lines)


def drawn(timeline: Timeline) -> list[TimelineRow]:
    return [row for row in timeline.rows if not row.skipped]


def steady_facts(timeline: Timeline) -> list[TimelineRow]:
    """Where they are so many that they would bury the rest."""
    rows = [row for row in drawn(timeline) if row.fact and len(row.verdicts) == 1]
    return rows if len(rows) > _MOST_STEADY_FACTS else []


def scope(timeline: Timeline) -> str:
    noun = "release" if timeline.package else "commit"
    span = f"{timeline.releases[0]} to {timeline.releases[-1]}" if timeline.releases else "none"
    tried = {point.version for point in timeline.points}
    facts = sum(row.fact for row in drawn(timeline))
    sizes = {"case": len(drawn(timeline)) - facts, "fact": facts}
    text = " and ".join(count(size, name) for name, size in sizes.items() if size) or "0 cases"
    text += f" on {len(tried & set(timeline.sampled))} of the "
    text += f"{count(len(timeline.releases), noun)} from {span}"
    if more := len(tried - set(timeline.sampled)):
        text += f", and {more} more to narrow the changes"
    text += f": {count(sum(point.trials for point in timeline.points), 'trial')}"
    days = sorted({str(point.at.date()) for point in timeline.points if point.at})
    if days:
        text += f", run on {days[0]}" if len(days) == 1 else f", run from {days[0]} to {days[-1]}"
    return f"{text}."


def unjudged(timeline: Timeline) -> list[tuple[str, list[str], str]]:
    """The cases that have the same gaps, with those releases and the first one's cause."""
    cases: dict[tuple[tuple[str, ...], str], list[str]] = {}
    for row in timeline.rows:
        if gaps := [point for point in row.points if point.verdict is None]:
            versions = tuple(point.version for point in gaps)
            cases.setdefault((versions, str(gaps[0].error)), []).append(row.case)
    return [(_some(names), list(versions), cause) for (versions, cause), names in cases.items()]


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more} more" * (more > 0)


_HELPERS = {
    each.__name__: each
    for each in (
        *(chart, gist, key, letters, news, place),
        *(report_of, scope, steady_facts, tally, unjudged),
    )
}


def render_markdown(timelines: Sequence[Timeline], templates: Templates) -> str:
    return templates.render("releases/timeline.md.j2", timelines=timelines, **_HELPERS)


def print_timeline(timeline: Timeline) -> None:
    show(Styled(timeline.title, "bold"), f": {scope(timeline)}")
    if earlier := sum(point.earlier for point in timeline.points):
        show(f"{earlier} of the trials are earlier measurements; `--fresh` runs all anew.")
    colours = {sign: STYLES.get(verdict or "error", "yellow") for verdict, sign in MARKS.items()}
    show()
    for line in chart(timeline).split("\n"):
        show(*(Styled(sign, colours[sign]) if sign in colours else sign for sign in line))
    show()
    if timeline.shifts:
        for each in news(timeline):
            cases = _some([row.case for row in each.rows])
            show(Styled(f"{each.release}: {each.happened.lower()}", "bold"), f" {cases}")
            for line in filter(None, (each.behaviour, each.move, each.report)):
                show(one_line(line), indent=2)
    elif any(point.verdict for point in timeline.points):
        show("No verdict was seen to change.")
    for case, versions, cause in unjudged(timeline):
        show(Styled("not judged", "magenta"), f" {case} on {', '.join(versions)}")
        show(clip(one_line(cause), 200), indent=2)
    for row in timeline.rows:
        if row.skipped:
            show(Styled("skipped", "dim"), f" {row.case}: {row.skipped}")
    if timeline.stopped:
        show(f"The sweep stopped because {timeline.stopped}. Run it again to go on.")


def render_timeline(
    timelines: Timeline | Sequence[Timeline], templates: Templates, suite: Suite | None = None
) -> str:
    """With a suite, the matrix of its baselines follows."""
    timelines = [timelines] if isinstance(timelines, Timeline) else timelines
    return render_page(
        templates,
        "viewer/timeline.html.j2",
        ("dom.js",),
        timelines=timelines,
        Strip=Strip,
        matrices=_matrices(suite) if suite else {},
        # For a suite's own template that was written for one timeline.
        timeline=timelines[0],
        position={version: index for index, version in enumerate(timelines[0].releases)},
        **_HELPERS,
    )


def _matrices(suite: Suite) -> dict[str, dict[str, object]]:
    """One for each folder of cases, of those that have been measured."""
    folders: dict[str, list[Row]] = {}
    for row in select_rows(suite, TableSpec(), "", read_interims(suite.root)):
        if row.link and any(cell.baseline for cell in row.cells.values()):
            folders.setdefault(posixpath.dirname(unquote(row.link)), []).append(row)
    return {folder: matrix(suite, rows) for folder, rows in sorted(folders.items())}
