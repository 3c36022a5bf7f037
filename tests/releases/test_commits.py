import datetime
import json
import subprocess
from contextlib import suppress

import psutil
import pytest

from tests.support import toy_cli
from tests.support.project import wait_until

GOOD, BAD = "echo hello > out.txt\n", "echo goodbye > out.txt\n"
AGENT = {
    "command": ["sh", "{root}/dist/agent.sh"],
    "build": "sh -n src.sh; mkdir dist; cp src.sh dist/agent.sh",
    "version_command": ["git", "describe", "--always"],
}


@pytest.fixture
def team(project):
    project.config(agents={"mine": AGENT}, isolation="bwrap")
    project.write(".gitignore", "dist/\n")
    project.case("greets", graders=[{"file_contains": {"path": "out.txt", "text": "hello"}}])
    return project


def commit(project, *sources):
    return [(project.write("src.sh", text), project.commit())[1][:12] for text in sources]


def test_a_live_case_is_bisected_over_commits_without_touching_the_checkout(team):
    peek = 'ls "$(dirname "$0")"/../cases/* "$(dirname "$0")"/../.git/HEAD && exit 1\n'
    commits = commit(team, peek + GOOD, GOOD, "if (\n", GOOD, BAD, BAD)
    team.write("src.sh", "work in progress\n")
    before = team.git("status", "--porcelain"), team.git("reflog"), team.git("worktree", "list")

    result = team.flipwatch("bisect", "greets", "--old", "HEAD~5", "--json").json
    assert result["first_changed"] == commits[4]
    trials = [each["trials"] for each in result["cases"][0]["measurements"]]
    assert trials[0] == trials[-1] == 10
    assert max(trials[1:-1]) < 5
    after = team.git("status", "--porcelain"), team.git("reflog"), team.git("worktree", "list")
    assert after == before
    assert not (team.root / "dist").exists()
    assert not list(team.tmp.glob("flipwatch-build-*"))


def test_a_probe_is_bisected_over_the_commits_of_a_cli(team):
    build = "mkdir dist; cp src.sh dist/cli; chmod +x dist/cli"
    team.config(agents={"fork": {"cli": "claude", "path": "dist/cli", "build": build}})
    toy_cli.reading_probe(team, "agents", "AGENTS.md")
    reads = (["AGENTS.md"], [], [])
    commits = commit(team, *(toy_cli.program("1.0.0", reads=each) for each in reads))
    result = team.flipwatch("bisect", "agents", "--old", commits[0], "--json").json
    assert (result["first_changed"], result["installs"]) == (commits[1], 3)


def test_a_commit_that_will_not_build_leaves_a_range(team):
    commits = commit(team, GOOD, "if (\n", BAD)
    [found] = team.flipwatch("bisect", "greets", "--old", commits[0], "--json", code=4).json[
        "cases"
    ]
    assert found["candidates"] == commits[1:]
    assert "the build exited" in found["measurements"][1]["error"]["message"]


def test_an_old_release_that_fails_too_blames_the_model(team):
    old, _ = commit(team, BAD, BAD)
    baseline = {"expected": "pass", "passed": 10, "trials": 10, "version": old[:7]}
    team.write("baselines/greets.yaml", {"format": 1, "agents": {"mine": baseline}})
    said = team.flipwatch("bisect", "greets", code=1).stdout
    assert "the model or the service changed, not the CLI" in said


def test_a_search_keeps_to_its_dollars_and_says_what_it_has_spent(team):
    turn = {"type": "turn", "text": "Done", "model": "m", "usage": {"input": 1_000_000}}
    prices = {"m": {"input": 1, "output": 1}}
    team.config(agents={"mine": AGENT | {"events": "jsonl"}}, prices=prices, isolation="bwrap")
    commit(team, *(f"{each}echo '{json.dumps(turn)}'" for each in (GOOD, BAD)))
    result = team.flipwatch("bisect", "greets", "--old", "HEAD~1", "--budget", "3.5usd", code=4)
    assert "Spent so far on mine: 3,000,000 tokens, $3.00" in result.stderr


def test_a_budget_holds_over_the_whole_search_and_stale_trials_are_not_used(team):
    commit(team, GOOD, GOOD, BAD)
    command = ("bisect", "greets", "--old", "HEAD~2", "--json", "--budget")
    logbook = team.root / ".flipwatch/releases/trials.jsonl"
    result = team.flipwatch(*command, "21trials", code=4).json
    assert (result["first_changed"], result["cases"][0]["status"]) == (None, "range")
    assert "budget" in result["stopped"]
    assert logbook.read_text().count("\n") == 21
    assert team.flipwatch(*command, "2trials").json["first_changed"]

    yesterday = (datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=1)).isoformat()
    entries = [json.loads(line) | {"at": yesterday} for line in logbook.read_text().splitlines()]
    logbook.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    assert team.flipwatch(*command, "2trials", code=4).json["cases"][0]["status"] == "error"


def test_nothing_is_built_where_containment_is_required(team):
    commit(team, GOOD, BAD)
    refusal = team.flipwatch("bisect", "greets", "--old", "HEAD~", "--require-isolation", code=2)
    assert "outside the sandbox" in refusal.stderr


def test_a_build_ends_what_it_left_running_and_nothing_else(team, tmp_path):
    pid, go = tmp_path / "pid", tmp_path / "go"
    daemon = f"setsid sleep 600 > /dev/null 2>&1 & echo $! >> {pid}"
    build = f"{daemon}; until [ -e {go} ]; do sleep 0.1; done; exit 1"
    team.config(agents={"mine": AGENT | {"build": build}})
    commit(team, GOOD, BAD)
    search = team.start("bisect", "greets", "--old", "HEAD~")
    wait_until(pid.exists, 300)
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as bystander:
        go.touch()
        search.communicate()
        survived = bystander.poll() is None
        bystander.kill()
    assert survived
    for number in map(int, pid.read_text().split()):
        with suppress(psutil.NoSuchProcess):
            assert psutil.Process(number).status() == psutil.STATUS_ZOMBIE
