"""No rename, edit or lost file takes a broken cell out of the watch without a word."""

import re
import shutil

import pytest

from flipwatch.suite import fingerprint, load_suite
from tests.support.greeting import BAD, GOOD, GRADERS, greeting_suite, with_baselines
from tests.support.machine import held_to_permissions
from tests.support.project import Project

AGENT = {"command": ["sh", "{root}/agent.sh", "{prompt}"]}


@pytest.fixture(scope="module")
def accepted(tmp_path_factory):
    return with_baselines(Project(tmp_path_factory.mktemp("accepted") / "project"))


@pytest.fixture
def broken(accepted, project):
    shutil.copytree(accepted.root, project.root, dirs_exist_ok=True)
    project.shell_agent(BAD)
    return project


def move(project, old, new):
    (project.root / new).parent.mkdir(exist_ok=True)
    (project.root / old).rename(project.root / new)


def told_everywhere(project, words):
    printed = project.flipwatch("run").stdout
    project.flipwatch("report", "--html", "--junit")
    files = [project.last_run / name for name in ("report.md", "report.html", "junit.xml")]
    for text in (printed, *(each.read_text() for each in files)):
        assert words in re.sub(r"</?code>|[`\\]", "", text)


@pytest.mark.parametrize(("case", "agent"), [("hi", "mine"), ("greet", "ours"), ("hi", "ours")])
def test_a_renamed_cell_keeps_its_baseline_and_accept_moves_it(broken, case, agent):
    text = f"# Ours.\n{broken.read('baselines/greet.yaml')}    action: Look  # soon\n"
    broken.write("baselines/greet.yaml", text)
    broken.run(code=3)
    move(broken, "cases/greet.yaml", f"cases/{case}.yaml")
    broken.config(agents={agent: AGENT}, isolation="none")

    result = broken.run("--flipped", code=3)
    assert (result.cell["standing"], result.json["unwatched"]) == (True, [])
    assert any("keeps its baselines" in notice for notice in result.json["notices"])

    broken.write("agent.sh", GOOD)
    assert broken.run().cell["status"] == "same"
    assert f"to {case} on {agent}" in broken.flipwatch("accept").stdout
    assert [path.name for path in (broken.root / "baselines").iterdir()] == [f"{case}.yaml"]
    assert broken.read(f"baselines/{case}.yaml") == text.replace("  mine:", f"  {agent}:")
    assert broken.flipwatch("check").stderr == ""


def test_accepting_a_renamed_flip_moves_it_too(broken):
    move(broken, "cases/greet.yaml", "cases/hi.yaml")
    broken.run(code=3)
    assert "Removed baselines/greet.yaml" in broken.flipwatch("accept").stdout
    assert broken.baseline("hi")["mine"]["expected"] == "fail"


def test_a_case_that_is_renamed_and_edited_leaves_a_named_orphan(broken):
    (broken.root / "cases/greet.yaml").unlink()
    broken.case("hi", prompt="Greet.", graders=GRADERS)
    told_everywhere(broken, "greet on mine is not watched, as no case has the id greet")


def test_another_agent_does_not_inherit_a_baseline(broken):
    broken.config(agents={"ours": {"command": ["true"]}}, isolation="none")
    told_everywhere(broken, "greet on mine is not watched, as no agent is named mine")


def test_an_edited_case_that_got_worse_is_named(broken):
    broken.case("greet", prompt="Greet.", graders=GRADERS)
    told_everywhere(broken, "greet on mine was edited, and got worse: pass → fail")
    broken.write("agent.sh", GOOD)
    assert broken.run().json["unwatched"] == []


def test_a_deleted_baseline_is_named(broken):
    broken.run(code=3)
    shutil.rmtree(broken.root / "baselines")
    told_everywhere(broken, "nothing is expected of greet on mine any more")


