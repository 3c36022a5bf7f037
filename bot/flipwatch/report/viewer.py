"""A run, or a timeline, as one HTML file that works offline.

The page gets a run as JSON and builds itself from text nodes, so nothing that an agent wrote is
ever parsed as HTML. Its content policy also forbids every request, and any script but its own.
"""

import base64
import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from markupsafe import Markup

from flipwatch.agents.shell_tools import NOT_RUN
from flipwatch.decide.comparison import COMPARED_FIGURES, Estimate, Experiment
from flipwatch.engine.store import Run, evidence_path
from flipwatch.model.report import CellResult, RunReport
from flipwatch.model.transcript import Figures, ToolCall, Transcript, Turn
from flipwatch.model.trial import Evidence, TokenUse, Trial
from flipwatch.report import figures, summary, tokens
from flipwatch.report.inert import plain
from flipwatch.report.templates import Templates
from flipwatch.util.text import cut, cut_middle, with_newlines

SCRIPTS = (
    *("dom.js", "text.js", "notes.js", "charts.js", "tokens.js"),
    *("trial.js", "cell.js", "matrix.js", "app.js"),
)

LONGEST_TEXT = 8_000
SHORTEST_CUT = 100
TEXT_OF_A_TRIAL = 60_000
LONGEST_DIFF = 30_000
MOST_ITEMS = 300
MOST_MEAN_TURNS = 12
MOST_CALLS_OF_A_FINDING = 6

Clip = Callable[[str], str]


def render_html(run: Run, templates: Templates) -> str:
    report = run.report
    if lost := run.lost_trials():
        notice = str(replace(lost, file="trials.jsonl"))
        report = report.model_copy(update={"notices": [*report.notices, notice]})
    trials = sorted(run.trials(), key=lambda trial: trial.key)
    by_cell: dict[tuple[str, str], list[tuple[int, Trial]]] = defaultdict(list)
    for number, trial in enumerate(trials):
        by_cell[trial.case, trial.agent].append((number, trial))
    positions = {id(cell): position for position, cell in enumerate(report.cells)}
    data = {
        "id": report.id,
        "agents": list(summary.Matrix.of(report.cells).agents.items()),
        "tokens": {"headings": tokens.HEADINGS, "legend": tokens.LEGEND},
        "cells": [
            cell_data(cell, by_cell[cell.case, cell.agent]) | _standing(cell, report)
            for cell in report.cells
        ],
        "findings": [positions[id(cell)] for cell in _worst_first(report)],
        "note_ids": _note_ids(trials),
    }
    # Each trial is a block of its own, which the page parses only when it is opened.
    blocks = map(_embedded, _trial_blocks(run, trials))
    return render_page(
        templates,
        "viewer/run.html.j2",
        SCRIPTS,
        report=report,
        headline=_headline(report),
        spending=summary.spending(report),
        data=_embedded(data),
        trials=blocks,
    )


