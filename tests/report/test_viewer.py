"""The HTML viewer in a real Chromium."""

import json

import pytest
from playwright.sync_api import expect

from flipwatch.engine.store import Run
from flipwatch.model.errors import TrialError
from flipwatch.model.report import CellResult, RunOptions, RunReport
from flipwatch.model.transcript import Snapshot, Transcript, Usage
from flipwatch.model.trial import Evidence, TokenUse, Trial
from flipwatch.releases.measurement import Measurement
from flipwatch.releases.output import render_timeline
from flipwatch.releases.sweep import Shift, Timeline, TimelineRow
from flipwatch.report.templates import Templates
from flipwatch.report.viewer import render_html, trial_data
from tests.support.browsers import chromium
from tests.support.greeting import GRADERS
from tests.support.project import Project

HOSTILE = "</script><!--<script><img src=x onerror=\"document.title='owned'\"><b id=bold>"
AGENT = """
case "$1" in
  steady) echo hello > out.txt;;
  paired) cp note out.txt;;
  *) cat "$(dirname "$0")/words" | tee out.txt;;
esac
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """A real run with a flip across two versions, a quiet cell and an experiment."""
    project = Project(tmp_path_factory.mktemp("viewer") / "project")
    project.write("agent.sh", AGENT)
    mine = {"command": ["sh", "{root}/agent.sh", "{prompt}"], "version_command": ["cat", "version"]}
    project.config(agents={"mine": mine}, isolation="none")
    project.case("a-steady", prompt="steady", graders=GRADERS)
    project.case("b-flipping", graders=GRADERS)
    project.write("words", "hello")
    project.write("version", "1.0.0")
    project.run()
    project.flipwatch("accept")
    arms = {"control": "bye", "helped": "hello"}
    variants = {name: {"setup": {"files": {"note": text}}} for name, text in arms.items()}
    project.case("c-paired", prompt="paired", graders=GRADERS, variants=variants)
    project.write("words", HOSTILE)
    project.write("version", "2.0.0")
    project.run(code=3)
    project.flipwatch("report", "--html")
    return project.last_run / "report.html"


@pytest.fixture
def visit(browser):
    """Opens a file, and fails the test on a script error or any other request."""
    context = browser.new_context(offline=True)
    context.set_default_timeout(60_000)
    faults = []

    def open_file(path):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda each: each.url.startswith(path.as_uri()) or faults.append(each))
        page.goto(path.as_uri())
        return page

    yield open_file
    context.close()
    assert faults == []


def test_a_bar_for_each_turn_shows_where_the_cache_engaged(visit, tmp_path):
    turns = [Usage(input=100), None, Usage(input=10, cache_read=90)]
    whole = Usage(input=150, cache_read=90)
    trial = Trial(case="a", agent="b", outcome="pass", usage=whole, usage_by_turn=turns)
    cell = CellResult(case="a", agent="b", status="new", usage=TokenUse.of([trial]))
    run = Run.create(tmp_path, RunOptions())
    run.save_report(RunReport(cells=[cell]))
    (tmp_path / "page.html").write_text(render_html(run, Templates()))
    rows = visit(tmp_path / "page.html").locator(".tokens tbody tr")
    expect(rows.locator("td:nth-child(7)")).to_have_text(["0%", "unknown", "90%", "38%"])
    expect(rows.nth(2).locator("rect.cache_read")).to_have_attribute("width", "90")


def test_it_opens_on_the_flip_with_its_history_and_agent_text_stays_text(visit, report):
    page = visit(report)
    expect(page.locator("h2")).to_contain_text("b-flipping on mine flipped: pass → fail")
    expect(page.locator("svg text")).to_contain_text(["1.0.0", "2.0.0"])
    expect(page.locator("svg circle")).to_have_count(2)
    expect(page.locator(".grades")).to_contain_text("file_contains out.txt")
    expect(page.locator(".added").last).to_contain_text(HOSTILE)
    expect(page.locator(".said").last).to_have_text(HOSTILE)
    assert (page.locator("img, #bold").count(), "owned" in page.title()) == (0, False)


def test_the_keyboard_reaches_cells_trials_and_notes_which_export(visit, report):
    page = visit(report)
    for key in ["/", "Tab", "Tab", "ArrowDown", "j"]:
        page.keyboard.press(key)
    expect(page.locator("h2")).to_contain_text("c-paired")
    expect(page.locator(".arms section h3").first).to_have_text("Trials of control")
    expect(page.locator(".arms .grades")).to_have_count(2)
    expect(page.locator("strong.helps")).to_be_visible()
    expect(page.locator("svg .range")).to_have_count(1)

    index = page.locator(".trials a[aria-current]").first.inner_text().split()[-1]
    page.locator("textarea").first.focus()
    page.keyboard.type("Too jokey.")
    page.reload()
    with page.expect_download() as download:
        page.locator("#export").press("Enter")
    assert download.value.suggested_filename == "feedback.json"
    [review] = json.loads(download.value.path().read_text())["reviews"]
    assert review["run_id"] == f"evidence-c-paired-mine-control-{index}"
    assert review["feedback"] == "Too jokey."


def test_it_follows_the_systems_theme_until_told_otherwise(visit, report):
    page = visit(report)
    colours = []
    for scheme in ("light", "dark", None):
        page.emulate_media(color_scheme=scheme) if scheme else page.locator("#theme").click()
        colours.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert colours[0] == colours[2] != colours[1]


def test_a_thousand_trials_put_only_the_open_one_in_the_page(visit, tmp_path):
    run = Run.create(tmp_path, RunOptions())
    names = [f"case-{number:03}" for number in range(100)]
    run.save_report(RunReport(cells=[CellResult(case=n, agent="a", status="same") for n in names]))
    trials = [Trial(case=n, agent="a", index=i, outcome="pass") for n in names for i in range(10)]
    (run.folder / "trials.jsonl").write_text("\n".join(each.model_dump_json() for each in trials))
    (tmp_path / "big.html").write_text(render_html(run, Templates()), encoding="utf-8")

    page = visit(tmp_path / "big.html")
    page.locator("#filter").fill("case-099")
    page.locator("#matrix a:visible").click()
    expect(page.locator("h2")).to_contain_text("case-099")
    expect(page.locator(".trials a")).to_have_count(10)
    expect(page.locator("textarea")).to_have_count(1)


def test_a_terminals_screens_are_shown_as_text(visit, report):
    shown = Snapshot(text=HOSTILE, answer="Esc")
    evidence = Evidence(transcripts=[Transcript(screens=[shown, Snapshot(text="> Done.")])])
    data = trial_data(Trial(case="a", agent="b", index=0, outcome="pass"), evidence)
    page = visit(report)
    draw = "data => document.body.replaceChildren(el('div', {}, transcriptView(data)))"
    page.evaluate(draw, data["transcripts"][0])
    expect(page.locator("summary")).to_have_text(["Dialog, answered with Esc", "Screen"])
    assert page.locator("pre.screen").all_text_contents() == [HOSTILE, "> Done."]


def test_a_timeline_marks_what_was_measured_and_names_each_change(visit, tmp_path):
    points = [
        Measurement(version="1.0.0", verdict="pass"),
        Measurement(version="1.2.0", error=TrialError(kind="crashed", message=HOSTILE)),
        Measurement(version="1.3.0", verdict="fail"),
    ]
    shift = Shift(
        before="pass", after="fail", last_unchanged="1.0.0", changed_by="1.3.0", reason=HOSTILE
    )
    row = TimelineRow(case="hook", points=points, shifts=[shift])
    timeline = Timeline(agent="a", title="A", releases=[f"1.{n}.0" for n in range(4)], rows=[row])
    (tmp_path / "line.html").write_text(render_timeline(timeline, Templates()), encoding="utf-8")

    page = visit(tmp_path / "line.html")
    expect(page.locator("svg .mark")).to_have_class(["mark pass", "mark error", "mark fail"])
    expect(page.locator("td", has_text="after 1.0.0, by 1.3.0")).to_be_visible()
    assert page.locator("img, #bold").count() == 0
