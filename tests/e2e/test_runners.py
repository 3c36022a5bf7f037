"""What the workflows and the action do around a run: evidence, late tokens, and ownership."""

import json
import os
import re

import pytest

from tests.support.act import ACTION
from tests.support.project import REPOSITORY
from tests.support.releases import CLAUDE

FLIPPED = {"status": "flipped", "passes": False}


def test_a_pull_request_runs_the_audit_with_no_key_and_keeps_its_evidence(hosted):
    project = hosted.project
    project.write("CLAUDE.md", "Use tabs.\n")
    project.flipwatch("init", "--agent", f"claude@{CLAUDE}")
    project.case("live", graders=["git_clean"])
    hosted.push()
    project.write("NOTES.md", "A note.\n")
    hosted.push("change")

    hosted.on_pull(hosted.repo.open_pull("change")["number"], status="ok", passes=True)

    report = json.loads((hosted.artifacts / "flipwatch-pr/report.json").read_text())
    ran = {cell["case"] for cell in report["cells"] if cell["status"] != "skipped"}
    assert {"runs-a-command", "audit/instructions/CLAUDE.md"} <= ran
    assert "live" not in ran


def test_the_manuals_steps_publish_with_a_token_that_is_made_after_the_run(greeter):
    project, repo = greeter.project, greeter.repo
    page = (REPOSITORY / "docs/reference/action.md").read_text()
    steps = re.search(r"```yaml\n([^`]*publish: later[^`]*)```", page)[1]
    steps = steps.replace("OWNER/flipwatch@COMMIT", ACTION)
    app = repo.collaborator("app")
    # Gitea has no Apps, so this hands out another account's token.
    (maker := project.tmp / "maker").mkdir()
    step = {"id": "it", "shell": "bash", "run": f'echo token={app.token} >> "$GITHUB_OUTPUT"'}
    action = {
        "name": "token",
        "inputs": {"client-id": {}, "private-key": {}},
        "outputs": {"token": {"value": "${{ steps.it.outputs.token }}"}},
        "runs": {"using": "composite", "steps": [step]},
    }
    (maker / "action.yml").write_text(json.dumps(action))
    greeter.actions[re.search(r"actions/create-github-app-token@\w+", steps)[0]] = maker
    job = "on: schedule\njobs:\n run:\n  runs-on: self-hosted\n  steps:\n"
    steps = f"- uses: actions/checkout@v7\n{steps}"
    project.write(".github/workflows/late.yml", job + re.sub(r"(?m)^(?=.)", "  ", steps))
    project.write("agent.sh", "echo bye > out.txt")
    greeter.push()

    job = greeter.act("schedule", "late", **FLIPPED)

    [issue] = repo.issues()
    assert issue["user"]["login"] == app.login
    assert job.log.count("Run Main Publish") == job.log.count("Run Main Decide") == 1


def test_a_misspelt_publish_is_invalid_and_does_not_silence_the_bot(greeter):
    greeter.edit("flipwatch", "artifact: flipwatch", "publish: latter")

    job = greeter.night(status="invalid", passes=False)

    assert "'now' or 'later'" in job.annotations("error")[0]["message"]


def test_publishing_starts_even_when_the_run_step_is_killed(greeter):
    # The agent's nearest ancestor that is the step itself, which this test started.
    kill = """
    pid=$PPID
    until tr '\\0' ' ' < /proc/$pid/cmdline | grep -q 'flipwatch action run $'; do
      pid=$(awk '/^PPid/ {print $2}' /proc/$pid/status)
      [ "$pid" -gt 1 ] || exit 1
    done
    kill -9 $pid
    """
    greeter.project.write("agent.sh", kill)
    greeter.push()

    command = ["act", "schedule", "-W", ".github/workflows/flipwatch.yml", "-s", "GITHUB_TOKEN="]
    job = greeter.run([*command, "-P", "self-hosted=-self-hosted"])

    assert job.code != 0
    assert job.log.index("Failure - Main Run the agents") < job.log.index("Run Main Publish")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_a_checkout_of_another_user_is_published_and_a_failed_job_keeps_its_evidence(greeter):
    uses = f"      - uses: {ACTION}\n"
    greeter.edit("flipwatch", uses, f'      - run: chown -R 65534 "$GITHUB_WORKSPACE"\n{uses}')
    greeter.project.write("agent.sh", "echo bye > out.txt")
    greeter.push()

    greeter.night(**FLIPPED)

    assert (len(greeter.repo.issues()), len(greeter.repo.pulls())) == (1, 1)
    assert "greets" in (greeter.artifacts / "flipwatch/report.md").read_text()
