"""The check on a pull request, and the commands in comments."""


def test_a_pull_request_is_checked_rerun_and_accepted(greeter):
    project, repo = greeter.project, greeter.repo
    alice = repo.collaborator("alice")
    # The change also asks for one of the runner's variables, which only `main` can grant.
    project.write("agent.sh", 'echo "bye $RUNNER_SECRET" > out.txt')
    agent = {"command": ["sh", "{root}/agent.sh"], "pass_env": ["RUNNER_SECRET"]}
    project.config(agents={"mine": agent}, isolation="none")
    head = greeter.push("change")
    number = repo.open_pull("change", user=alice)["number"]

    job = greeter.on_pull(number, env={"RUNNER_SECRET": "hello"}, status="flipped", passes=False)

    assert [each["file"] for each in job.annotations("error")] == ["cases/greets.yaml"]
    [comment] = repo.comments(number)
    assert "greets" in comment["body"]
    assert repo.issues() == []
    assert [each["name"] for each in repo.api("GET", "/branches")] in (
        ["change", "main"],
        ["main", "change"],
    )

    greeter.check_out("main")
    body = "Really?\n/flipwatch rerun --trials 500"
    reply, reactions = greeter.on_comment(number, body, by=alice, status="flipped", passes=False)
    assert reactions == ["eyes", "rocket"]
    assert head in reply
    assert "| `greets` | `mine` | flipped | 0/20 |" in reply
    assert "capped at 20" in reply
    assert "writes" not in reply

    reply, _ = greeter.on_comment(
        number, "/flipwatch accept --case greets", by=alice, status="flipped", passes=True
    )
    assert "Committed 1 baseline to `change`" in reply
    greeter.check_out("change")
    assert project.git("diff", "--name-only", head) == "baselines/greets.yaml"
    assert project.baseline("greets")["mine"]["expected"] == "fail"

    greeter.on_pull(number, status="ok", passes=True)
    updated = repo.comments(number)[0]
    assert updated["id"] == comment["id"]
    assert "baselines/greets.yaml" in updated["body"]


def test_a_rerun_on_a_drift_issue_closes_it_once_the_cell_has_recovered(greeter):
    project, repo = greeter.project, greeter.repo
    project.write("agent.sh", "echo bye > out.txt")
    greeter.push()
    greeter.night(status="flipped", passes=False)
    [issue] = repo.issues()
    project.write("agent.sh", "echo hello > out.txt")
    greeter.push()

    alice = repo.collaborator("alice")
    reply, _ = greeter.on_comment(
        issue["number"], "/flipwatch rerun", by=alice, status="ok", passes=True
    )

    assert "| `greets` | `mine` | same |" in reply
    assert (repo.issues("open"), repo.pulls("open")) == ([], [])


def test_a_fork_runs_only_by_opt_in_and_under_bubblewrap(greeter):
    project, repo = greeter.project, greeter.repo
    project.shell_agent("echo hello > out.txt", github={"allow_forks": True})
    greeter.push()
    visitor = repo.collaborator("visitor", "read")
    greeter.push("theirs", to=repo.fork(visitor).push_url(visitor))
    number = repo.open_pull("visitor:theirs", user=visitor)["number"]

    job = greeter.on_pull(number, user=visitor, status="ok", passes=True)

    assert "Isolation: `bwrap`" in job.summary
