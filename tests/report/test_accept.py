import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from flipwatch.model.baseline import Baseline, Interim
from flipwatch.model.errors import UsageError
from flipwatch.model.report import CellResult
from flipwatch.report.accept import accept
from flipwatch.report.tables import stale_problems
from tests.support.suites import CASE, Folder

README = "<!-- flipwatch:matrix -->\n<!-- /flipwatch:matrix -->\n"


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path).write({"cases/a.yaml": CASE, "README.md": README})


def cell(folder, case="a", agent="mine", status="new", kind="rate", verdict="fail", **keys):
    proposed = Baseline(kind=kind, expected=verdict, trials=10, fingerprint=folder.fingerprint())
    return CellResult(case=case, agent=agent, status=status, proposed=proposed, **keys)


def test_every_kind_of_proposal_is_written_once(folder):
    cells = [
        cell(folder, status="flipped"),
        cell(folder, agent="claude", status="edited", kind="ab", verdict="helps"),
        cell(folder, agent="grok:big", status="same", verdict="flaky"),
        cell(folder, case="agent/mine", kind="agent", verdict="worse"),
        cell(folder, case="rubric/review", agent="judge", kind="rubric", verdict="rot"),
    ]
    assert accept(folder.load(), cells).cells == cells
    suite = folder.load()
    for each in cells:
        assert suite.baselines[each.case][each.agent] == each.proposed
        assert each.proposed.expected in folder.read("README.md")
    assert stale_problems(suite) == []
    again = accept(suite, cells)
    assert (again.cells, again.unchanged, again.files) == ([], cells, [])


def test_what_must_not_become_a_baseline(folder):
    folder.write(
        {"cases/b.yaml": CASE + "rules: Added since.", "cases/c.yaml": CASE + "clis: grok"}
    )
    short = cell(folder, needs=9)
    cells = [
        cell(folder, status="error"),
        short,
        cell(folder, case="b"),
        cell(folder, case="c"),
        cell(folder, case="gone"),
        cell(folder, agent="grok:other"),
    ]
    accepted = accept(folder.load(), cells)
    assert (accepted.cells, accepted.short) == ([], [short])
    assert [reason.split(";")[0] for _, reason in accepted.refused] == [
        "the case was edited after this run",
        "the case does not run on `mine` now",
        "the suite has no such case now",
        "`grok:other` is not a column of the suite",
    ]
    assert not (folder.root / "baselines").exists()


def test_accepting_new_cells_does_not_accept_a_flip(folder):
    cells = [cell(folder), cell(folder, agent="claude", status="flipped")]
    accept(folder.load(), cells, only=["new"])
    assert list(folder.load().baselines["a"]) == ["mine"]


def unsettled(folder, trials, run, case="a", **keys):
    interim = Interim(passed=trials, trials=trials, run=run, fingerprint=folder.fingerprint())
    return CellResult(case=case, agent="mine", interim=interim, **{"status": "new"} | keys)


def test_the_trials_so_far_are_kept_until_there_is_a_baseline(folder):
    def files(*cells):
        return [path.name for path in accept(folder.load(), cells).files]

    assert files(unsettled(folder, 3, "2")) == ["interim.json", "README.md"]
    assert "not yet known<br><sub>3/3 so far</sub>" in folder.read("README.md")
    assert (stale_problems(folder.load()), folder.load().baselines) == ([], {})
    # The same counts, an older run, a cell in error, and a case that has gone.
    assert files(unsettled(folder, 3, "3")) == files(unsettled(folder, 1, "1")) == []
    assert files(unsettled(folder, 4, "4", status="error"), unsettled(folder, 4, "4", "b")) == []
    assert files(cell(folder)) == ["a.yaml", "interim.json", "README.md"]
    assert not (folder.root / "baselines/interim.json").exists()


def test_the_trials_of_a_case_that_was_edited_since_are_dropped(folder):
    accept(folder.load(), [unsettled(folder, 3, "1")])
    accept(folder.load({"cases/a.yaml": CASE + "rules: Added since."}), [])
    assert "so far" not in folder.read("README.md")
    assert not (folder.root / "baselines/interim.json").exists()


def test_trials_that_no_table_would_show_are_not_kept(folder):
    assert accept(folder.load({"README.md": "Prose."}), [unsettled(folder, 3, "1")]).files == []


