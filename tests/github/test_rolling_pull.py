"""The rolling pull request."""

import pytest
import yaml

from flipwatch.github.api.context import Context
from flipwatch.github.publish.run import publish
from flipwatch.report.tables import Survey, refresh
from flipwatch.report.templates import Templates
from tests.support.fake_github_nights import Nights

BRANCH = "flipwatch/baselines"


def expected(hub, case, agent="ann", branch=BRANCH, folder=""):
    text = hub.git("show", f"{branch}:{folder}baselines/{case}.yaml")
    return yaml.safe_load(text)["agents"][agent]["expected"]


def push_as_a_person(project, *, amend=False):
    project.git("fetch", "-q", "origin")
    project.git("switch", "-q", "--detach", f"origin/{BRANCH}")
    project.write("notes.txt", "mine")
    project.git("add", "notes.txt")
    project.git("commit", "-q", *(["--amend", "--no-edit"] if amend else ["-m", "Add notes"]))
    project.git("push", "-qf", "origin", f"HEAD:{BRANCH}")
    tip = project.git("rev-parse", "HEAD")
    project.git("switch", "-q", "main")
    return tip


def test_a_new_layout_of_the_tables_is_no_reason_to_write(nights, hub, monkeypatch):
    nights.write("README.md", "<!-- flipwatch:results -->\n<!-- /flipwatch:results -->\n")
    with monkeypatch.context() as last_release:
        last_release.setattr(Survey, "templates", Templates(former=True))
        refresh(nights.suite)
        nights.push()
        nights.night("a flipped")
    tip = hub.git("rev-parse", BRANCH)
    hub.requests.clear()
    nights.night("a flipped")
    assert (hub.git("rev-parse", BRANCH), hub.writes) == (tip, [])

    nights.night("a flipped", "b flipped")
    assert "**4 of 6 passed**" in hub.git("show", f"{BRANCH}:README.md")
    nights.night("a same", "b same")
    hub.requests.clear()
    nights.night("a same", "b same")
    assert (hub.git("branch", "--list", BRANCH), hub.writes) == ("", [])


def test_a_commit_for_each_agent_updates_baselines_and_tables(nights, hub, project):
    nights.write("cases/d.yaml", {"prompt": "New.", "graders": [{"run": "true"}]})
    nights.push()
    nights.night("a flipped", "b flipped bob", "d new", "c error")
    subjects = hub.git("log", "--format=%s", f"main..{BRANCH}").splitlines()
    assert subjects == ["Update 1 baseline of bob", "Update 1 baseline of ann"]
    changed = hub.git("diff", "--name-only", "main", BRANCH).split()
    assert changed == ["README.md", "baselines/a.yaml", "baselines/b.yaml"]
    assert (expected(hub, "a"), expected(hub, "a", "bob")) == ("fail", "pass")
    pull, _ = hub.pulls
    assert "Closes #1\nCloses #2\n\n" in pull["body"] and pull["labels"] == ["flipwatch"]
    project.git("fetch", "-q", "origin")
    project.git("switch", "-q", BRANCH)
    project.flipwatch("check")


def test_the_checkout_is_left_as_it_was(nights, project):
    project.write("scratch.txt", "not committed")
    run = nights.run("a flipped")

    def files():
        return {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}

    before = files()
    assert len(nights.publish(run).steps) == 4
    assert files() == before


def test_a_shallow_checkout_with_a_suite_in_a_subfolder(project, hub, tmp_path):
    nights = Nights(project, hub.origin, hub.env, "tools/agent checks/").seed()
    nights.push()
    run = nights.run("a flipped")
    project.git("clone", "-q", "--depth=1", hub.origin.as_uri(), str(tmp_path / "shallow"))
    for _ in range(2):
        publish(tmp_path / "shallow/tools/agent checks", run, Context.from_env(hub.env))
    branch = f"{BRANCH}-tools-agent-checks"
    assert expected(hub, "a", branch=branch, folder="tools/agent checks/") == "fail"
    assert hub.git("rev-parse", f"{branch}~") == hub.git("rev-parse", "main")
    assert hub.git("show", "flipwatch-data:tools/agent checks/history.jsonl")

    nights.folder, nights.root = "", project.root
    nights.seed().night("a same")
    assert [each["state"] for each in hub.posts.values()] == ["open", "open"]


def test_it_is_rebuilt_when_the_base_moves_and_only_then(nights, hub):
    nights.night("a flipped")
    first = hub.git("rev-parse", BRANCH)
    nights.night("a flipped")
    assert hub.git("rev-parse", BRANCH) == first
    nights.write("other.txt", "work")
    nights.push()
    nights.night("b same")
    assert hub.git("rev-parse", f"{BRANCH}~") == hub.git("rev-parse", "main")
    assert expected(hub, "a") == "fail" and len(hub.pulls) == 1


