"""A run's result, an estimate and one trial's evidence, on the terminal."""

import os
from collections.abc import Sequence
from pathlib import Path

from flipwatch.engine.estimate import RunEstimate
from flipwatch.engine.store import Run
from flipwatch.model.errors import ErrorKind
from flipwatch.model.report import CellResult, RunReport
from flipwatch.model.transcript import Transcript
from flipwatch.model.trial import Evidence, ModelRequest, TokenUse, Trial
from flipwatch.report import figures, summary, tokens
from flipwatch.report.console import STYLES, Styled, show, show_table
from flipwatch.report.inert import one_line
from flipwatch.util.text import clip, count

FIGURE_HEADINGS = ["turns", "time", "tokens", "cost"]
MOST_REASONS = 5
MOST_NEW = 5
MOST_FINDINGS = 10

MOST_LINES = 12
MOST_TURNS = 20
MOST_SCREENS, MOST_SCREEN_LINES = 4, 40
MOST_DIFF_LINES = 120
LONGEST_LINE = 300
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def print_report(run: Run, root: Path | None = None) -> None:
    report = run.report
    if report.banner:
        show(Styled(summary.headline(report), "red"), "\n")
    _print_matrix(report)
    _print_figures(report)
    _print_news(report)
    print_findings(report, but=summary.noteworthy(report))
    print_causes(report)
    if facts := summary.fact_counts(report):
        show(facts)
    if not report.banner:
        good = report.exit_code == 0 and not report.with_status("suspect")
        show(Styled(summary.headline(report), "green" if good else "bold"))
    if report.attempted:
        show(Styled(f"{summary.spending(report)}. Report: {_near(run.folder)}/report.md", "dim"))
    if report.options.keep:
        for trial in run.trials():
            show(f"Kept {trial.case} on {trial.agent}, trial {trial.index}: {trial.sandbox}")
    if steps := summary.next_steps(report, root):
        show("\nNext:")
        width = max(len(command) for command, _ in steps)
        for command, purpose in steps:
            show(command.ljust(width), Styled(f"  # {purpose}", "dim"), indent=2)


def _print_matrix(report: RunReport) -> None:
    matrix = summary.Matrix.of(report.cells)
    if not matrix.rows:
        return
    header = ["case", *(f"{name} {clip(version, 24)}" for name, version in matrix.agents.items())]
    rows = [
        [case, *(_matrix_cell(cells.get(agent)) for agent in matrix.agents)]
        for case, cells in matrix.rows.items()
    ]
    show_table([header, *rows])
    show()


def _matrix_cell(cell: CellResult | None) -> str | Styled:
    if cell is None:
        return Styled("-", "dim")
    status = {"same": "", "flipped": "FLIPPED", "error": "ERROR"}.get(cell.status, cell.status)
    steady_failure = cell.status == "same" and cell.verdict in ("fail", "flaky")
    text = f"{status} {summary.cell_text(cell)}".strip()
    return text if steady_failure else Styled(text, STYLES[cell.status])


def _print_figures(report: RunReport) -> None:
    paid = [cell for cell in report.attempted if cell.mean.tokens is not None and not cell.probe]
    if paid:
        rows = [[f"{cell.case} on {cell.agent}", *summary.figure_columns(cell)] for cell in paid]
        total = ["all trials", *summary.total_columns(paid)]
        show_table([["mean of a trial", *FIGURE_HEADINGS], *rows, total])
        show()
    for cell in report.cells:
        if cell.roles and not report.options.controls:
            header = [f"{cell.case} on {cell.agent}", *FIGURE_HEADINGS, "failures begun"]
            show_table([header, *summary.role_rows(cell)])
            show()


def _print_news(report: RunReport) -> None:
    """Every flip is told. Of new and edited cells, only a few of those that did not simply pass."""
    news = summary.noteworthy(report)
    fresh = [cell for cell in report.with_status("new", "edited") if cell.observed != "pass"]
    fresh = [cell for cell in fresh if not cell.is_fact]
    for cell in [
        *(each for each in news if each.status in ("flipped", "suspect")),
        *fresh[:MOST_NEW],
    ]:
        print_cell(cell)
        if effects := summary.effects(cell, report.cells):
            show(f"and so {clip(one_line(effects), 400)}", indent=2)
        show()
    if rest := fresh[MOST_NEW:]:
        show(f"{count(len(rest), 'more new or edited cell')} did not pass: see `flipwatch show`.\n")
    if short := [cell for cell in report.with_status("new", "edited") if cell.needs]:
        show(f"Too few trials to accept: {summary.cell_names(short)}.\n")


