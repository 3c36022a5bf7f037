"""Runs that no pull request started: by hand, the watchdog, and shards."""

import json
import re
import shlex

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
# act's artifact server cannot serve current releases of these two actions, so they copy folders.
ARTIFACTS = {
    "upload": (
        ["name", "path", "include-hidden-files", "overwrite", "retention-days"],
        'cp -r "$INPUT_PATH" "$STORE/$INPUT_NAME"',
    ),
    "download": (["pattern", "path"], 'mkdir "$INPUT_PATH"; cp -r "$STORE"/$INPUT_PATTERN "$_"'),
}


def test_a_dispatch_runs_what_it_selects_in_a_step_that_holds_no_token(greeter):
    project, seen = greeter.project, greeter.project.tmp / "seen"
    agent = {"command": ["sh", "{root}/agent.sh"], "env": {"SEEN": str(seen)}}
    project.config(agents={"mine": agent}, isolation="none")
    project.write("agent.sh", ANCESTORS)
    path = ".github/workflows/flipwatch.yml"
    project.write(path, project.read(path) + "env:\n  GH_TOKEN: ${{ github.token }}\n")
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


def test_another_workflow_calls_the_shards_and_one_job_publishes(greeter):
    project = greeter.project
    greeter.write_workflows(shards=3)
    shards = project.read(".github/workflows/flipwatch-shards.yml")
    for name, (inputs, script) in ARTIFACTS.items():
        stub = {"name": name, "inputs": {each: {} for each in inputs}}
        stub["runs"] = {"using": "composite", "steps": [{"shell": "bash", "run": script}]}
        (folder := project.tmp / name).mkdir()
        (folder / "action.yml").write_text(json.dumps(stub))
        greeter.actions[re.search(rf"actions/{name}-artifact@\w+", shards)[0]] = folder
    call = {"uses": "./.github/workflows/flipwatch-shards.yml", "with": {"shards": 2}}
    project.write(".github/workflows/caller.yml", {"on": "push", "jobs": {"all": call}})
    project.write("agent.sh", "true")
    greeter.push()
    (store := project.tmp / "store").mkdir()

    job = greeter.act("push", "caller", env={"STORE": store}, status="flipped", passes=False)

    reports = [json.loads(path.read_text()) for path in sorted(store.glob("*/report.json"))]
    assert [report["options"]["shard"] for report in reports] == [[1, 2], [2, 2]]
    assert job.outputs["flips"] == "2"
    assert job.log.count("Opened an issue") == 1
    [issue] = greeter.repo.issues()
    assert "greets" in issue["body"]
    assert "writes" in issue["body"]
    assert len(greeter.repo.pulls()) == 1


def test_the_documented_commands_print_what_they_would_publish(greeter):
    page = (REPOSITORY / "docs/action.md").read_text()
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
