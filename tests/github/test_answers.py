"""Split pull requests, pins, and what people can ask of the bot without a run."""

import datetime

import pytest
import yaml

from flipwatch.github.action.command import parse_command
from flipwatch.github.api.client import with_working_token
from flipwatch.github.publish.answers import Answers
from flipwatch.github.publish.run import check_overdue, publish, report_trouble
from flipwatch.model.config import Ignored
from flipwatch.model.errors import UsageError
from flipwatch.model.report import RunOptions
from flipwatch.suite.config_edit import add_ignored, move_pin
from tests.support.fake_github import TOKEN
from tests.support.fake_github_nights import AGENTS, FIRST_NIGHT, Nights


def changed(hub, pull):
    return set(hub.git("diff", "--name-only", f"main...{pull['head']}").split()) - {"README.md"}


def is_open(posts):
    return [post for post in posts if post["state"] == "open"]


def answers(nights, number=1):
    return Answers(nights.root, nights.context, 77, number)


def add_case(nights, name):
    nights.write(f"cases/{name}.yaml", {"prompt": name, "graders": [{"run": "true"}]})
    nights.push()


@pytest.mark.parametrize("first", [["a flipped"], ["d new"], []])
def test_a_regression_never_shares_a_pull_request_with_a_new_case(nights, hub, first):
    add_case(nights, "d")
    nights.night(*first)
    before = {pull["number"]: changed(hub, pull) for pull in hub.pulls}
    nights.night("a flipped", "d new")
    now = {pull["number"]: changed(hub, pull) for pull in hub.pulls}
    assert sorted(map(list, now.values())) == [["baselines/a.yaml"], ["baselines/d.yaml"]]
    assert before.items() <= now.items()
    assert nights.night("a flipped", "d new").steps[1:] == []
    nights.night("a same", "d new")
    assert [changed(hub, pull) for pull in is_open(hub.pulls)] == [{"baselines/d.yaml"}]


def test_a_part_is_accepted_in_a_pull_request_of_its_own(nights, hub):
    nights.night("a flipped", "b flipped")
    url = answers(nights).accept(["b"], ["ann"], "alice")
    assert url.endswith("/pull/3") and changed(hub, hub.pulls[-1]) == {"baselines/b.yaml"}
    assert answers(nights).accept(["b"], ["ann"], "alice") == url
    with pytest.raises(UsageError, match="no change of `c`"):
        Answers(nights.root, nights.context, 78, 1).accept(["c"], [], "alice")


def test_an_edited_branch_is_called_out_once_and_rebuilt_on_request(nights, hub):
    nights.night("a flipped")
    [issue], [pull] = hub.issues, hub.pulls
    tip = hub.git("rev-parse", pull["head"])
    identity = ("-c", "user.name=A", "-c", "user.email=a@example.invalid")
    theirs = hub.git(*identity, "commit-tree", "-p", tip, "-m", "Mine", f"{tip}^{{tree}}")
    hub.git("update-ref", f"refs/heads/{pull['head']}", theirs)
    for _ in range(2):
        nights.night("a same", "b flipped")
    [comment] = hub.comments_on(pull["number"])
    assert "do not merge" in comment["body"] and "Closes" not in pull["body"]
    assert "Do not merge #2" in issue["body"]

    answers(nights, pull["number"]).rebuild()
    assert changed(hub, pull) == {"baselines/b.yaml"} and "Closes #1" in pull["body"]
    assert "Do not merge" not in issue["body"]
    with pytest.raises(UsageError, match="keeps up to date"):
        answers(nights, issue["number"]).rebuild()


def test_a_snoozed_case_is_quiet_until_its_end(nights, hub):
    nights.night("a flipped")
    entry = Ignored(
        case="a", reason="@vendor knows", until=FIRST_NIGHT.date() + datetime.timedelta(3)
    )
    answers(nights).ignore([entry], "alice")
    assert changed(hub, hub.pulls[-1]) == {"flipwatch.yaml"}
    assert "@vendor" not in hub.pulls[-1]["body"]
    hub.git("update-ref", "refs/heads/main", hub.pulls[-1]["head"])
    hub.pulls[-1]["state"] = "closed"
    nights.pull()

    nights.night("a flipped")
    assert is_open(hub.posts.values()) == [] and "(ignored)" in hub.comments[1]["body"]
    hub.requests.clear()
    nights.night("a flipped")
    assert len(hub.requests) == 1
    nights.night("a flipped")
    assert (len(is_open(hub.issues)), len(is_open(hub.pulls))) == (1, 1)
    with pytest.raises(UsageError, match="no case matches `z`"):
        Answers(nights.root, nights.context, 78, 1).ignore(
            [entry.model_copy(update={"case": "z"})], "a"
        )


def test_the_reason_is_the_rest_of_the_line():
    command = parse_command("/flipwatch snooze --reason a fix is due --case a --until 2w")
    assert (command.reason, command.cases) == ("a fix is due", ["a"])
    assert (command.until - datetime.datetime.now(datetime.UTC).date()).days == 14
    with pytest.raises(UsageError, match="a day to come"):
        parse_command("/flipwatch snooze --until 2020-01-01")