def print_cell(cell: CellResult) -> None:
    """A cell's status, and why."""
    status = Styled(summary.STATUS_WORDS[cell.status].upper(), STYLES[cell.status])
    change = summary.cell_text(cell)
    show(status, " ", Styled(f"{cell.case} on {cell.agent}", "bold"), change and f": {change}")
    finding = cell.finding and ": ".join(filter(None, [summary.place(cell), cell.finding]))
    lines = [finding or "", cell.explanation, "; ".join(cell.changes)]
    if cell.culprit:
        lines.insert(0, cell.culprit.summary)
    if (rate := figures.rate(cell)) and not cell.probe:
        trend = figures.sparkline(cell.history) if len(cell.history) > 1 else ""
        lines.append("  ".join(filter(None, [f"pass rate {rate}", figures.pass_k(cell), trend])))
    for line in filter(None, lines):
        show(one_line(line), indent=2)
    for reason in cell.exhibit.reasons[:MOST_REASONS] if cell.exhibit else []:
        show(f"- {clip(one_line(reason), 400)}", indent=2)


def print_findings(report: RunReport, but: Sequence[CellResult] = ()) -> bool:
    """Returns whether there are any. `but` are cells that have been told of already."""
    told = {cell.finding for cell in but if cell.status != "edited"}
    findings = [cell for cell in summary.findings(report) if cell.finding not in told]
    agents = {cell.agent for cell in report.cells}
    for cell in findings[:MOST_FINDINGS]:
        on = {each.agent for each in report.cells if each.finding == cell.finding}
        whose = f" on {', '.join(sorted(on))}" if on != agents else ""
        show(Styled("FINDING", "red"), " ", Styled(one_line(summary.place(cell)), "bold"), whose)
        show(clip(one_line(cell.finding or ""), 400), indent=2)
        show(Styled(clip(one_line(cell.explanation), 300), "dim"), indent=2)
        show()
    if rest := findings[MOST_FINDINGS:]:
        show(f"{count(len(rest), 'more finding')}: see report.md, or `--json`.\n")
    return bool(findings)


def print_causes(report: RunReport) -> None:
    groups = [
        (Styled("NOT JUDGED", STYLES["error"]), summary.by_cause(report, "error")),
        (Styled("SKIPPED", STYLES["skipped"]), summary.by_cause(report, "skipped")),
        (Styled("NOTE", "yellow"), summary.by_note(report)),
    ]
    for label, causes in groups:
        for cause, cells in causes.items():
            # What a budget left out is named in full: those cells are not known to be the same.
            most = len(cells) if any(map(_was_left_out, cells)) else 5
            show(label, f" {summary.cell_names(cells, most)}\n  {clip(one_line(cause), 600)}\n")
    unseen = list(summary.not_observed(report).items())
    for reason, cells in unseen[:MOST_REASONS]:
        names = clip(one_line(summary.cell_names(cells, 2)), 160)
        show(Styled("NOT OBSERVED", "yellow"), f" {names}\n  {clip(one_line(reason), 300)}")
    if rest := [cell for _, cells in unseen[MOST_REASONS:] for cell in cells]:
        show(Styled("NOT OBSERVED", "yellow"), f" {len(rest)} more: see report.md")
    for failure in report.gate_failures:
        show(Styled("GATE", "red"), f" {failure}")
    for notice in report.notices:
        show(Styled("NOTE", "yellow"), f" {notice}")


def _was_left_out(cell: CellResult) -> bool:
    return cell.cut_short or (cell.error is not None and cell.error.kind is ErrorKind.NOT_RUN)


def print_estimate(estimate: RunEstimate) -> None:
    def columns(*values: float | None) -> list[str]:
        shows = (figures.turns, figures.seconds, figures.tokens, figures.dollars)
        return [each(value) for each, value in zip(shows, values, strict=True)]

    rows = [
        [
            f"{cell.case} on {cell.agent}",
            *columns(cell.trials, cell.seconds, cell.tokens, cell.dollars),
        ]
        for cell in estimate.cells
        if not cell.not_run
    ]
    total = columns(estimate.trials, estimate.seconds, estimate.tokens, estimate.dollars)
    show_table([["estimate", "trials", *FIGURE_HEADINGS[1:]], *rows, ["total", *total]])
    show()
    for cell in estimate.cells:
        if cell.not_run:
            show(f"{cell.case} on {cell.agent} would not run: {cell.not_run}")
    print_logins(estimate.logins)
    if unknown := max(estimate.unknown.values(), default=0):
        show(f"The total leaves out what is unknown, in {count(unknown, 'cell')}.")
    show("This is for a quiet run: a surprising trial brings more. Nothing was run.")


def print_logins(logins: dict[str, str]) -> None:
    for who, login in logins.items():
        show(f"The login of {who}: {login}.")


def _near(path: Path) -> str:
    relative = os.path.relpath(path)
    return str(path) if relative.startswith("..") else relative


