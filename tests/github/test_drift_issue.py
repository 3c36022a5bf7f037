"""One issue for each agent's flips: rules 5 and 7."""

import pytest

from flipwatch.github.api.client import Client
from flipwatch.github.publish import markers
from flipwatch.github.publish.markers import listed_cells
from flipwatch.model.baseline import Baseline
from flipwatch.model.report import Culprit, Exhibit, RunOptions
from tests.support.fake_github import BOT

CULPRIT = Culprit(
    last_unchanged="1.9.0",
    first_changed="1.9.1",
    summary="The system prompt lost a rule.",
    diff="-Read AGENTS.md first.",
    pin="version: 1.9.0",
    reproduction="sh reproduce.sh",
)


def test_an_issue_for_each_agent_says_what_changed_and_how_to_see_it(nights, hub):
    hub.permissions["carol"] = "write"
    nights.configure(github={"labels": ["drift", "agents"], "assignees": "carol"})
    flip = nights.cell(
        "a",
        "flipped",
        baseline=Baseline(expected="pass", passed=10, trials=10, version="1.0.0"),
        since="2026-02-27",
        owners=["dana", "@acme/infra", "<b>x</b>"],
        changes=["AGENTS.md changed"],
        exhibit=Exhibit(reasons=["frozen.txt was edited"], diff="-keep", tool_calls=["rm -r x"]),
    )
    nights.night(flip, "b flipped", "c same", "a flipped bob")
    ann, bob = hub.issues
    assert (ann["title"], bob["title"]) == ("ann: 2 cases flipped", "bob: a flipped (pass → fail)")
    assert (ann["labels"], ann["assignees"]) == (["drift", "agents"], ["carol"])
    wanted = ["pass → fail", "2026-02-27", "1.0.0 → 2.0.0", "frozen.txt was edited", "-keep"]
    wanted += ["rm -r x", "AGENTS.md changed", "flipwatch run --case a --agent ann"]
    wanted += ["Owners: @acme/infra @dana\n", "/actions/runs/1001", "/blob/main/cases/a.yaml"]
    assert [text for text in wanted if text not in ann["body"]] == []
    assert listed_cells(Client(nights.context), ann["number"]) == [("a", "ann"), ("b", "ann")]


def test_the_same_facts_on_another_night_write_nothing(nights, hub):
    run = nights.run("a flipped", "b error", "c flipped bob")
    nights.publish(run)
    branches = hub.git("for-each-ref")
    hub.requests.clear()
    assert nights.publish(run).steps == []
    assert hub.git("for-each-ref") == branches
    outcome = nights.night("a flipped", "b error", "c flipped bob")
    assert [step.target for step in outcome.steps] == ["the branch flipwatch-data"]
    assert hub.writes == []


def test_it_is_edited_in_place_commented_on_for_a_change_and_closed_on_recovery(nights, hub):
    nights.night("a flipped")
    nights.night(nights.cell("a", "flipped", version="2.0.1"))
    [issue] = hub.issues
    assert "still on 2.0.1" in issue["body"] and not hub.comments
    nights.night("a same", nights.cell("b", "flipped", owners=["dana"]))
    [comment] = hub.comments_on(1)
    assert "New:\n\n- `b` on `ann`" in comment["body"] and "@dana" in comment["body"]
    assert "`a` on `ann`: pass → fail (recovered)" in comment["body"]
    assert "`a`" not in issue["body"] and issue["title"] == "ann: b flipped (pass → fail)"
    nights.night("a same", "b same")
    assert (issue["state"], len(hub.comments_on(1))) == ("closed", 2)
    nights.night("b flipped")
    assert [each["state"] for each in hub.issues] == ["closed", "open"]


@pytest.mark.parametrize("later", ["b same", "a skipped", "a error", "a suspect", "a same bob"])
def test_a_flip_stands_until_its_cell_is_seen_to_recover(nights, hub, later):
    nights.night("a flipped")
    nights.night(later)
    nights.night("c flipped")
    assert hub.issues[0]["state"] == "open" and hub.issues[0]["title"] == "ann: 2 cases flipped"
    assert "expected: fail" in hub.git("show", "flipwatch/baselines:baselines/a.yaml")


@pytest.mark.parametrize(
    "options",
    [{"agents": ["ann@1.0.0"]}, {"controls": True}, {"reproduce": True}, {"timeout": 1}],
    ids=lambda options: next(iter(options)),
)
def test_an_experiment_opens_and_closes_nothing(nights, hub, options):
    nights.night("a flipped")
    hub.requests.clear()
    outcome = nights.night("a same", "b flipped", "c error", options=RunOptions(**options))
    assert (outcome.steps, hub.requests) == ([], [])


def test_a_cancelled_run_reports_its_flips_and_nothing_else(nights, hub):
    nights.night("a flipped")
    nights.night("a same", "b flipped", "c error", cancelled=True)
    assert [(each["title"], each["state"]) for each in hub.issues] == [
        ("ann: 2 cases flipped", "open")
    ]


def test_a_run_on_another_branch_or_with_another_model_publishes_nothing(nights, hub):
    nights.night(nights.cell("a", "new", "ann:big"), options=RunOptions(models=["big"]))
    nights.env["GITHUB_REF"] = "refs/heads/feature"
    assert "on `feature`" in nights.night("a flipped").notices[0]
    assert hub.writes == []


def test_an_older_run_published_late_changes_nothing(nights, hub):
    older = nights.run("a same", "b flipped")
    nights.night("a flipped", "b same")
    hub.requests.clear()
    nights.publish(older)
    assert hub.writes == []


