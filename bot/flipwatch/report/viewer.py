"""A run, or a timeline, as one HTML file that works offline.

The page gets a run as JSON and builds itself from text nodes, so nothing that an agent wrote is
ever parsed as HTML. Its content policy also forbids every request, and any script but its own.
"""

import base64
import hashlib
import json
from collections import defaultdict
from typing import Any

from markupsafe import Markup

from flipwatch.engine.store import Run
from flipwatch.model.timeline import Timeline
from flipwatch.model.trial import Trial
from flipwatch.report import summary
from flipwatch.report.templates import Templates
from flipwatch.report.viewer_data import cell_data, trial_data

SCRIPTS = ("dom.js", "charts.js", "trial.js", "cell.js", "app.js")


def render_html(run: Run, templates: Templates) -> str:
    report = run.report
    trials = sorted(run.trials(), key=lambda trial: trial.key)
    by_cell: dict[tuple[str, str], list[tuple[int, Trial]]] = defaultdict(list)
    for number, trial in enumerate(trials):
        by_cell[trial.case, trial.agent].append((number, trial))
    data = {
        "id": report.id,
        "agents": list(summary.Matrix.of(report.cells).agents.items()),
        "cells": [cell_data(cell, by_cell[cell.case, cell.agent]) for cell in report.cells],
    }
    # Each trial is a block of its own, which the page parses only when it is opened.
    blocks = (_embedded(trial_data(each, run.evidence(each, requests=False))) for each in trials)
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


def render_timeline(timeline: Timeline, templates: Templates) -> str:
    position = {version: index for index, version in enumerate(timeline.releases)}
    return render_page(
        templates, "viewer/timeline.html.j2", ("dom.js",), timeline=timeline, position=position
    )


def render_page(templates: Templates, name: str, scripts: tuple[str, ...], **values: object) -> str:
    script = "\n".join(templates.source(f"viewer/{each}") for each in scripts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    style = templates.source("viewer/style.css")
    return templates.render(
        name, script=Markup(script), digest=digest, style=Markup(style), **values
    )


def _embedded(value: Any) -> Markup:
    """JSON that cannot end the script element that holds it."""
    return Markup(json.dumps(value, separators=(",", ":")).replace("<", "\\u003c"))