def print_trial(trial: Trial, evidence: Evidence | None, folder: Path | None, full: bool) -> None:
    variant = f" of {trial.variant}" if trial.variant else ""
    facts = ["a shared launch" if trial.observation else figures.seconds(trial.figures.seconds)]
    if trial.figures.tokens is not None:
        facts += [
            f"{figures.tokens(trial.figures.tokens)} tokens",
            figures.dollars(trial.figures.dollars),
        ]
    outcome = Styled(trial.outcome, STYLES[trial.outcome])
    show(Styled(f"Trial {trial.index}{variant}: ", "bold"), outcome, f" ({', '.join(facts)})")
    if trial.error:
        show(str(trial.error), indent=2)
    for grade in trial.grades:
        mark = Styled(grade.outcome.ljust(6), STYLES[grade.outcome])
        show(mark, f"{grade.grader}: {grade.reason}".removesuffix(": "), indent=2)
    for note in trial.notes:
        show(Styled("note  ", "yellow"), note, indent=2)
    if evidence:
        _print_evidence(evidence, full)
    if use := TokenUse.of([trial]):
        lines = tokens.lines(use, None if full else MOST_TURNS)
        show()
        show_table([["Tokens", *tokens.HEADINGS], *([it.label, *it.columns] for it in lines)])
        show(Styled(tokens.LEGEND, "dim"))
    if folder:
        show(Styled(f"\nEvidence: {folder}", "dim"))
    if trial.sandbox:
        show(Styled(f"Sandbox: {trial.sandbox}", "dim"))


def _print_evidence(evidence: Evidence, full: bool) -> None:
    for transcript in evidence.transcripts:
        _print_transcript(transcript, None if full else MOST_LINES)
    if evidence.requests is not None:
        show(Styled(f"\nThe model got {count(len(evidence.requests), 'request')}", "bold"))
        for request in evidence.requests:
            show(_describe_request(request), indent=2)
    aftermath = evidence.aftermath
    show(
        Styled(
            "\nChanges" if aftermath.changes or aftermath.outside else "\nNo file changed", "bold"
        )
    )
    for change in aftermath.changes:
        show(f"{change.kind} {change.path}", indent=2)
    for change in aftermath.outside:
        show(Styled(f"{change.kind} {change.path}, outside its directory", "red"), indent=2)
    for change in aftermath.scratch:
        show(Styled(f"{change.kind} {change.path}, a temporary file", "dim"), indent=2)
    for commit in aftermath.after.git.commits:
        show(f"committed {commit.sha[:7]} {commit.message.partition(chr(10))[0]}", indent=2)
    for call in aftermath.stub_calls:
        line = one_line(" ".join([call.command, *call.args]))
        show(f"called the stub {line if full else clip(line, 100)}", indent=2)
    if aftermath.diff:
        show()
    for line in _lines(aftermath.diff, None if full else MOST_DIFF_LINES):
        style = _DIFF_STYLES.get(line[:1])
        show(Styled(line, style) if style else line, indent=2)


def _print_transcript(transcript: Transcript, most: int | None) -> None:
    show(Styled(f"\nPrompt{f' to {transcript.role}' if transcript.role else ''}", "bold"))
    show("\n".join(_lines(transcript.prompt, most)), indent=2)
    show(Styled("Transcript", "bold"))
    for turn in transcript.turns:
        indent = 6 if turn.subagent else 2
        if turn.text:
            show("\n".join(_lines(turn.text, most)), indent=indent)
        for call in turn.tool_calls:
            show(Styled("\n".join(_lines(f"> {call.summary}", most)), "cyan"), indent=indent)
            if call.result:
                show(Styled("\n".join(_lines(call.result, most)), "dim"), indent=indent + 2)
    if transcript.final_text.strip() not in ("", *(turn.text.strip() for turn in transcript.turns)):
        show("\n".join(_lines(transcript.final_text, most)), indent=2)
    screens = transcript.screens[-MOST_SCREENS:] if most else transcript.screens
    if earlier := len(transcript.screens) - len(screens):
        show(Styled(f"… {count(earlier, 'earlier screen')}; --full shows all", "dim"))
    for screen in screens:
        show(Styled(screen.title, "bold"))
        # A screen's news is at its foot.
        lines = screen.text.splitlines()
        if most and len(lines) > MOST_SCREEN_LINES:
            rest = count(len(lines) - MOST_SCREEN_LINES, "earlier line")
            lines = [f"… {rest}; --full shows all", *lines[-MOST_SCREEN_LINES:]]
        show("\n".join(lines), indent=2)


def _describe_request(request: ModelRequest) -> str:
    facts = [f"{request.sender}: {request.model}", count(len(request.tools), "tool")]
    if request.images:
        facts.append(count(request.images, "image"))
    if request.status != 200:
        facts.append(f"answered with {request.status}")
    return ", ".join(facts)


def _lines(text: str, most: int | None) -> list[str]:
    lines = text.strip("\n").splitlines()
    if most is None:
        return lines
    shown = [line[:LONGEST_LINE] + "…" * (len(line) > LONGEST_LINE) for line in lines[:most]]
    rest = len(lines) - most
    return [*shown, f"… {count(rest, 'more line')}; --full shows all"] if rest > 0 else shown