def test_the_release_leads_and_is_kept_on_later_nights(nights, hub):
    nights.night("a flipped")
    nights.night(nights.cell("a", "flipped", culprit=CULPRIT))
    nights.night("a flipped")
    [issue] = hub.issues
    assert issue["title"] == "ann: a flipped (pass → fail) in 1.9.1"
    order = ["changed in 1.9.1", CULPRIT.diff, CULPRIT.pin, CULPRIT.reproduction, "| Case |"]
    places = [issue["body"].index(text) for text in order]
    assert places == sorted(places)


def test_closed_by_a_person_it_stays_closed_for_those_flips(nights, hub):
    nights.night("a flipped", "b flipped")
    hub.issues[0]["state"] = "closed"
    nights.night("a flipped", "b flipped")
    nights.night("a flipped", "b same")
    assert [each["state"] for each in hub.issues] == ["closed"] and not hub.comments
    nights.night("a flipped", "b flipped")
    assert [each["state"] for each in hub.issues] == ["closed", "open"]


def test_a_persons_title_and_notes_survive_an_update(nights, hub):
    nights.night("a flipped")
    [issue] = hub.issues
    issue["title"] = "Hooks are broken"
    issue["body"] = f"On it.\n\n{issue['body']}\n\nAsked the vendor.".replace("\n", "\r\n")
    nights.night("a flipped", "b flipped")
    nights.night("a flipped", "b flipped", "c flipped")
    assert issue["title"] == "Hooks are broken" and "3 cases flipped" in issue["body"]
    assert issue["body"].startswith("On it.") and issue["body"].endswith("Asked the vendor.")


@pytest.mark.parametrize(
    "edit", [lambda body: body.replace("What to do", "Mine"), lambda body: "All mine."]
)
def test_a_text_that_a_person_rewrote_is_never_touched(nights, hub, edit):
    nights.night("a flipped")
    [issue] = hub.issues
    theirs = issue["body"] = edit(issue["body"])
    nights.night("a flipped", "b flipped")
    nights.night("a flipped", "b flipped")
    [comment] = hub.comments_on(1)
    assert "flipwatch run --case b" in comment["body"]
    assert listed_cells(Client(nights.context), 1) == [("a", "ann"), ("b", "ann")]
    nights.night("a same", "b same")
    assert hub.issues == [issue] and (issue["body"], issue["state"]) == (theirs, "closed")


def test_a_marker_that_a_stranger_pasted_is_not_obeyed(nights, hub):
    item = markers.Item("a", "ann", "flipped", "pass → fail")
    body = markers.write(markers.Marker(topic="drift/ann", items=[item]), lambda *_: "Hello")
    for state in ("open", "closed"):
        hub.add_post(body=body, state=state, labels=["flipwatch"])
    nights.night("a flipped")
    assert [each["user"] for each in hub.issues] == ["someone", "someone", BOT]
    assert hub.issues[0]["body"] == body and listed_cells(Client(nights.context), 1) == []


def test_a_flip_closes_when_it_is_accepted_or_its_case_is_deleted(nights, hub, project):
    nights.night("a flipped", "b flipped")
    nights.write("baselines/a.yaml", {"format": 1, "agents": {"ann": {"expected": "fail"}}})
    project.git("rm", "-q", "cases/b.yaml", "baselines/b.yaml")
    nights.push()
    nights.night("c same")
    told = hub.comments_on(1)[0]["body"]
    assert "(accepted)" in told and "(removed)" in told
    assert [each["state"] for each in hub.posts.values()] == ["closed", "closed"]


def test_a_note_on_a_baseline_accepts_nothing(nights, hub):
    nights.night("a flipped")
    noted = {"expected": "pass", "passed": 10, "trials": 10, "action": "Looking into it"}
    nights.write("baselines/a.yaml", {"format": 1, "agents": {"ann": noted}})
    nights.push()
    nights.night("b same")
    assert [each["state"] for each in hub.posts.values()] == ["open", "open"]


def test_a_lost_data_branch_loses_no_flip_and_makes_no_second_issue(nights, hub):
    nights.night("a flipped", "b flipped")
    hub.git("branch", "-D", "flipwatch-data")
    nights.night("b flipped", "c flipped")
    [issue] = hub.issues
    assert "not judged since:\n\n- `a` on `ann`" in issue["body"] and len(hub.pulls) == 1
    nights.night("b same", "c same")
    assert issue["state"] == "open"
    nights.night("a same")
    assert issue["state"] == "closed"


def test_of_two_issues_that_a_race_opened_one_is_closed(nights, hub):
    nights.night("a flipped")
    twin = hub.add_post(user=BOT, body=hub.issues[0]["body"], labels=["flipwatch"])
    nights.night("a flipped")
    assert [each["state"] for each in hub.issues] == ["open", "closed"]
    assert "same as #1" in twin["body"]


def test_an_assignee_who_has_left_costs_only_the_assignment(nights, hub):
    nights.configure(github={"assignees": "gone"})
    assert "`github.assignees` was refused" in nights.night("a flipped").notices[0]
    assert hub.issues[0]["labels"] == ["flipwatch"]


def test_every_kind_of_baseline_is_published_alike(nights, hub):
    def flip(case, kind, expected, verdict, agent="ann"):
        proposed = Baseline(kind=kind, expected=verdict, run="night-001")
        fields = {"kind": kind, "expected": expected, "verdict": verdict, "proposed": proposed}
        return nights.cell(case, "flipped", agent, **fields)

    nights.night(flip("agent/ann", "agent", "steady", "worse"), "a flipped")
    nights.night(flip("rubric/tests", "rubric", "ok", "rot", agent="work"))
    nights.night("b same")
    assert [(each["title"], each["state"]) for each in hub.issues] == [
        ("ann: 2 cases flipped", "open"),
        ("work: rubric/tests flipped (ok → rot)", "open"),
    ]
    assert "3 baselines" in hub.pulls[0]["title"]
