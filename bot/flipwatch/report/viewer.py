"""A run, or a timeline, as one HTML file that works offline.

The page gets a run as JSON and builds itself from text nodes, so nothing that an agent wrote is
ever parsed as HTML. Its content policy also forbids every request, and any script but its own.
"""

import base64
import hashlib
import json
from collections import defaultdict
from dataclasses import replace
from typing import Any

from markupsafe import Markup

from flipwatch.decide.comparison import COMPARED_FIGURES, Estimate, Experiment
from flipwatch.engine.store import Run
from flipwatch.model.report import CellResult
from flipwatch.model.transcript import Figures, Transcript
from flipwatch.model.trial import Evidence, TokenUse, Trial
from flipwatch.report import figures, summary, tokens
from flipwatch.report.templates import Templates
from flipwatch.util.text import cut

SCRIPTS = ("dom.js", "charts.js", "tokens.js", "trial.js", "cell.js", "app.js")

LONGEST_TEXT = 8_000
TEXT_OF_A_TRIAL = 60_000
LONGEST_DIFF = 30_000
MOST_ITEMS = 300
MOST_MEAN_TURNS = 12


def render_html(run: Run, templates: Templates) -> str:
    report = run.report
    if lost := run.lost_trials():
        notice = str(replace(lost, file="trials.jsonl"))
        report = report.model_copy(update={"notices": [*report.notices, notice]})
    trials = sorted(run.trials(), key=lambda trial: trial.key)
    by_cell: dict[tuple[str, str], list[tuple[int, Trial]]] = defaultdict(list)
    for number, trial in enumerate(trials):
        by_cell[trial.case, trial.agent].append((number, trial))
    data = {
        "id": report.id,
        "agents": list(summary.Matrix.of(report.cells).agents.items()),
        "tokens": {"headings": tokens.HEADINGS, "legend": tokens.LEGEND},
        "cells": [cell_data(cell, by_cell[cell.case, cell.agent]) for cell in report.cells],
    }
    # Each trial is a block of its own, which the page parses only when it is opened.
    blocks = (_embedded(_trial_block(run, each)) for each in trials)
    return render_page(
        templates,
        "viewer/run.html.j2",
        SCRIPTS,
        report=report,
        headline=summary.headline(report),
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


def _trial_block(run: Run, trial: Trial) -> dict[str, Any]:
    """What hundreds of facts share stays in the run's folder, and each has its own grade."""
    if trial.figures.seconds is None:
        return trial_data(trial, None)
    evidence, damage = run.evidence_or_damage(trial, requests=False)
    return trial_data(trial.noting(damage).with_usage_of(evidence), evidence)


def _embedded(value: Any) -> Markup:
    """JSON that cannot end the script element that holds it."""
    return Markup(json.dumps(value, separators=(",", ":")).replace("<", "\\u003c"))


def cell_data(cell: CellResult, trials: list[tuple[int, Trial]]) -> dict[str, Any]:
    """`trials` come with their numbers among all of the run's."""
    exhibit = cell.exhibit.evidence if cell.exhibit else None
    return {
        **cell.model_dump(
            mode="json",
            include={"case", "agent", "status", "hypothesis", "explanation", "changes"}
            | {"history", "reproduce", "version", "culprit", "probe", "verdict"},
        ),
        "notes": [*filter(None, [cell.finding]), *cell.notes],
        "word": summary.STATUS_WORDS[cell.status],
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
    clip = _Allowance()
    data = {
        # As skill-creator names a run in feedback.json: its folder, joined by hyphens.
        "id": (trial.evidence or "-".join(map(str, trial.key))).replace("/", "-"),
        "folder": trial.evidence,
        "error": str(trial.error) if trial.error else None,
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
    return data | {
        "transcripts": [_transcript(each, clip) for each in evidence.transcripts],
        "changes": changes[:MOST_ITEMS],
        "diff": cut(aftermath.diff, LONGEST_DIFF),
    }


def _transcript(transcript: Transcript, clip: "_Allowance") -> dict[str, Any]:
    said = {turn.text.strip() for turn in transcript.turns}
    final = "" if transcript.final_text.strip() in said else clip(transcript.final_text)
    prompt = clip(transcript.prompt)
    turns = [
        {
            "text": clip(turn.text),
            "child": turn.subagent is not None,
            "calls": [
                [cut(call.summary, 200), clip(call.target), clip(call.result or "")]
                for call in turn.tool_calls[:MOST_ITEMS]
            ],
        }
        for turn in transcript.turns[:MOST_ITEMS]
    ]
    # The last screen matters most, so it gets its share of the text first.
    screens = [[s.title, clip(s.text)] for s in transcript.screens[::-1][:MOST_ITEMS]][::-1]
    left_out = max(len(transcript.turns) - MOST_ITEMS, 0)
    return {
        "role": transcript.role,
        "prompt": prompt,
        "turns": turns,
        "final": final,
        "left_out": left_out,
        "screens": screens,
    }


class _Allowance:
    """Cuts texts so that one talkative trial cannot swell the page."""

    def __init__(self) -> None:
        self._left = TEXT_OF_A_TRIAL

    def __call__(self, text: str) -> str:
        text = cut(text, max(min(LONGEST_TEXT, self._left), 100))
        self._left -= len(text)
        return text