@pytest.mark.parametrize("amend", [False, True])
def test_it_is_left_alone_once_a_person_has_pushed(nights, hub, project, amend):
    nights.night("a flipped")
    tip, pull = push_as_a_person(project, amend=amend), dict(hub.pulls[0])
    assert "left alone" in nights.night("a flipped", "b flipped").notices[0]
    nights.night("a same", "b same")
    assert hub.git("rev-parse", BRANCH) == tip
    assert "Closes" in pull["body"] and "Closes" not in hub.pulls[0]["body"]
    assert hub.pulls[0]["state"] == "open"


def test_a_merge_that_closes_the_issue_dismisses_no_other_flip(nights, hub, project):
    nights.night("a flipped")
    tip = push_as_a_person(project)
    nights.night("a flipped", "b flipped")
    hub.git("update-ref", "refs/heads/main", tip)
    for post in hub.posts.values():
        post["state"] = "closed"
    nights.pull()
    nights.night("a same", "b flipped")
    assert [each["title"] for each in hub.posts.values() if each["state"] == "open"] == [
        "ann: b flipped (pass → fail)",
        "Update 1 baseline of ann",
    ]


def test_closed_by_a_person_it_is_not_made_again_for_the_same_changes(nights, hub):
    nights.night("a flipped")
    hub.pulls[0]["state"] = "closed"
    hub.git("branch", "-D", BRANCH)
    nights.push()
    nights.night("a flipped")
    assert len(hub.pulls) == 1 and not hub.git("branch", "--list", BRANCH)
    nights.night("a flipped", "b flipped")
    assert [each["state"] for each in hub.pulls] == ["closed", "open"]


def test_it_is_withdrawn_on_recovery_and_made_anew_for_the_next_flip(nights, hub):
    nights.night("a flipped")
    nights.night("a same")
    assert hub.pulls[0]["state"] == "closed" and not hub.git("branch", "--list", BRANCH)
    nights.night("a flipped")
    assert [each["state"] for each in hub.pulls] == ["closed", "open"]


def test_it_closes_no_issue_that_it_leaves_a_flip_in(nights, hub):
    nights.night("a flipped", nights.cell("b", "flipped", proposed=None, needs=4))
    assert "Closes" not in hub.pulls[0]["body"]
    assert "1 case cannot be accepted" in hub.issues[0]["body"]
    nights.night("b flipped")
    assert "Closes #1" in hub.pulls[0]["body"] and expected(hub, "b") == "fail"


def test_a_flip_that_was_accepted_during_the_run_is_not_reported(nights, hub, project):
    nights.night("a flipped")
    run = nights.run("a flipped")
    hub.git("update-ref", "refs/heads/main", BRANCH)
    nights.publish(run)
    assert [each["state"] for each in hub.posts.values()] == ["closed", "closed"]


def test_a_proposal_for_a_case_that_was_edited_since_is_dropped(nights, hub):
    nights.night("a flipped", "b flipped")
    nights.write("cases/a.yaml", {"prompt": "Another.", "graders": [{"run": "true"}]})
    nights.push()
    nights.night("c same")
    assert (expected(hub, "a"), expected(hub, "b")) == ("pass", "fail")
    assert "`a`" not in hub.pulls[0]["body"] and "Closes" not in hub.pulls[0]["body"]


def test_a_quiet_correction_opens_nothing_but_rides_along(nights, hub):
    def corrected():
        proposed = nights.cell("b", "new", verdict="flaky").proposed
        return nights.cell("b", "same", proposed=proposed)

    nights.night(corrected())
    assert hub.writes == []
    nights.night("a flipped", corrected())
    assert expected(hub, "b") == "flaky"


def test_where_actions_may_not_open_it_the_issue_has_the_link(nights, hub):
    hub.may_open_pulls = False
    nights.night("a flipped")
    [issue] = hub.issues
    assert f"/acme/widgets/compare/main...{BRANCH}" in issue["body"]
    assert "Allow GitHub Actions to create and approve pull requests" in issue["body"]
    assert len(nights.night("a flipped").steps) == 1
    theirs = hub.add_post(head=BRANCH, body="Opened by hand.")
    nights.night("a flipped", "b flipped")
    assert "/compare/" not in issue["body"] and theirs["body"] == "Opened by hand."
    assert expected(hub, "b") == "fail"


def test_a_forks_branch_of_the_same_name_is_not_the_bots(nights, hub):
    hub.add_post(head=BRANCH, fork="mallory/widgets", state="closed")
    nights.night("a flipped")
    assert len(hub.pulls) == 2


def test_it_can_be_turned_off(nights, hub):
    nights.configure(github={"pull_request": False})
    nights.night("a flipped")
    assert not hub.pulls and "run `flipwatch accept`" in hub.issues[0]["body"]


def test_a_renamed_cases_flip_moves_its_baseline(nights, hub, project):
    passing = {"expected": "pass", "fingerprint": nights.cell("a").fingerprint}
    (project.root / "baselines/a.yaml").unlink()
    nights.write("baselines/old.yaml", {"agents": {"ann": passing, "bob": dict(passing)}})
    nights.push()
    nights.night("a flipped", "a flipped bob")
    assert (expected(hub, "a"), expected(hub, "a", "bob")) == ("fail", "fail")
    assert "old.yaml" not in hub.git("ls-tree", "-r", "--name-only", BRANCH)