@pytest.mark.parametrize(
    "github", ["", "github: {labels: [x]}\n", "github:\n  labels: [x]  # ours\n  ignore: []\n"]
)
@pytest.mark.parametrize(
    "saved", [str.encode, lambda it: it.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_an_edit_of_the_settings_keeps_the_rest(tmp_path, github, saved):
    text = "# Café\nagents:\n  ann: {cli: claude, version: '1.0.0'}  # pinned\n"
    (path := tmp_path / "flipwatch.yml").write_bytes(saved(text + github))
    move_pin(tmp_path, "ann", "1.1.0")
    assert path.read_bytes() == saved(text.replace("1.0.0", "1.1.0") + github)
    add_ignored(tmp_path, [Ignored(release="1.10", reason="no: yes")])
    assert path.read_bytes().startswith(saved(text.replace("1.0.0", "1.1.0")))
    ignored = yaml.safe_load(path.read_bytes())["github"]["ignore"]
    assert ignored == [{"release": "1.10", "reason": "no: yes"}]


def pin(nights, version, **config):
    nights.configure(agents=AGENTS | {"ann": {"cli": "claude", "version": version}}, **config)
    nights.push()


def try_release(nights, version, *cells):
    run = nights.run(*cells, options=RunOptions(agents=[f"ann@{version}"]))
    return nights.publish(run, upgrade=True)


def test_a_release_that_holds_gets_one_pull_request_with_its_gains(nights, hub):
    nights.write("baselines/b.yaml", {"format": 1, "agents": {"ann": {"expected": "fail"}}})
    pin(nights, "1.0.0")
    gain = nights.cell("b", "flipped", verdict="pass")
    try_release(nights, "1.1.0", "a same", gain)
    [pull] = hub.posts.values()
    assert pull["title"] == "Upgrade ann to 1.1.0" and "fail → pass" in pull["body"]
    assert changed(hub, pull) == {"flipwatch.yaml", "baselines/b.yaml"}
    assert "version: 1.1.0" in hub.git("show", f"{pull['head']}:flipwatch.yaml")
    hub.requests.clear()
    nights.night("a same")
    assert len(hub.requests) <= 5 and not hub.writes

    try_release(nights, "1.2.0", "a flipped", gain)
    [issue] = hub.issues
    assert "1.2.0 is not safe" in issue["title"] and "Stay on 1.1.0" in issue["body"]
    assert "version: 1.1.0" in hub.git("show", f"{pull['head']}:flipwatch.yaml")
    pin(nights, "1.0.0", github={"ignore": [{"release": "1.2.0", "reason": "Reported."}]})
    nights.night("a same")
    assert is_open(hub.posts.values()) == [pull]

    try_release(nights, "1.3.0", "a same")
    assert (pull["title"], changed(hub, pull)) == ("Upgrade ann to 1.3.0", {"flipwatch.yaml"})
    pin(nights, "1.3.0")
    nights.night("a same")
    assert is_open(hub.posts.values()) == [] and len(hub.posts) == 2


def test_a_quiet_night_costs_no_more_for_many_open_pull_requests(nights, hub):
    pinned = {name: {"cli": "claude", "version": "1.0.0"} for name in ("cy", "di", "ed", "flo")}
    nights.configure(agents=AGENTS | pinned)
    add_case(nights, "d")
    for name in pinned:
        cell = nights.cell("a", "same").model_copy(update={"agent": name})
        nights.publish(nights.run(cell, options=RunOptions(agents=[f"{name}@1.1.0"])), upgrade=True)
    nights.night("a flipped", "d new")
    assert len(is_open(hub.pulls)) == 6
    hub.requests.clear()
    nights.night("a flipped", "d new")
    assert len(hub.requests) <= 3 and not hub.writes


def test_a_pin_that_others_share_gets_an_issue(nights, hub):
    shared = "agents:\n  ann: {cli: claude, version: &v 1.0.0}\n  bob: {cli: claude, version: *v}\n"
    nights.write("flipwatch.yaml", shared)
    nights.push()
    outcome = try_release(nights, "1.1.0", "a same")
    assert "of its own to change" in outcome.notices[0] and not hub.pulls
    assert hub.issues[0]["title"].endswith("is safe")


def test_a_transferred_issue_costs_no_other_issue(nights, hub):
    theirs = hub.add_post(title="Not the bot's", body="Mine.")
    nights.night("a flipped")
    moved = {"number": 1, "html_url": "https://github.example/acme/other/issues/1"}
    hub.posts[2].update(labels=[], state="closed", transferred=moved | {"state": "open"})
    nights.night("a flipped")
    assert len(hub.issues) == 2
    nights.night("a same", "b flipped")
    assert (theirs["body"], theirs["state"], hub.comments_on(1)) == ("Mine.", "open", [])
    assert "b flipped" in hub.issues[-1]["title"]


def test_a_branch_named_flipwatch_is_no_obstacle(nights, hub):
    nights.push("flipwatch")
    nights.night("a flipped")
    assert hub.pulls[0]["head"] == "flipwatch-baselines"


def test_suites_with_like_names_have_a_branch_each(project, hub):
    first = Nights(project, hub.origin, hub.env, "apps/web/").seed()
    project.git("remote", "remove", "origin")
    for each in (Nights(project, hub.origin, hub.env, "apps-web/").seed(), first):
        each.night("a flipped")
    assert len({pull["head"] for pull in hub.pulls}) == 2


def test_signed_commits_are_made_by_github(nights, hub):
    nights.configure(github={"signed_commits": True})
    nights.push()
    nights.night("a flipped", "a flipped bob")
    assert hub.git("log", "--format=%cn", "main..flipwatch/baselines").split() == ["GitHub"] * 2
    assert hub.git("for-each-ref", "refs/flipwatch") == ""
    assert nights.night("a flipped", "a flipped bob").steps[1:] == []


def test_under_act_only_what_the_base_holds_is_published(nights, hub):
    nights.env["ACT"] = "true"
    nights.write("cases/a.yaml", {"prompt": "Else.", "graders": [{"run": "true"}]})
    assert "uncommitted" in nights.night("b flipped").notices[0]
    nights.project.commit()
    assert "commits that `main` lacks" in nights.night("b flipped").notices[0]
    assert not hub.posts
    nights.push()
    nights.night("b flipped")
    assert hub.issues


@pytest.mark.parametrize(
    ("options", "event", "counts"),
    [
        ({}, "workflow_dispatch", True),
        ({"tags": ["smoke"]}, "schedule", True),
        ({"cases": ["a"]}, "workflow_dispatch", False),
        ({"cells": [("a", "ann")], "probes_only": True}, "schedule", False),
    ],
)
def test_only_the_nightly_run_restarts_the_watchdog(nights, hub, options, event, counts):
    nights.night("a same")
    nights.count += 5
    nights.env["GITHUB_EVENT_NAME"] = event
    nights.night("a same", options=RunOptions(**options))
    run = {"id": 9, "path": ".github/workflows/flipwatch.yml", "status": "completed"}
    hub.runs = [(run, [{"name": "Install flipwatch", "conclusion": "failure"}])]
    now = FIRST_NIGHT + datetime.timedelta(8)
    assert check_overdue(nights.root, nights.context, hours=36, now=now).overdue != counts
    assert counts or "at the step `Install flipwatch`" in hub.issues[0]["body"]


def test_an_invalid_suite_is_told_once_and_clears_itself(nights, hub):
    nights.write("cases/a.yaml", "gradres: []")
    nights.push()
    for _ in range(2):
        assert not report_trouble(nights.root, nights.context, "invalid", "cases/a.yaml:1").failures
    [issue] = hub.issues
    assert "invalid" in issue["title"] and "cases/a.yaml:1" in issue["body"] and not hub.comments
    nights.seed().night("a same")
    assert issue["state"] == "closed"


def test_a_cancelled_night_is_told_once_and_clears_itself(nights, hub):
    nights.env["GITHUB_EVENT_NAME"] = "schedule"
    for _ in range(2):
        nights.night("a same", cancelled=True)
    [issue] = hub.issues
    assert "did not finish" in issue["title"] and not hub.comments
    nights.night("a same")
    assert issue["state"] == "closed"


def test_an_expired_token_is_told_with_the_workflows_own(nights, hub):
    nights.env |= {"GITHUB_TOKEN": "ghs_spent", "FLIPWATCH_WORKFLOW_TOKEN": TOKEN}
    publish(nights.root, nights.run("a same"), with_working_token(nights.context))
    [issue] = hub.issues
    assert "refuses the bot's token" in issue["title"]
    nights.env["GITHUB_TOKEN"] = TOKEN
    nights.night("a same")
    assert issue["state"] == "closed"


def test_an_upgrade_names_the_ignored_case_that_it_loses(nights, hub):
    pin(nights, "1.0.0", github={"ignore": [{"case": "a", "reason": "x", "until": "2099-01-01"}]})
    try_release(nights, "1.1.0", "a flipped", "b same")
    assert "cases that you ignore:** `a` on `ann`: pass → fail" in hub.pulls[0]["body"]


def test_a_dismissed_pull_request_costs_no_request(nights, hub):
    nights.night("a edited")
    hub.pulls[0]["state"] = "closed"
    nights.night("a edited")
    hub.requests.clear()
    nights.night("a edited")
    assert len(hub.requests) == 1


def test_a_fact_can_be_named_and_options_may_follow_the_reason():
    line = "/flipwatch snooze --case `audit/shell/git push --force` --reason flaky --agent=ann"
    command = parse_command(line)
    assert (command.cases, command.agents) == (["audit/shell/git push --force"], ["ann"])
