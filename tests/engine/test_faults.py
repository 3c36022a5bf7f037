import json
import signal

import psutil
import pytest

from tests.support.greeting import GOOD, counting, greeting_suite, trials_begun
from tests.support.project import wait_until


def hang_on_the_fourth(project):
    """Start a run whose fourth trial hangs. Returns it, and the process that hangs."""
    pid = project.tmp / "pid"
    hang = (
        f'if [ $n = 3 ]; then sleep 600 & echo $! > "{pid}.new"; mv "{pid}.new" "{pid}"; wait; fi'
    )
    greeting_suite(project, counting(project, f"{hang}\n{GOOD}"), cases=["a", "b"])
    process = project.start("run", "--trials", 3, "--jobs", 1)
    wait_until(pid.exists)
    return process, psutil.Process(int(pid.read_text()))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_agents_and_leaves_a_partial_report(project, number):
    process, child = hang_on_the_fourth(project)
    process.send_signal(number)
    stdout, _ = process.communicate(timeout=60)

    assert process.returncode == 128 + number
    wait_until(lambda: has_ended(child))
    assert "flipwatch run --resume" in stdout
    assert "partial" in (project.last_run / "report.md").read_text()
    report = json.loads((project.last_run / "report.json").read_text())
    assert (report["cancelled"], sum(cell["trials"] for cell in report["cells"])) == (True, 3)

    resumed = project.run("--resume").json
    assert (resumed["id"], resumed["cancelled"]) == (report["id"], False)
    assert [point["trials"] for point in project.run().cells["a", "mine"]["history"]][:-1] == [3]


def test_after_kill_9_resume_repeats_only_the_trial_in_flight(project):
    process, child = hang_on_the_fourth(project)
    assert "still writing" in project.run("--resume", code=2).stderr
    process.kill()
    process.communicate()
    finished = project.trials()
    with (project.last_run / "trials.jsonl").open("a") as journal:
        journal.write('{"format": 1, "case": "a", "ag')
    assert "--resume" in project.flipwatch("accept", code=2).stderr
    assert "`trials` differs" in project.run("--resume", "--trials", 9, code=2).stderr

    cells = project.run("--resume").cells
    assert [cell["trials"] for cell in cells.values()] == [3, 3]
    assert (len(finished), trials_begun(project)) == (3, 7)
    wait_until(lambda: has_ended(child))
    assert list(project.tmp.rglob("canary")) == []


def test_a_finished_run_is_not_replayed_and_a_changed_one_is_not_resumed(project):
    greeting_suite(project).write("version", "1.0")
    mine = {"command": ["sh", "{root}/agent.sh"], "version_command": ["cat", "version"]}
    project.config(agents={"mine": mine}, isolation="none")
    project.run("--budget", "4trials")
    assert "already finished" in project.run("--resume").json["notices"][-1]

    project.write("version", "2.0")
    assert "version of `mine`" in project.run("--resume", "--budget", "9trials", code=2).stderr
    project.case("greet", prompt="Do something else.", graders=[{"file_exists": "x"}])
    assert "has changed" in project.run("--resume", code=2).stderr


def test_two_runs_in_one_folder_both_count(project):
    greeting_suite(project)
    processes = [project.start("run", "--json", "--trials", 4) for _ in range(2)]
    reports = [json.loads(each.communicate(timeout=300)[0]) for each in processes]

    assert [report["cells"][0]["passed"] for report in reports] == [4, 4]
    history = [json.loads(line) for line in project.read(".flipwatch/history.jsonl").splitlines()]
    assert sorted(entry["run"] for entry in history) == sorted(each["id"] for each in reports)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"format": 1,\n "cells": [', "report.json:2: not JSON"),
        ('{"format": 99}', "newer flipwatch"),
        ('{"format": 1, "cells": [{"case": "a"}]}', "damaged at `cells.0.agent`"),
    ],
)
def test_an_unreadable_report_is_explained(project, content, message):
    greeting_suite(project).write("old/report.json", content)
    assert message in project.flipwatch("accept", "old", code=2).stderr
