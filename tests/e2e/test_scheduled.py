"""Runs that no pull request started: by hand, the watchdog, and shards."""

import json
import re
import shlex

import pytest

from tests.support.project import REPOSITORY

# What the agent can see of the processes above it, which here are not hidden by bubblewrap.
ANCESTORS = """
echo hello > out.txt
pid=$PPID
while grep -qa flipwatch /proc/$pid/cmdline && ! grep -qa local-repository /proc/$pid/cmdline; do
  tr '\\0' '\\n' < /proc/$pid/environ >> "$SEEN"
  pid=$(awk '/^PPid/ {print $2}' /proc/$pid/status)
done
"""


def test_a_dispatch_runs_what_it_selects_in_a_step_that_holds_no_token(greeter):
    project, seen = greeter.project, greeter.project.tmp / "seen"
    agent = {"command": ["sh", "{root}/agent.sh"], "env": {"SEEN": str(seen)}}
    project.config(agents={"mine": agent}, isolation="none")
    project.write("agent.sh", ANCESTORS)
    path = ".github/workflows/flipwatch.yml"
    leaks = (
        "env:\n  GH_TOKEN: ${{ github.token }}\n  FLIPWATCH_WORKFLOW_TOKEN: ${{ github.token }}\n"
    )
    project.write(path, project.read(path) + leaks)
    greeter.push()

    payload = {"inputs": {"case": "greets"}}
    job = greeter.act("workflow_dispatch", "flipwatch", payload, status="ok", passes=True)

    assert "greets" in job.summary
    assert "writes" not in job.summary
    assert "GITHUB_WORKSPACE=" in seen.read_text()
    assert greeter.repo.gitea.bot.token not in seen.read_text()
    assert greeter.repo.issues() == []


def test_the_watchdog_reports_an_overdue_run_and_the_next_run_clears_it(greeter):
    path = ".github/workflows/flipwatch-watchdog.yml"
    greeter.act("schedule", "flipwatch-watchdog", status="ok", passes=True)
    assert greeter.repo.issues() == []

    greeter.project.write(path, greeter.project.read(path).replace("hours: 36", "hours: 0.0001"))
    greeter.act("schedule", "flipwatch-watchdog", status="error", passes=False)
    assert len(greeter.repo.issues("open")) == 1

    greeter.night(status="ok", passes=True)
    assert greeter.repo.issues("open") == []


@pytest.mark.parametrize("server", [False, True], ids=["github.com", "enterprise-server"])
def test_another_workflow_calls_the_shards_and_one_job_publishes(greeter, server):
    project = greeter.project
    greeter.write_workflows(shards=3, server=server)
    call = {"uses": "./.github/workflows/flipwatch-shards.yml", "with": {"shards": 2}}
    project.write(".github/workflows/caller.yml", {"on": "push", "jobs": {"all": call}})
    project.write("agent.sh", "true")
    greeter.push()
    (other := greeter.artifacts / "flipwatch-shard.web@1").mkdir()
    (other / "run.json").write_text("Another suite's shard.")

    job = greeter.act("push", "caller", status="flipped", passes=False)

    reports = sorted(greeter.artifacts.glob("*/report.json"))
    shards = [json.loads(path.read_text())["options"].get("shard") for path in reports]
    assert shards == [[1, 2], [2, 2], None]
    assert job.outputs["flips"] == "2"
    assert job.log.count("Opened an issue") == 1
    [issue] = greeter.repo.issues()
    assert "greets" in issue["body"]
    assert "writes" in issue["body"]
    assert len(greeter.repo.pulls()) == 1


def test_the_documented_commands_print_what_they_would_publish(greeter):
    page = (REPOSITORY / "docs/github.md").read_text()
    nightly, options = re.search(r"^(act schedule .*)\\\n(.*)", page, re.MULTILINE).groups()
    commands = [nightly, *re.findall(r"\| `(act .*)` \|", page)]
    greeter.project.write("comment.json", re.search(r'^\{"action".*', page, re.MULTILINE)[0])
    greeter.project.write("agent.sh", "echo bye > out.txt")
    expected = [
        ("flipped", "Would open an issue"),
        ("flipped", "Would comment"),
        ("flipped", "Would answer"),
        ("idle", "nothing to watch"),
        ("ok", "No run is overdue"),
    ]

    for command, (status, words) in zip(commands, expected, strict=True):
        job = greeter.run(shlex.split(f"{command} {options}"))
        assert job.outputs.get("status") == status, job.log
        assert words in job.log

    assert (greeter.repo.issues(), greeter.repo.pulls()) == ([], [])


def test_the_documented_script_posts_a_comment(greeter):
    page = (REPOSITORY / "docs/github.md").read_text()
    script = re.search(r"### Post a comment.*?```sh\n(.*?)\n```", page, re.DOTALL)[1]
    repo = greeter.repo
    script = script.replace("https://HOST", repo.gitea.url).replace("OWNER/NAME", repo.name)
    greeter.project.write("agent.sh", "echo bye > out.txt")
    greeter.push("change")
    repo.open_pull("change")

    job = greeter.run(["sh", "-ec", f'TOKEN={repo.gitea.bot.token}\n{script} "$@"', "sh"])

    assert "Commented on pull request #1" in job.log, job.log
    assert job.code != 0
    [comment] = repo.comments(1)
    assert "greets" in comment["body"]
