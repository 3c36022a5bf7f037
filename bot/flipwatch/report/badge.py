"""The status badge: how many measured cells have each verdict."""

from collections import Counter

from flipwatch.model.baseline import VERDICTS
from flipwatch.model.tables import TableSpec
from flipwatch.report.tables_rows import select_rows
from flipwatch.report.templates import Templates
from flipwatch.suite import Suite

GOOD = frozenset({"pass", "helps", "ok", "steady"})
GREEN, AMBER, RED, GREY = "#2e7d32", "#9a6700", "#c62828", "#6e7781"


def render_badge(suite: Suite, templates: Templates) -> str:
    rows = select_rows(suite, TableSpec(), "")
    counts = Counter(
        cell.baseline.expected for row in rows for cell in row.cells.values() if cell.baseline
    )
    verdicts = [verdict for kind in VERDICTS.values() for verdict in kind if counts[verdict]]
    message = ", ".join(f"{counts[verdict]} {verdict}" for verdict in verdicts)
    if not counts:
        message, colour = "not measured", GREY
    elif GOOD.issuperset(counts):
        colour = GREEN
    else:
        colour = RED if GOOD.isdisjoint(counts) else AMBER
    return templates.render(
        "tables/badge.svg.j2", label="flipwatch", message=message, colour=colour
    )
