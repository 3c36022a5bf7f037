"""The history and state on `flipwatch-data`."""

import json

import pytest

from flipwatch.engine.history import read_history
from flipwatch.engine.store import history_path
from flipwatch.github.api.client import GitHubError
from flipwatch.github.api.context import Context
from flipwatch.github.api.remote import Remote
from flipwatch.github.publish.state import DataBranch, fetch_history, record_releases
from flipwatch.model.errors import UsageError


def runs_on_branch(hub):
    lines = hub.git("show", "flipwatch-data:history.jsonl").splitlines()
    return sorted({json.loads(line)["run"] for line in lines})


def overwrite_state(nights, text):
    with Remote(nights.root, nights.context) as remote:
        tree = remote.checkout("flipwatch-data")
        before = tree.commit
        (tree.root / "state.json").write_text(text)
        tree.record([tree.root / "state.json"], "Damage the state")
        remote.push(tree.commit, "flipwatch-data", over=before)


def test_history_goes_to_an_orphan_branch_and_comes_back_to_any_runner(nights, hub, tmp_path):
    assert fetch_history(nights.root, nights.context) == 0
    nights.night("a same")
    nights.night("a same", "b same")
    assert hub.git("merge-base", "main", "flipwatch-data") == ""
    for _ in range(2):
        assert fetch_history(nights.root, nights.context, into=tmp_path) == 3
    history, warnings = read_history(history_path(tmp_path))
    assert [entry.run for entry in history["a", "ann"]] == ["night-001", "night-002"]
    assert warnings == []


@pytest.mark.parametrize("first_run_ever", [True, False])
def test_two_runs_that_race_lose_nothing(nights, hub, monkeypatch, first_run_ever):
    if not first_run_ever:
        nights.night("c same")
    slow, fast = nights.run("a flipped"), nights.run("b flipped")
    push = Remote.push

    def overtaken(*args, **options):
        monkeypatch.setattr(Remote, "push", push)
        nights.publish(fast)
        push(*args, **options)

    monkeypatch.setattr(Remote, "push", overtaken)
    nights.publish(slow)
    assert runs_on_branch(hub)[-2:] == [slow.report.id, fast.report.id]
    assert [it["title"] for it in hub.posts.values()] == [
        "ann: 2 cases flipped",
        "Update 2 baselines of ann",
    ]


def test_a_flip_is_reported_even_when_nothing_can_be_pushed(nights, hub):
    (hub.origin / "hooks").mkdir()
    hook = hub.origin / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho no pushes here >&2; exit 1\n")
    hook.chmod(0o755)
    for _ in range(2):
        outcome = nights.publish(nights.run("a flipped"), may_fail=True)
        assert "no pushes here" in outcome.failures[0]
    assert (len(hub.posts), len(hub.comments)) == (1, 0)


def test_damaged_state_is_rebuilt_and_a_newer_one_is_left(nights, hub):
    nights.night("a flipped")
    overwrite_state(nights, "{oops")
    assert "flipwatch-data:state.json:1: not JSON" in nights.night("a flipped").notices[0]
    assert len(hub.posts) == 2
    overwrite_state(nights, '{"format": 2}')
    with pytest.raises(UsageError, match="upgrade"):
        nights.night("a same")
    assert hub.git("show", "flipwatch-data:state.json") == '{"format": 2}'


def seen_releases(nights):
    with Remote(nights.root, nights.context) as remote:
        return DataBranch(remote).fetch().state.releases


def test_releases_seen_are_kept_beside_the_rest(nights):
    assert seen_releases(nights) == {}
    record_releases(nights.root, nights.context, {"ann": "1.0.0"})
    nights.night("a same")
    record_releases(nights.root, nights.context, {"bob": "2.0.0"})
    assert seen_releases(nights) == {"ann": "1.0.0", "bob": "2.0.0"}


def test_no_origin_means_no_history_but_an_unreachable_one_is_an_error(project):
    assert fetch_history(project.root, Context()) == 0
    project.git("remote", "add", "origin", "../nowhere.git")
    with pytest.raises(GitHubError, match=r"nowhere\.git"):
        fetch_history(project.root, Context())
