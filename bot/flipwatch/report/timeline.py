"""A sweep's timeline, for the terminal and in Markdown."""

from collections.abc import Sequence

from flipwatch.model.timeline import Measurement, Shift, Timeline, TimelineRow
from flipwatch.report.console import STYLES, Styled, show, show_table
from flipwatch.report.figures import count
from flipwatch.report.inert import clip, one_line
from flipwatch.report.templates import Templates

MARKS = {"pass": "█", "fail": "░", "flaky": "▒", None: "?"}
LEGEND = "█ pass   ░ fail   ▒ flaky   ? not judged   · not tried"
_NOT_TRIED = "·"


def mark(point: Measurement | None) -> str:
    return MARKS[point.verdict] if point else _NOT_TRIED


def place(shift: Shift) -> str:
    return shift.first_changed or f"after {shift.last_unchanged}, by {shift.changed_by}"


def axis(timeline: Timeline) -> list[str]:
    """The sampled versions, written downwards over their columns."""
    height = max(map(len, timeline.sampled), default=0)
    names = [version.rjust(height) for version in timeline.sampled]
    return [" ".join(name[line] for name in names) for line in range(height)]


def chart(timeline: Timeline) -> str:
    """A line for each case, with a mark for each sampled release."""
    rows = drawn(timeline)
    width = max((len(one_line(row.case)) for row in rows), default=0) + 2
    lines = [(" " * width + line).rstrip() for line in axis(timeline)]
    for row in rows:
        marks = (mark(row.point(version)) for version in timeline.sampled)
        lines.append(one_line(row.case).ljust(width) + " ".join(marks))
    return "\n".join([*lines, "", LEGEND])


def drawn(timeline: Timeline) -> list[TimelineRow]:
    return [row for row in timeline.rows if not row.skipped]


def scope(timeline: Timeline) -> str:
    noun = "release" if timeline.package else "commit"
    span = f"{timeline.releases[0]} to {timeline.releases[-1]}" if timeline.releases else "none"
    tried = {point.version for point in timeline.points}
    text = f"{count(len(drawn(timeline)), 'case')} on {len(tried & set(timeline.sampled))} of the "
    text += f"{count(len(timeline.releases), noun)} from {span}"
    if more := len(tried - set(timeline.sampled)):
        text += f", and {more} more to narrow the changes"
    text += f": {count(sum(point.trials for point in timeline.points), 'trial')}"
    days = sorted({str(point.at.date()) for point in timeline.points if point.at})
    if days:
        text += f", run on {days[0]}" if len(days) == 1 else f", run from {days[0]} to {days[-1]}"
    return f"{text}."


def unjudged(timeline: Timeline) -> list[tuple[str, list[str], str]]:
    """Each case that has gaps, with their releases and the first one's cause."""
    gaps = [(row, [p for p in row.points if p.verdict is None]) for row in timeline.rows]
    return [(row.case, [p.version for p in ps], str(ps[0].error)) for row, ps in gaps if ps]


def render_markdown(timelines: Sequence[Timeline], templates: Templates) -> str:
    helpers = {"chart": chart, "scope": scope, "place": place, "unjudged": unjudged}
    return templates.render("releases/timeline.md.j2", timelines=timelines, **helpers)


def print_timeline(timeline: Timeline) -> None:
    show(Styled(timeline.title, "bold"), f": {scope(timeline)}")
    if earlier := sum(point.earlier for point in timeline.points):
        show(f"{earlier} of the trials are earlier measurements; `--fresh` runs all anew.")
    colours = {sign: STYLES.get(verdict or "error", "yellow") for verdict, sign in MARKS.items()}
    show()
    for line in chart(timeline).split("\n"):
        show(*(Styled(sign, colours[sign]) if sign in colours else sign for sign in line))
    show()
    if shifts := timeline.shifts:
        rows = [[place(s), row.case, f"{s.before} -> {s.after}"] for row, s in shifts]
        show_table([["Changed in", "Case", "Verdict"], *rows])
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
