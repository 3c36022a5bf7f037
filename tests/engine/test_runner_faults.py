"""Crashes and a full disk are never a pass, and never a flip."""

import pytest

from tests.support.greeting import BAD, GOOD, GRADERS, counting, greeting_suite, with_baselines
from tests.support.machine import on_a_small_disk

FILL = "head -c 30000000 /dev/zero > big"
MANY = "for n in $(seq 3000); do : > f$n || break; done"


def crashing(project, times, then=GOOD):
    return counting(project, f"[ $n -lt {times} ] && exit 1\n{then}")


@pytest.mark.parametrize(
    ("crashes", "then", "flags"),
    [
        (2, GOOD, ["--trials", 3]),
        (9, GOOD, ["--trials", 10]),
        (2, GOOD, []),
        (7, BAD, ["--trials", 13]),
    ],
)
def test_more_crashes_than_judged_trials_are_an_error(project, crashes, then, flags):
    greeting_suite(project, crashing(project, crashes, then), expected="pass")
    cell = project.run(*flags, code=4).cell
    assert (cell["status"], cell["crashes"], cell["proposed"]) == ("error", crashes, None)
    assert cell["explanation"].startswith("crashed: ")
    assert not (project.root / ".flipwatch/history.jsonl").exists()


def test_fewer_crashes_stand_beside_the_count(project):
    greeting_suite(project, crashing(project, 2), expected="pass")
    assert "pass 2/2, 2 crashed" in project.flipwatch("run", "--trials", 4).stdout
    project.flipwatch("report", "--html", "--junit")
    for name in ("report.md", "report.html", "junit.xml"):
        assert "pass 2/2, 2 crashed" in (project.last_run / name).read_text()


@pytest.mark.parametrize(
    ("options", "agent", "grader", "left"),
    [
        ("size=1m", f"{FILL} && {GOOD}; true", "true", "MB"),
        ("size=1m", f"{FILL} 2>/dev/null && {GOOD}; rm big", "true", "MB"),
        ("size=1m", f"{GOOD}; {FILL}", "true", "MB"),
        ("size=1m", GOOD, FILL, "MB"),
        ("size=25m", GOOD, f"{FILL} || {{ rm big; false; }}", "MB"),
        ("size=1m", f"{GOOD}; {FILL}; true", "test ! -s forbidden", "MB"),
        ("nr_inodes=1000", f"({MANY}); {GOOD}", "true", "inode"),
        ("nr_inodes=1000", GOOD, MANY, "inode"),
        ("nr_inodes=20", GOOD, "true", "inode"),
    ],
)
def test_a_full_disk_is_an_error_that_names_it(project, options, agent, grader, left):
    greeting_suite(project, agent, expected="pass", graders=[*GRADERS, {"run": grader}])
    cell = on_a_small_disk(project, options, "run", "--json", code=4).cell
    assert (cell["status"], cell["trials"], cell["error"]["kind"]) == ("error", 0, "disk")
    assert str(project.tmp) in cell["explanation"] and left in cell["explanation"]
    assert project.flipwatch("regrade", "--json", code=4).cell["error"]["kind"] == "disk"


def test_a_small_disk_with_room_enough_still_judges(project):
    with_baselines(project)
    assert on_a_small_disk(project, "size=1m", "run", "--json", code=0).cell["status"] == "same"
    project.shell_agent(BAD)
    assert on_a_small_disk(project, "size=64m", "run", "--json", code=3).cell["errors"] == 0


def test_on_a_small_disk_each_trial_finds_the_last_one_gone(project):
    litter = "mkdir ~/many; (cd ~/many; seq 2000 | xargs mkdir)"
    greeting_suite(project, f"[ $(ls ../.. | grep -c '^[0-9]') = 1 ] && {GOOD}; {litter}")
    cell = on_a_small_disk(project, "size=64m", "run", "--json", "-j1", "--trials", 4, code=0).cell
    assert cell["passed"] == 4


def test_regrading_on_a_full_disk_keeps_the_report(project):
    greeting_suite(project, expected="pass", graders=[{"run": FILL}])
    project.run()
    before = (project.last_run / "report.json").read_bytes()
    assert "too full" in on_a_small_disk(project, "size=1m", "regrade", code=4).stderr
    assert (project.last_run / "report.json").read_bytes() == before