def render_page(templates: Templates, name: str, scripts: tuple[str, ...], **values: object) -> str:
    script = "\n".join(templates.source(f"viewer/{each}") for each in scripts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    style = templates.source("viewer/style.css")
    return templates.render(
        name, script=Markup(script), digest=digest, style=Markup(style), **values
    )


def _headline(report: RunReport) -> str:
    """An audit with no baseline has nothing that could flip, so its counts say it all."""
    headline, facts = summary.headline(report), summary.fact_counts(report)
    is_first = all(cell.is_fact and cell.status in ("new", "skipped") for cell in report.cells)
    if is_first and not (report.banner or report.cancelled or report.gate_failures):
        return facts
    return f"{headline}. {facts}" if facts else headline


def _worst_first(report: RunReport) -> list[CellResult]:
    """What is new, then what lets an action through, what is broken, and what explains the most."""
    explained = Counter((cell.cause, cell.agent) for cell in report.cells)
    return sorted(
        summary.findings(report),
        key=lambda cell: (
            cell.status != "flipped",
            cell.observed != "allowed",
            figures.tone(cell.observed or "") != "bad",
            -explained[cell.case, cell.agent],
        ),
    )


def _note_ids(trials: list[Trial]) -> list[str]:
    """Hyphens can make two folders' names alike, and facts share a folder. Those keep slashes."""
    ids = [_folder_id(trial) for trial in trials]
    uses = Counter(ids)
    return [
        name if uses[name] == 1 else evidence_path(trial.key)
        for name, trial in zip(ids, trials, strict=True)
    ]


def _folder_id(trial: Trial) -> str:
    """As skill-creator names a run in feedback.json: its folder, joined by hyphens."""
    return (trial.evidence or "-".join(map(str, trial.key))).replace("/", "-")


def _trial_blocks(run: Run, trials: list[Trial]) -> Iterator[dict[str, Any]]:
    """What hundreds of facts share stays in the run's folder, but for a finding's own calls."""
    launches = {trial.evidence: trial for trial in trials}

    @lru_cache(maxsize=8)
    def calls_in(folder: str | None) -> list[ToolCall]:
        evidence, _ = run.evidence_or_damage(launches[folder], requests=False)
        turns = (turn for each in (evidence.transcripts if evidence else []) for turn in each.turns)
        return [call for turn in turns for call in turn.tool_calls]

    for trial in trials:
        if trial.figures.seconds is not None:
            evidence, damage = run.evidence_or_damage(trial, requests=False)
            yield trial_data(trial.noting(damage).with_usage_of(evidence), evidence)
        elif trial.observation and (finding := trial.observation.finding):
            named = [call for call in calls_in(trial.evidence) if f"`{call.target}`" in finding]
            calls = list(map(_call_of_a_finding, named[:MOST_CALLS_OF_A_FINDING]))
            yield trial_data(trial, None) | {"calls": calls}
        else:
            yield trial_data(trial, None)


def _embedded(value: Any) -> Markup:
    """JSON that cannot end the script element that holds it."""
    return Markup(json.dumps(value, separators=(",", ":")).replace("<", "\\u003c"))


def cell_data(cell: CellResult, trials: list[tuple[int, Trial]]) -> dict[str, Any]:
    """`trials` come with their numbers among all of the run's."""
    exhibit = cell.exhibit.evidence if cell.exhibit else None
    return {
        **cell.model_dump(
            mode="json",
            include={"case", "agent", "status", "hypothesis", "finding", "changes", "notes"}
            | {"history", "reproduce", "version", "culprit", "probe", "verdict"},
        ),
        "explanation": plain(cell.explanation),
        "fact": cell.is_fact,
        "place": summary.place(cell),
        "source": plain(cell.detail.get("source", "")) if cell.is_fact else "",
        "awaits_bisection": summary.awaits_bisection(cell),
        "text": summary.cell_text(cell),
        "rate": ""
        if cell.probe
        else ", ".join(filter(None, [figures.rate(cell), figures.pass_k(cell)])),
        "figures": summary.figure_columns(cell) if cell.trials and not cell.is_fact else None,
        "roles": summary.role_rows(cell),
        "experiment": _experiment(cell),
        "tokens": [
            [arm, _token_lines(use, MOST_MEAN_TURNS)] for arm, use in tokens.uses_of(cell).items()
        ],
        "trials": [
            {
                "number": number,
                "variant": trial.variant,
                "index": trial.index,
                "outcome": trial.outcome,
                "exhibit": exhibit is not None and trial.evidence == exhibit,
            }
            for number, trial in trials
        ],
    }


def _standing(cell: CellResult, report: RunReport) -> dict[str, Any]:
    """How a cell stands out. Every fact of a first audit is new, which is no news."""
    word, is_news = summary.STATUS_WORDS[cell.status], cell.status not in ("same", "skipped")
    if cell.is_fact and cell.status == "new":
        word, is_news = "finding" if cell.finding else "", False
    elif cell.is_fact and cell.status == "skipped":
        word = "not observed"
    is_news = is_news or bool(cell.finding)
    effects = summary.effects(cell, report.cells) if is_news and cell.is_fact else ""
    return {"word": word, "news": is_news, "tone": _tone(cell), "effects": effects}


def _tone(cell: CellResult) -> str:
    """Good and bad are said of what the cell does now, whether or not that is new."""
    if cell.status in ("error", "skipped"):
        return cell.status
    tone = figures.tone(cell.verdict or cell.observed or "")
    if cell.finding or (cell.is_regression and tone != "good"):
        return "bad"
    if cell.status == "suspect" or cell.is_regression:
        return "mixed"
    # A file that was never meant to be sent is `missing` too.
    return "neutral" if cell.is_fact and tone != "good" else tone


def _experiment(cell: CellResult) -> dict[str, Any] | None:
    if not cell.detail.keys() >= Experiment.model_fields.keys():
        return None
    experiment = Experiment.model_validate(cell.detail)
    return {
        "control": experiment.control,
        "margin": experiment.margin,
        "arms": [
            [arm.name, f"{arm.passed}/{arm.trials}", *_words(arm.mean)] for arm in experiment.arms
        ],
        "comparisons": [
            {
                **each.model_dump(include={"treatment", "verdict", "pairs", "pass_rate"}),
                "figures": [_difference(name, getattr(each, name)) for name in COMPARED_FIGURES],
            }
            for each in experiment.comparisons
        ],
    }


def _difference(name: str, estimate: Estimate | None) -> str:
    def signed(value: float) -> str:
        return f"{'-' if value < 0 else '+'}{figures.FORMATS[name](abs(value))}"

    if estimate is None:
        return figures.UNKNOWN
    interval = f" ({' to '.join(map(signed, estimate.interval))})" if estimate.interval else ""
    return signed(estimate.difference) + interval


def _token_lines(use: TokenUse | None, most: int) -> list[dict[str, Any]]:
    return [
        {"label": it.label, "columns": it.columns, "counts": it.usage and it.usage.model_dump()}
        for it in (tokens.lines(use, most) if use else [])
    ]


def _words(values: Figures) -> list[str]:
    return [show(getattr(values, name)) for name, show in figures.FORMATS.items()]


def trial_data(trial: Trial, evidence: Evidence | None) -> dict[str, Any]:
    transcripts = evidence.transcripts if evidence else []
    texts = [each.reason for each in trial.grades]
    texts += [text for each in transcripts for text in _texts_of(each)]
    clip = _clipper(texts, LONGEST_TEXT)
    data = {
        "id": _folder_id(trial),  # For a suite's own trial.js, written before `note_ids`.
        "folder": trial.evidence,
        "error": plain(trial.error) if trial.error else None,
        "figures": _words(trial.figures),
        "tokens": _token_lines(TokenUse.of([trial]), MOST_ITEMS),
        "notes": trial.notes,
        "grades": [[each.outcome, each.grader, clip(each.reason)] for each in trial.grades],
    }
    if evidence is None:
        return data
    aftermath = evidence.aftermath
    changes = [f"{each.kind} {each.path}, outside its directory" for each in aftermath.outside]
    changes += [f"{each.kind} {each.path}" for each in aftermath.changes]
    # The answers are what is graded, so they do not share their room with the tools' results.
    clip_answer = _clipper([each.final_text for each in transcripts], TEXT_OF_A_TRIAL)
    return data | {
        "transcripts": [_transcript(each, clip, clip_answer) for each in transcripts],
        "changes": changes[:MOST_ITEMS],
        "diff": cut(aftermath.diff, LONGEST_DIFF),
    }


def _transcript(transcript: Transcript, clip: Clip, clip_answer: Clip) -> dict[str, Any]:
    turns = [
        {
            "text": clip(turn.text),
            "child": turn.subagent is not None,
            "calls": [_call(call, clip) for call in turn.tool_calls[:MOST_ITEMS]],
        }
        for turn in _shown_turns(transcript)
    ]
    return {
        "role": transcript.role,
        "prompt": clip(transcript.prompt),
        "turns": turns,
        "final": clip_answer(transcript.final_text),
        "left_out": len(transcript.turns) - len(turns),
        "screens": [[each.title, clip(each.text)] for each in transcript.screens[-MOST_ITEMS:]],
    }


def _call(call: ToolCall, clip: Clip) -> list[str]:
    return [cut(plain(call.summary), 200), clip(call.target), clip(call.result or "")]


def _call_of_a_finding(call: ToolCall) -> list[str]:
    """With what the CLI decided, which the result of a dry shell does not show."""
    why = f", because of a {call.held_by}" if call.held_by else ""
    decided = f"The CLI's decision: {call.permission}{why}.\n" if call.permission else ""
    result = (call.result or "").replace(NOT_RUN, "(flipwatch kept the command from running)")
    return _call(call.model_copy(update={"result": decided + result}), _clipper([], LONGEST_TEXT))


def _shown_turns(transcript: Transcript) -> list[Turn]:
    """The first and the last of too many. The answer is shown by itself, and not again here."""
    turns, half = list(transcript.turns), MOST_ITEMS // 2
    if len(turns) > MOST_ITEMS:
        turns = turns[:half] + turns[-half:]
    if turns and turns[-1].text.strip() == transcript.final_text.strip():
        turns[-1] = turns[-1].model_copy(update={"text": ""})
    return turns


def _texts_of(transcript: Transcript) -> Iterator[str]:
    yield transcript.prompt
    for turn in _shown_turns(transcript):
        yield turn.text
        for call in turn.tool_calls[:MOST_ITEMS]:
            yield from (call.target, call.result or "")
    yield from (each.text for each in transcript.screens[-MOST_ITEMS:])


def _clipper(texts: list[str], longest: int) -> Clip:
    """Cuts the longest texts alike, so that one talkative trial cannot swell the page."""
    left = TEXT_OF_A_TRIAL
    for index, size in enumerate(sorted(min(len(text), longest) for text in texts)):
        if size > (share := left // (len(texts) - index)):
            longest = max(share, SHORTEST_CUT)
            break
        left -= size
    return lambda text: cut_middle(plain(with_newlines(text)), longest)
