"""A kind of baseline needs its own file and a line in the table, and nothing else."""

import pytest

import flipwatch
from flipwatch.engine.store import open_run
from flipwatch.github.api.context import Context
from flipwatch.github.publish.run import publish
from flipwatch.model.baseline import KINDS
from tests.support.fake_github_nights import README
from tests.support.greeting import BAD, GOOD, GRADERS


@pytest.fixture
def streak(project, monkeypatch):
    monkeypatch.setitem(KINDS.entries, "streak", "tests.seams.toy_kind:KIND")
    project.shell_agent(GOOD, badge="badge.svg")
    project.case("greet", graders=GRADERS, tags=["streak"])
    project.write("README.md", README)
    return project


def test_a_new_kind_goes_from_its_first_run_to_a_drift_issue(streak, hub):
    [new] = flipwatch.run(streak.root).cells
    assert (new.kind, new.status, new.verdict, new.trials) == ("streak", "new", "unbroken", 3)
    flipwatch.accept([new], streak.root)
    baseline = streak.baseline("greet")["mine"]
    assert (baseline["kind"], baseline["fingerprint"]) == ("streak", new.fingerprint)
    assert "| ✅ unbroken |" in streak.read("README.md")
    assert "1 unbroken" in streak.read("badge.svg")
    assert flipwatch.run(streak.root).exit_code == 0
    streak.commit()
    streak.git("remote", "add", "origin", str(hub.origin))
    streak.git("push", "-q", "origin", "main")

    streak.write("agent.sh", BAD)
    assert flipwatch.run(streak.root).exit_code == 3
    assert "unbroken → broken" in (streak.last_run / "report.md").read_text()
    outcome = publish(streak.root, open_run(streak.root), Context.from_env(hub.env))
    assert [step.title for step in outcome.steps if step.action == "open"] == [
        "mine: greet flipped (unbroken → broken)",
        "Update 1 baseline of mine",
    ]
    assert "| ❌ broken |" in hub.git("show", "flipwatch/baselines:README.md")


def test_its_verdicts_are_checked_like_any_others(streak):
    streak.write("baselines/greet.yaml", {"agents": {"mine": {"expected": "unbroken"}}})
    with pytest.raises(flipwatch.UsageError, match="it needs `kind: streak`"):
        flipwatch.run(streak.root)