@pytest.mark.parametrize(
    "text", ["<<<<<<< ours", "{}", '{"cases": {"a": {"mine": {"kind": "x"}}}}']
)
def test_damaged_trials_so_far_are_named_and_stop_no_run(folder, text):
    suite = folder.load({"baselines/interim.json": text})
    with pytest.raises(UsageError, match=r"baselines/interim.json.*you may delete it"):
        stale_problems(suite)


def test_no_judged_cell_is_left_without_a_result_in_any_table(project):
    project.shell_agent('[ "$1" = bad ] || touch out.txt')
    cases = {
        "matches": {"expected": "pass"},
        "suspect": {"expected": "pass", "prompt": "bad"},
        "typed": {},
        "short": {},
        "open": {"variants": {"terse": {"prompt": "bad"}, "long": {}}},
    }
    for name, keys in cases.items():
        project.case(name, graders=[{"file_exists": "out.txt"}], **keys)
    project.write("baselines/typed.yaml", "agents: {mine: {expected: pass}}")
    tables = (README.replace("matrix", name) for name in ("matrix", "findings", "results"))
    project.write("README.md", "".join(tables))
    assert project.run("--trials", 1).cells["suspect", "mine"]["status"] == "suspect"
    assert len(project.flipwatch("accept", "--json").json["interim"]) == len(cases)

    readme = project.read("README.md")
    assert not re.search("not (recorded|measured)", readme) and "\n5 not yet known.\n" in readme
    said = ("1/1 so far", "0/1 so far", "long 100%, terse 0%, cost unknown; 1 pair so far")
    assert [readme.count(each) for each in said] == [9, 3, 3]
    assert project.run("--trials", 1, "--case", "short").cell["status"] == "new"
    project.flipwatch("accept")
    assert project.read("README.md").count("2/2 so far") == 3


def test_a_broken_readme_stops_everything(folder):
    suite = folder.load({"README.md": "<!-- flipwatch:matrix -->\nProse.\n"})
    with pytest.raises(UsageError, match="not closed"):
        accept(suite, [cell(folder)])
    assert not (folder.root / "baselines").exists()


def test_accepts_that_race_lose_nothing(folder):
    suite = folder.load()
    cells = [cell(folder, agent=agent) for agent in suite.agents]
    with ThreadPoolExecutor(len(cells)) as pool:
        list(pool.map(lambda each: accept(suite, [each]), cells))
    assert set(folder.load().baselines["a"]) == set(suite.agents)
    assert stale_problems(folder.load()) == []


def test_the_commands_from_a_new_case_to_a_checked_table(project):
    project.shell_agent("echo hello > out.txt")
    project.case("a", hypothesis="It writes.", tags=["smoke"], graders=[{"file_exists": "out.txt"}])
    project.case("b", graders=[{"file_exists": "other.txt"}])
    project.write("README.md", README)
    assert "README.md:1: the table `matrix` is stale" in project.flipwatch("check", code=2).stderr
    assert project.flipwatch("check", "--fix", "--json").json["written"] == ["README.md"]

    project.run("--trials", 1, "--case", "a")
    assert "a on mine needs 9 more trials" in project.flipwatch("accept").stdout
    project.run()
    assert "the run has no case `c`" in project.flipwatch("accept", "--case", "c", code=2).stderr
    accepted = project.flipwatch("accept", "--case", "a", "--agent", "mine", "--json").json
    assert accepted["files"] == ["baselines/a.yaml", "baselines/interim.json", "README.md"]
    assert project.baseline("a")["mine"]["trials"] >= 10

    project.case("b", graders=[{"file_exists": "third.txt"}])
    assert "edited after" in project.flipwatch("accept", "--case", "b", code=2).stdout
    assert "2 cases, 1 agent, 1 baseline" in project.flipwatch("check").stdout
    assert project.flipwatch("list").stdout == "a  live   It writes. [smoke]\nb  live\n"
    [listed] = project.flipwatch("list", "--tag", "smoke", "--json").json["cases"]
    assert listed["baselines"] == {"mine": "pass"}


def test_cases_whose_long_names_start_alike_each_get_their_own_baseline(project):
    project.shell_agent("echo hi")
    for end, text in (("a", "hi"), ("b", "bye")):
        project.case("x" * 200 + end, graders=[{"output_contains": text}])
    project.run()
    project.flipwatch("accept")
    baselines = [project.baseline("x" * 200 + end) for end in "ab"]
    assert [each["mine"]["expected"] for each in baselines] == ["pass", "fail"]
