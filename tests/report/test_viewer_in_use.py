"""The viewer as people use it: in Chromium, or in the Firefox that $FIREFOX names."""

import json
import os
import shlex
from contextlib import ExitStack, suppress

import pytest

from flipwatch.engine.store import Run, evidence_path
from flipwatch.model.report import CellResult, RunOptions, RunReport
from flipwatch.model.transcript import Figures, ToolCall, Transcript, Turn
from flipwatch.model.trial import Evidence, Observation, Trial
from flipwatch.report.templates import Templates
from flipwatch.report.viewer import render_html
from tests.support import toy_cli
from tests.support.browsers import chromium, firefox
from tests.support.greeting import GRADERS
from tests.support.npm_registry import NpmRegistry
from tests.support.project import REPOSITORY, Project, wait_until

DESK, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 667}
SELECTED = "#matrix a[aria-current]"
AGENT = r"""
case "$1" in
  paired) cp note out.txt;;
  loud) printf '\033[32mstep %s of a long build went well, as they do\033[0m\n' $(seq 599)
        printf '\033[31mError: the last line\033(B\033[m\n';;
esac
"""


class Tab:
    """A page, and what a reader can see on it."""

    def __init__(self, page):
        self.page, self.js, self.click = page, page.evaluate, page.click

    def each(self, selector, expression):
        nodes = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.js(f"{nodes}.map((it) => {expression})")

    def texts(self, selector):
        return self.each(selector, "it.innerText.trim()")

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def shows(self, selector, text):
        with suppress(AssertionError):
            wait_until(lambda: text in self.text(selector), seconds=20)
        assert text in self.text(selector)

    def in_view(self, selector):
        """For each match, whether it is what lies at its own middle."""
        return self.each(
            selector,
            "((box) => it.contains(document.elementFromPoint(box.x + box.width / 2, "
            "box.y + box.height / 2)))(it.getClientRects()[0])",
        )

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def open_cell(self, name):
        self.click(f"#matrix a[aria-label^='{name}:']")

    def write_note(self, cell, text):
        self.open_cell(cell)
        self.click("textarea")
        self.page.keyboard.type(text)

    def note_of(self, cell):
        self.open_cell(cell)
        return self.each("textarea", "it.value")[0]

    def exported(self):
        """What the button would save, taken before it becomes a download."""
        self.js("void (URL.createObjectURL = (blob) => (window.saved = blob))")
        self.js("void (HTMLAnchorElement.prototype.click = () => {})")
        self.click("#export")
        reviews = json.loads(self.js("window.saved.text()"))["reviews"]
        return {each["run_id"]: each["feedback"] for each in reviews}


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if program := os.environ.get("FIREFOX"):
        with firefox(program, tmp_path_factory.mktemp("firefox")) as launched:
            yield launched
    else:
        with chromium() as launched:
            context = launched.new_context(offline=True)
            context.set_default_timeout(60_000)
            yield context


@pytest.fixture
def visit(browser):
    with ExitStack() as opened:

        def open_file(path, size=DESK):
            page = browser.new_page()
            opened.callback(page.close)
            opened.callback(page.evaluate, "localStorage.clear()")
            page.set_viewport_size(size)
            page.goto(path.as_uri())
            return Tab(page)

        yield open_file


def page_of(folder, cells, trials=(), evidence=None, overrides=None):
    run = Run.create(folder, RunOptions())
    run.save_report(RunReport(id="night", cells=cells))
    (run.folder / "trials.jsonl").write_text("\n".join(each.model_dump_json() for each in trials))
    for name, transcript in (evidence or {}).items():
        (run.folder / name).mkdir(parents=True)
        stored = Evidence(transcripts=[transcript]).model_dump_json()
        (run.folder / name / "evidence.json").write_text(stored)
    (folder / "page.html").write_text(render_html(run, Templates(overrides)), encoding="utf-8")
    return folder / "page.html"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """62 cases with long details on 8 agents. The flip is the last cell of all."""
    agents = [f"agent-with-a-long-name-{number}" for number in range(8)]
    keys = {"status": "same", "verdict": "pass", "notes": ["A note."] * 80}
    cells = [CellResult(case=f"case-{n:02}", agent=a, **keys) for n in range(62) for a in agents]
    cells[-1].status, cells[-1].expected, cells[-1].verdict = "flipped", "pass", "fail"
    return page_of(tmp_path_factory.mktemp("large"), cells)


