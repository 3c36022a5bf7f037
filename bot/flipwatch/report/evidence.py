"""One trial's evidence on the terminal, for `show`."""

from pathlib import Path

from flipwatch.model.evidence import Evidence
from flipwatch.model.script import ModelRequest
from flipwatch.model.transcript import Transcript
from flipwatch.model.trial import Trial
from flipwatch.report import figures
from flipwatch.report.console import STYLES, Styled, show
from flipwatch.report.figures import count
from flipwatch.report.inert import clip, one_line

MOST_LINES = 12
MOST_DIFF_LINES = 120
LONGEST_LINE = 300
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def print_trial(trial: Trial, evidence: Evidence | None, folder: Path | None, full: bool) -> None:
    variant = f" of {trial.variant}" if trial.variant else ""
    facts = [figures.seconds(trial.figures.seconds)]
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