@pytest.mark.parametrize("text", ["", "format: 1\n", "# Ours.\n", "format: 1\nagents:\n"])
def test_a_baseline_without_agents_is_refused(broken, text):
    broken.write("baselines/greet.yaml", text)
    assert broken.run(code=2).stderr.startswith("baselines/greet.yaml:")


@pytest.mark.parametrize("name", ["baselines", "cases", "cases/sub", "baselines/skill"])
def test_a_folder_that_cannot_be_read_is_refused(broken, name):
    folder = broken.root / name
    folder.mkdir(exist_ok=True)
    folder.chmod(0)
    refusal = held_to_permissions(broken, "run", code=2).stderr
    assert f"{name}: cannot be read: Permission denied" in refusal
    folder.chmod(0o755)
    shutil.rmtree(folder)
    folder.symlink_to("nowhere")
    assert f"{name}: is a link that leads nowhere" in broken.run(code=2).stderr


def test_a_linked_folder_of_cases_is_refused_and_one_of_fixtures_is_not(broken):
    broken.write("common/more.yaml", broken.read("cases/greet.yaml"))
    (broken.root / "cases/fixtures").symlink_to("../common")
    broken.flipwatch("check")
    (broken.root / "cases/sub").symlink_to("../common")
    assert "cases/sub: is a link to a folder" in broken.run(code=2).stderr


@pytest.fixture
def copying(project):
    greeting_suite(project, setup={"copy": ["fx"]}).write(".gitignore", "*.log\nbuild/\n")
    project.write("fx/data.txt", "one")
    return project


@pytest.mark.parametrize("committed", [True, False])
def test_ignored_files_are_copied_and_are_no_edit(copying, committed):
    copying.write("fx/old.log", "noise")
    if committed:
        copying.commit()
    copying.run()
    copying.flipwatch("accept")
    (copying.root / "fx/old.log").unlink()
    copying.write("fx/debug.log", "noise")
    copying.write("fx/deep/build/out.txt", "noise")
    copying.write("agent.sh", f"if [ -e debug.log ]; then {BAD}; else {GOOD}; fi")
    assert copying.run(code=3).cell["status"] == "flipped"


def test_an_ignored_file_counts_when_it_is_tracked_or_named(copying):
    def after(path, text):
        copying.write(path, text)
        suite = load_suite(copying.root)
        return fingerprint(suite, suite.cases["greet"].for_cli(None))

    copying.write("fx/kept.log", "one")
    copying.git("add", "--force", "fx/kept.log")
    assert after("fx/kept.log", "one") != after("fx/kept.log", "two")
    copying.case("greet", graders=GRADERS, setup={"copy": ["build"]})
    assert after("build/a.txt", "one") != after("build/a.txt", "two")


def test_a_fingerprint_that_counted_ignored_files_still_matches(copying):
    copying.write("fx/debug.log", "noise")
    cell = {"expected": "pass", "passed": 10, "trials": 10, "fingerprint": "a0e6c2399a03"}
    copying.write("baselines/greet.yaml", {"agents": {"mine": cell}})
    copying.write("agent.sh", BAD)
    assert copying.run(code=3).cell["fingerprint"] != cell["fingerprint"]


def test_an_old_flip_is_not_accepted_once_it_has_recovered(broken):
    old = broken.run(code=3).json["id"]
    broken.write("agent.sh", GOOD)
    broken.run()
    assert "recovered" in broken.flipwatch("accept", old, code=2).stdout
    assert broken.baseline("greet")["mine"]["expected"] == "pass"


def test_an_old_flip_that_still_stands_is_accepted(broken):
    old = broken.run(code=3).json["id"]
    broken.run(code=3)
    broken.flipwatch("accept", old)
    assert broken.baseline("greet")["mine"]["expected"] == "fail"


def test_an_old_first_failure_is_not_accepted_once_it_is_mended(project):
    old = greeting_suite(project, BAD).run().json["id"]
    project.write("agent.sh", GOOD)
    project.run()
    project.flipwatch("accept", old, code=2)
    assert not (project.root / "baselines").exists()