@pytest.fixture(scope="module")
def sparse(tmp_path_factory):
    """No cell has a neighbour in its row or column, and two have the same name but for slashes."""
    pairs = [("greet", "fast-claude"), ("greet-fast", "claude"), ("wave", "codex")]
    cells = [CellResult(case=case, agent=agent, status="same") for case, agent in pairs]
    trials = [Trial(case=case, agent=agent, outcome="pass") for case, agent in pairs]
    for trial in trials:
        trial.evidence = evidence_path(trial.key)
    return page_of(tmp_path_factory.mktemp("sparse"), cells, trials)


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """A first run's page and, after `accept`, a second's."""
    project = Project(tmp_path_factory.mktemp("real") / "project")
    project.shell_agent(AGENT)
    arms = {"control": "hello", "worse": "bye"}
    variants = {name: {"setup": {"files": {"note": text}}} for name, text in arms.items()}
    project.case("harm", prompt="paired", graders=GRADERS, variants=variants)
    project.case("loud", prompt="loud", graders=GRADERS, max_trials=3)
    project.case("quiet", prompt="paired", graders=GRADERS, setup={"files": {"note": "hello"}})
    pages = {}
    for status in ("new", "same"):
        project.run()
        project.flipwatch("report", "--html")
        pages[status] = project.last_run / "report.html"
        project.flipwatch("accept")
    return pages


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """The project's own timelines and matrix, as `make page` draws them."""
    project = Project(tmp_path_factory.mktemp("published") / "project")
    stored = sorted(REPOSITORY.glob("docs/**/timeline/*.json"))
    sources = [word for path in stored for word in ("--from", path)]
    page = project.root / "index.html"
    project.flipwatch("sweep", *sources, "--suite", REPOSITORY, "--matrix", "--html", page)
    return page


def test_two_tabs_keep_and_export_each_others_notes(visit, sparse):
    first, second = visit(sparse), visit(sparse)
    first.write_note("wave on codex", "One.")
    second.write_note("greet on fast-claude", "Two.")
    for tab in (first, second):
        wait_until(lambda tab=tab: sorted(tab.exported().values()) == ["One.", "Two."])
    second.write_note("wave on codex", " More.")
    wait_until(lambda: first.each("textarea", "it.value") == ["One. More."])
    first.page.reload()
    assert first.note_of("greet on fast-claude") == "Two."


def test_a_note_belongs_to_one_trial(visit, sparse):
    tab = visit(sparse)
    tab.write_note("greet on fast-claude", "One.")
    assert tab.note_of("greet-fast on claude") == ""
    tab.write_note("greet-fast on claude", "Two.")
    assert tab.exported() == {
        "evidence/greet/fast-claude/0": "One.",
        "evidence/greet-fast/claude/0": "Two.",
    }


def test_the_released_viewers_notes_are_found_or_at_least_exported(visit, sparse):
    told, shared = "evidence-wave-codex-0", "evidence-greet-fast-claude-0"
    former = {name: {"run_id": name, "feedback": "Old."} for name in (told, shared)}
    tab = visit(sparse)
    tab.js(f"localStorage.setItem('flipwatch-notes-night', JSON.stringify({json.dumps(former)}))")
    tab.page.reload()
    assert tab.note_of("greet on fast-claude") == ""
    tab.write_note("wave on codex", " New.")
    assert tab.exported() == {told: "Old. New.", shared: "Old."}


def test_a_suites_own_earlier_trial_js_reads_its_notes_before_it_can_write(visit, tmp_path):
    (tmp_path / "ours/viewer").mkdir(parents=True)
    (tmp_path / "ours/viewer/trial.js").write_text(
        'const RUN = JSON.parse(byId("run").textContent);\n'
        "const notes = { load() { window.loaded = true; } };\n"
    )
    assert visit(page_of(tmp_path, [], overrides=tmp_path / "ours")).js("window.loaded")


@pytest.mark.parametrize("status", ["new", "same"])
def test_colour_and_a_mark_follow_good_and_bad(visit, real, status):
    tab = visit(real[status])
    harm, _, _ = tab.texts("#matrix a")
    assert "hurts" in harm
    assert tab.texts("#matrix .sign") == ["✕", "✕", "✓"]
    colours = tab.each("#matrix a", "getComputedStyle(it).color.match(/\\d+/g).map(Number)")
    assert [red > green for red, green, _ in colours] == [True, True, False]


def test_an_explanation_has_no_backticks_and_one_unit(visit, real):
    tab = visit(real["new"])
    tab.open_cell("harm on mine")
    said = tab.text("#detail")
    assert "worse" in tab.texts("#detail p code")
    assert ("`" in said, "points" in said, "-100" in said) == (False, False, False)
    assert "pass rate -1.00" in said
    assert any(text.startswith("-1.00") for text in tab.texts("#detail td"))


