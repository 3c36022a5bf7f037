"""A run as a file: report.md, which is also a job's step summary, JUnit XML or HTML."""

from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from flipwatch.engine.store import Run
from flipwatch.model.errors import UsageError
from flipwatch.model.report import CellResult, RunReport
from flipwatch.report import summary, tokens
from flipwatch.report.inert import for_log, one_line
from flipwatch.report.templates import Templates
from flipwatch.suite import load_suite
from flipwatch.util.files import write_atomically

if TYPE_CHECKING:
    from flipwatch.suite import Suite


# A step summary may hold 1 MiB, and one cell's evidence takes up to 15 kB.
MOST_DETAILED_CELLS = 30
MOST_ROWS = 500
MOST_TOKEN_ROWS = 50

_TAGS = {"failures": "failure", "errors": "error", "skipped": "skipped"}

FILE_NAMES = {"html": "report.html", "junit": "junit.xml", "markdown": "report.md"}


def render_report(report: RunReport, templates: Templates) -> str:
    return templates.render(
        "report.md.j2",
        report=report,
        summary=summary,
        matrix=summary.Matrix.of(report.cells),
        most_details=MOST_DETAILED_CELLS,
        most_rows=MOST_ROWS,
        tokens=tokens,
        most_token_rows=MOST_TOKEN_ROWS,
    )


def write_markdown(run: "Run", suite: "Suite") -> None:
    text = render_report(run.report, Templates.of(suite))
    write_atomically(run.folder / "report.md", text.encode())


def render_junit(report: RunReport) -> str:
    top = Element("testsuites", name="flipwatch", time=f"{report.seconds:.3f}")
    for agent in dict.fromkeys(cell.agent for cell in report.cells):
        suite = SubElement(top, "testsuite", name=one_line(agent))
        cells = [cell for cell in report.cells if cell.agent == agent]
        suite.extend(_test_case(cell, report) for cell in cells)
        suite.set("time", f"{sum(cell.total.seconds or 0 for cell in cells):.3f}")
    if report.banner == "NO_FIXTURES" or report.cancelled:  # neither may look like a green run
        case = SubElement(SubElement(top, "testsuite", name="flipwatch"), "testcase", name="run")
        case.set("classname", "flipwatch")
        SubElement(case, "error", message=summary.headline(report))
    if report.unwatched:
        group = SubElement(top, "testsuite", name="baselines")
        for line in map(one_line, report.unwatched):
            case = SubElement(group, "testcase", classname="baselines", name=line)
            SubElement(case, "skipped", message=line)
    for group in (top, *top):
        group.set("tests", str(len(group.findall(".//testcase"))))
        for attribute, tag in _TAGS.items():
            group.set(attribute, str(len(group.findall(f".//{tag}"))))
    indent(top)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(top, encoding="unicode")}\n'


def _test_case(cell: CellResult, report: RunReport) -> Element:
    case = Element("testcase", classname=one_line(cell.agent), name=one_line(cell.case))
    case.set("time", f"{cell.total.seconds or 0:.3f}")
    if cell.path:
        case.set("file", one_line(cell.path))
    message = one_line(": ".join(filter(None, [summary.cell_text(cell), cell.explanation])))
    reasons = cell.exhibit.reasons if cell.exhibit else []
    body = for_log("\n".join([*cell.changes, *reasons, cell.reproduce]))
    gated = report.options.fail_on is not None and cell.observed == report.options.fail_on
    if cell.status == "flipped" or gated:
        kind = "flipped" if cell.status == "flipped" else "gate"
        SubElement(case, "failure", message=message, type=kind).text = body
    elif cell.status == "error":
        kind = cell.error.kind if cell.error else "error"
        SubElement(case, "error", message=message, type=str(kind)).text = body
    elif cell.status == "skipped":
        SubElement(case, "skipped", message=message)
    else:
        SubElement(case, "system-out").text = f"{cell.status}: {message}"
    return case


def export(run: Run, root: Path, formats: list[str], out: Path | None) -> dict[str, Path]:
    """`out` is a file, or a folder for them. With no format, its ending picks one."""
    if out and not formats:
        formats = [name for name, file in FILE_NAMES.items() if Path(file).suffix == out.suffix]
        if not formats:
            raise UsageError("`--out` needs a format: `--html`, `--junit` or `--markdown`")
    written = {}
    for name in formats:
        is_file = out and len(formats) == 1 and out.suffix and not out.is_dir()
        path = out if out and is_file else (out or run.folder) / FILE_NAMES[name]
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, _render(name, run, root).encode())
        written[name] = path
    return written


def _render(name: str, run: Run, root: Path) -> str:
    if name == "junit":
        return render_junit(run.report)
    if name == "markdown":
        return render_report(run.report, _templates(root))
    from flipwatch.report.viewer import render_html

    return render_html(run, _templates(root))


def _templates(root: Path) -> Templates:
    """A run can be read with no suite at hand, as when it is a downloaded artifact."""
    try:
        return Templates.of(load_suite(root))
    except UsageError:
        return Templates()
