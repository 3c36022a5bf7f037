from concurrent.futures import ThreadPoolExecutor

import pytest

from flipwatch.model.baseline import Baseline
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
    assert accepted["files"] == ["baselines/a.yaml", "README.md"]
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
