"""report.md, which is also a job's step summary."""

from typing import TYPE_CHECKING

from flipwatch.model.report import RunReport
from flipwatch.report import summary
from flipwatch.report.templates import Templates
from flipwatch.sandbox.atomic import write_atomically

if TYPE_CHECKING:
    from flipwatch.engine.store import Run
    from flipwatch.suite import Suite

# A step summary may hold 1 MiB, and one cell's evidence takes up to 15 kB.
MOST_DETAILED_CELLS = 30
MOST_ROWS = 500


def render_report(report: RunReport, templates: Templates) -> str:
    return templates.render(
        "report.md.j2",
        report=report,
        summary=summary,
        matrix=summary.Matrix.of(report.cells),
        most_details=MOST_DETAILED_CELLS,
        most_rows=MOST_ROWS,
    )


def write_markdown(run: "Run", suite: "Suite") -> None:
    text = render_report(run.report, Templates.of(suite))
    write_atomically(run.folder / "report.md", text.encode())