def test_long_coloured_output_is_plain_and_folded_and_keeps_its_end(visit, real):
    tab = visit(real["new"])
    tab.open_cell("loud on mine")
    assert tab.text("pre.said").endswith("as they do\nError: the last line")
    [(height, font)] = tab.each("pre.said", "[it.offsetHeight, getComputedStyle(it).fontFamily]")
    assert (height < 400, "monospace" in font) == (True, True)
    tab.click("pre.said summary")
    lines = [line for line in tab.text("pre.said").split("\n") if "more lines" not in line]
    assert lines[:-1] == [f"step {n} of a long build went well, as they do" for n in range(1, 600)]


def test_the_answer_and_the_last_turns_outlast_long_tool_results(visit, tmp_path):
    answer = "The graded answer. " * 30 + "Its end."
    call = ToolCall(
        name="Bash", target="make", result="a line of a long result\n" * 400 + "Failed."
    )
    turns = [Turn(text=f"Turn {n}.", tool_calls=[call] * (n < 12)) for n in range(400)]
    transcript = Transcript(turns=[*turns, Turn(text=answer)], final_text=answer)
    timed = {"figures": Figures(seconds=1), "evidence": "evidence/a"}
    trial = Trial(case="a", agent="b", outcome="pass", **timed)
    cell = CellResult(case="a", agent="b", status="same")
    page = page_of(tmp_path, [cell], [trial], {"evidence/a": transcript})
    tab = visit(page)
    assert tab.texts(".said")[-2:] == ["Turn 399.", answer]
    assert tab.each("details > pre.quiet", "it.textContent.endsWith('Failed.')") == [True] * 12
    assert page.stat().st_size < 130_000


def test_the_arrows_reach_every_cell(visit, sparse):
    tab = visit(sparse)
    for key, cell in [("Down", "greet-fast"), ("Down", "wave"), ("Up", "greet-fast")]:
        tab.press(f"Arrow{key}")
        tab.shows("h2", f"{cell} on")


def test_another_cell_opens_at_its_heading(visit, large):
    tab = visit(large)
    tab.js("void document.querySelector('#detail p:last-of-type').scrollIntoView()")
    assert tab.in_view("h2") == [False]
    tab.press("ArrowUp")
    tab.shows("h2", "case-60")
    assert tab.in_view("h2") == [True]


def test_the_selected_cell_is_in_view_and_focused_at_first_and_after_back(visit, large):
    tab = visit(large)

    def is_at(case):
        tab.shows("h2", case)
        focused = tab.each(SELECTED, "it === document.activeElement")
        return focused == tab.in_view(SELECTED) == [True]

    assert is_at("case-61")
    tab.js("void (location.hash = '0')")
    assert is_at("case-00")
    tab.press("/", "0")
    tab.page.go_back()
    assert is_at("case-61")


def test_the_names_stay_while_the_matrix_scrolls(visit, large):
    tab = visit(large)
    assert tab.each("#matrix", "it.scrollTop > 0 && it.scrollLeft > 0") == [True]
    assert (
        tab.in_view("#matrix thead th:last-child, #matrix tr:last-child > th[scope=row]")
        == [True] * 2
    )


def test_a_phone_shows_the_tapped_cell_with_nothing_cut_off(visit, real, published):
    tab = visit(real["same"], PHONE)
    assert tab.each("header", "it.offsetHeight < innerHeight / 4") == [True]
    tab.open_cell("harm on mine")
    assert tab.each("h2", "it.getBoundingClientRect().top < 40") == [True]
    for each in (tab, visit(published, PHONE)):
        assert each.each("html", "it.scrollWidth <= innerWidth") == [True]
        assert each.each("header", "it.offsetHeight < innerHeight / 3") == [True]
        heights = each.each("svg text:not(details *)", "it.getBoundingClientRect().height")
        assert min(heights) >= 10


def test_the_filters_answer_and_the_theme_stays(visit, large):
    tab = visit(large)
    tab.click("#news")
    tab.press("/", "z", "z", "z")
    tab.shows("#matrix", "No case matches “zzz” and has news.")

    colour = "getComputedStyle(document.body).backgroundColor"
    before = tab.js(colour)
    tab.click("#theme")
    tab.page.reload()
    assert tab.js(colour) != before


