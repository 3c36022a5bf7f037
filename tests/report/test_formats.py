import os
import pty
import subprocess
from contextlib import suppress
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from flipwatch.model.report import CellResult, Exhibit, HistoryPoint, RunReport
from flipwatch.model.transcript import Figures, Usage
from flipwatch.model.trial import TokenUse, TurnUse
from flipwatch.report import figures, summary
from flipwatch.report.formats import render_junit, render_report
from flipwatch.report.templates import Templates
from tests.support.greeting import greeting_suite
from tests.support.project import FLIPWATCH

HOSTILE = "::error::x\n##[error]y </details><script>alert(1)</script> ``` \x1b[2J\x00 @octocat"


def cell(case, status, **keys):
    return CellResult(case=case, agent="a", status=status, **keys)


def test_junit_fails_flips_and_keeps_errors_and_skips_apart():
    statuses = ["same", "flipped", "error", "skipped", "new"]
    report = RunReport(cells=[cell(name, name, explanation=HOSTILE) for name in statuses])
    top = ElementTree.fromstring(render_junit(report))
    assert [top.get(key) for key in ("tests", "failures", "errors", "skipped")] == list("5111")
    assert top.find(".//testcase[@name='flipped']/failure") is not None


def test_junit_of_a_run_that_judged_nothing_is_not_green():
    top = ElementTree.fromstring(render_junit(RunReport(cells=[cell("a", "skipped")])))
    assert top.get("errors") == "1"


@pytest.mark.parametrize(("errors", "banner"), [(7, None), (8, "INFRA_FAILURE")])
def test_the_banner_comes_from_four_errors_in_five(errors, banner):
    statuses = ["error"] * errors + ["same"] * (10 - errors) + ["skipped"] * 5
    report = RunReport(cells=[cell(str(n), status) for n, status in enumerate(statuses)])
    assert (report.banner, report.exit_code) == (banner, 4)


def test_markdown_stays_inert_and_within_a_step_summary():
    text = (HOSTILE * 20)[:1000]
    exhibit = Exhibit(reasons=[text] * 9, diff=text * 4, final_text=text, tool_calls=[HOSTILE] * 20)
    tokens = Usage(input=10**6, cache_read=10**6)
    usage = TokenUse(by_class=tokens, by_turn=[TurnUse(trials=1, by_class=tokens)] * 300)
    flips = [cell(f"c{n}", "flipped", trials=1, exhibit=exhibit, usage=usage) for n in range(3000)]
    markdown = render_report(RunReport(cells=flips), Templates())
    assert len(markdown.encode()) < 1024 * 1024
    html = MarkdownIt("commonmark").render(markdown)
    assert "<script>" not in html
    assert html.count("<details>") == html.count("</details>")


def test_an_unknown_cost_is_never_shown_as_free():
    priced = cell("a", "same", trials=1, total=Figures(tokens=10, dollars=2))
    unpriced = cell("b", "same", trials=1, total=Figures(tokens=5))
    assert summary.spending(RunReport(cells=[unpriced])).endswith("5 tokens, cost unknown")
    both = summary.spending(RunReport(cells=[priced, unpriced]))
    assert both.endswith("15 tokens, $2.00 and unknown in 1 cell")


def test_a_sparkline_has_a_bar_for_each_run():
    points = [HistoryPoint(day="2026-01-01", passed=passed, trials=4) for passed in (4, 2, 0)]
    assert figures.sparkline(points) == "█▅▁"


def test_what_an_agent_prints_cannot_command_the_runner(project):
    project.write("said.txt", HOSTILE.encode())
    greeting_suite(
        project, f'tee out.txt < "{project.root}/said.txt"', expected="pass", strict=True
    )
    outputs = [
        project.flipwatch("run", code=3).output,
        project.flipwatch("show", "--full").output,
        project.flipwatch("report", "--json").output,
        project.flipwatch("report", "--markdown").output,
    ]
    project.flipwatch("report", "--junit", "--out", "junit.xml")
    assert ElementTree.parse(project.root / "junit.xml").getroot().get("failures") == "1"
    for output in outputs:
        assert "alert(1)" in output
        assert not any(line.strip().startswith("::") for line in output.splitlines())
        assert "##[" not in output
        assert "\x1b" not in output


def test_a_template_can_be_overridden_and_its_mistakes_are_placed(project):
    greeting_suite(project).shell_agent("true", templates="mine")
    project.write("mine/report.md.j2", "{{ report.cells | length }} cell\n")
    project.run("--trials", 1)
    assert (project.last_run / "report.md").read_text() == "1 cell\n"

    project.write("mine/report.md.j2", "Fine.\n{{ report.__class__.__mro__ }}\n")
    assert "mine/report.md.j2:2: " in project.flipwatch("report", "--markdown", code=2).stderr


def test_a_terminal_gets_a_live_bar_and_colour(project):
    greeting_suite(project)
    ours, theirs = pty.openpty()
    env = {**project.env, "TERM": "xterm"}
    with subprocess.Popen(
        [*FLIPWATCH, "run"], cwd=project.root, env=env, stdout=theirs, stderr=theirs
    ):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert "━" in shown.decode()
    assert b"\x1b[32mNothing flipped" in shown
    assert b"trial 0" not in shown
