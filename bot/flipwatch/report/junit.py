"""A run as JUnit XML: a test case for each cell, which fails when the cell flipped."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from flipwatch.model.report import CellResult, RunReport
from flipwatch.report import summary
from flipwatch.report.inert import for_log, one_line

_TAGS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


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