def test_an_audit_opens_on_its_worst_finding_with_its_line_and_evidence(visit, tmp_path):
    def fact(name, outcome, line=None, finding=None):
        seen = {"observed": outcome, "verdict": outcome, "finding": finding, "trials": 1}
        place = {"path": ".claude/settings.json", "line": line}
        return CellResult(case=name, agent="a", status="new", kind="audit", **seen, **place)

    cells = [fact(f"audit/skill/{number}", "whole") for number in range(200)]
    cells += [
        fact("audit/edit", "asked", 3, "The rule `Edit` does nothing."),
        fact("audit/hook", "crashes", 9, "The hook <b>crashes</b>."),
        fact("audit/push", "allowed", 28, "The rule does nothing: `git push -f` is allowed."),
    ]
    cells[-1].detail["source"] = '"deny": ["Bash(git push <f>)"]'
    seen = Observation(outcome="allowed", finding=cells[-1].finding)
    trial = Trial(
        case="audit/push", agent="a", outcome="fail", observation=seen, evidence="evidence/all"
    )
    calls = [ToolCall(name="Bash", target=it, permission="allowed") for it in ("ls", "git push -f")]
    launch = {"evidence/all": Transcript(turns=[Turn(tool_calls=calls)])}
    tab = visit(page_of(tmp_path, cells, [trial], launch))

    tab.shows("h1", "203 facts observed; 3 findings")
    assert [each.split(":")[1] for each in tab.texts("#findings .place")] == ["28", "9", "3"]
    assert tab.texts("#detail .place") == [".claude/settings.json:28"]
    assert tab.texts("#detail .finding pre") == ['"deny": ["Bash(git push <f>)"]']
    assert tab.texts("#detail details") == ["Bash: git push -f\nThe CLI's decision: allowed."]
    assert tab.in_view("#findings a, #detail .place, #detail summary") == [True] * 5
    tab.click("#findings li:nth-child(2) a")
    tab.shows("#detail .finding", "The hook <b>crashes</b>.")
    tab.click("#news")
    assert len(tab.texts("#matrix tbody tr:not([hidden])")) == 3


def test_the_bisection_that_a_run_suggests_reaches_the_page(visit, project, tmp_path):
    with NpmRegistry() as registry:
        toy_cli.publish(registry, "1.0.0", reads=["AGENTS.md", "A.md", "B.md", "C.md"])
        toy_cli.publish(registry, "1.1.0", reads=["B.md", "C.md", "A.md"])
        project.env |= registry.env | {"FLIPWATCH_CACHE": str(tmp_path / "cache")}
        project.config(agents={"toy": {"cli": "claude", "package": "toy", "version": "latest"}})
        files = {f"{name}.md": f"MARKER-{name}\n" for name in ("AGENTS", "A", "B", "C")}
        graders = [{"request_contains": "MARKER-AGENTS"}]
        project.case("reads", setup={"files": files}, script=[{"say": "Hi."}], graders=graders)
        baseline = {"expected": "pass", "version": "1.0.0"}
        project.write("baselines/reads.yaml", {"format": 1, "agents": {"toy": baseline}})
        said = project.flipwatch("run", code=3).stdout
        [line] = [each for each in said.split("\n") if "flipwatch bisect" in each]
        assert "bisect --flipped" in project.flipwatch("bisect", "reads").stderr
        project.flipwatch(*shlex.split(line.strip().split("  ")[0])[1:])
    project.flipwatch("report", "--html")

    tab = visit(project.last_run / "report.html")
    tab.shows("#detail", "1.1.0 is the first changed release")
    assert tab.texts(".removed") == ["-MARKER-AGENTS"]
    assert {"<MARKER-A", ">MARKER-A"} <= set(tab.texts("pre .quiet"))
    assert "version: 1.0.0" in tab.texts("pre")
    assert any(text.startswith("#!") for text in tab.each("details pre", "it.textContent"))


def test_each_mark_of_a_timeline_names_its_own_release_and_changes_are_links(visit, published):
    tab = visit(published)
    hidden = tab.each(
        ".timeline:not(details *) .mark",
        """{
          it.scrollIntoView({block: "center"});
          const box = it.getBoundingClientRect();
          return [-3, 0, 3].some((aside) => it.parentNode !== document.elementFromPoint(
            box.x + box.width / 2 + aside, box.y + box.height / 2).parentNode);
        }""",
    )
    assert (len(hidden) > 100, any(hidden)) == (True, False)
    labels = tab.each(
        ".timeline a",
        "[it.textContent, document.querySelector(it.getAttribute('href')).cells[0].innerText]",
    )
    assert len(labels) > 8
    assert all(release.endswith(label.removeprefix("≤")) for label, release in labels)

    tab.js("void document.querySelector('.timeline a').focus()")
    tab.press("Tab", "Enter")
    tab.shows(".news :target", labels[1][1])


def test_the_published_matrix_fits_and_a_crashs_source_is_folded(visit, published):
    tab = visit(published)
    assert set(tab.each(".wide", "it.scrollWidth - it.clientWidth")) == {0}
    assert all(tab.each(".wide:has(.baselines)", "it.offsetHeight < innerHeight"))
    tab.js("for (const it of document.querySelectorAll('.news td > details')) it.open = true")
    seen = tab.text(".news")
    assert ("UKH is not a function" in seen, "$bunfs" in seen) == (True, False)
