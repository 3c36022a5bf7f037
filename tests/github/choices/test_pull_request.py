"""When the rolling pull request is opened, rebuilt, left alone and withdrawn."""

import re

import pytest

from tests.github.choices.world import cell, correction, listed, steps

BRANCH = "flipwatch/baselines"
PUSH, DELETE = f"push the branch {BRANCH}", f"delete the branch {BRANCH}"
OPEN, EDIT, CLOSE = "open a pull request", "edit pull request #1", "close pull request #1"


@pytest.fixture(autouse=True)
def with_pull_request(bot):
    bot.settings["pull_request"] = True


def push_as_a_person(hub):
    hub.origin.branches[BRANCH] = hub.origin.commit("theirs", "Add notes")
    return hub.origin.branches[BRANCH]


def close(hub):
    hub.pulls[-1].update(state="closed", sha=hub.origin.branches[BRANCH])


def closes(hub):
    return [int(number) for number in re.findall(r"Closes #(\d+)", hub.pulls[-1]["body"])]


def asked_about_pulls(hub):
    return [request for request in hub.requests if "/pulls" in request.path]


@pytest.mark.parametrize("status", ["flipped", "new", "edited"])
def test_a_flipped_new_or_edited_cell_is_proposed(bot, hub, status):
    assert steps(bot.night(f"a {status}"))[-2:] == [PUSH, OPEN]
    [pull] = hub.pulls
    assert (pull["head"], pull["base"], pull["labels"]) == (BRANCH, "main", ["flipwatch"])
    assert listed(pull) == ["a"]


def test_a_quiet_correction_opens_nothing_but_rides_along(bot, hub):
    bot.night(correction("a"))
    assert asked_about_pulls(hub) == [] and hub.origin.branches == {}
    bot.night("b edited")
    assert hub.pulls[0]["title"] == "Update 2 baselines of ann"
    assert steps(bot.night("b same")) == [CLOSE, DELETE]
    assert bot.state.threads == {}


def test_the_same_changes_on_another_night_cost_one_look_and_no_write(bot, hub):
    bot.night("a edited")
    assert steps(bot.night("a edited")) == []
    assert len(asked_about_pulls(hub)) == 1


def test_it_is_rebuilt_when_its_changes_or_the_base_branch_move(bot, hub):
    bot.night("a edited")
    first = hub.origin.branches[BRANCH]
    assert steps(bot.night("b edited")) == [PUSH, EDIT]
    assert listed(hub.pulls[0]) == ["a", "b"] and hub.origin.branches[BRANCH] != first
    bot.base_commit = "two"
    assert steps(bot.night()) == [PUSH]


def test_it_is_withdrawn_when_nothing_is_left_and_made_anew_for_the_next_change(bot, hub):
    bot.night("a edited")
    outcome = bot.night("a same")
    assert steps(outcome) == [CLOSE, DELETE] and outcome.steps[0].url.endswith("/pull/1")
    [pull] = hub.pulls
    assert (pull["state"], pull["title"]) == ("closed", "Update 1 baseline of ann")
    assert "Nothing is left to accept" in pull["body"] and hub.origin.branches == {}
    bot.night("a same")
    assert asked_about_pulls(hub) == []
    assert steps(bot.night("a edited")) == [PUSH, OPEN]


def test_one_that_the_bot_withdrew_dismisses_nothing(bot, hub):
    bot.night("a edited")
    bot.overtaken = {"a"}
    assert steps(bot.night()) == [CLOSE, DELETE]
    assert steps(bot.night()) == [] and len(asked_about_pulls(hub)) == 1
    assert list(bot.state.threads) == ["baselines"]
    bot.overtaken = set()
    assert steps(bot.night()) == [PUSH, OPEN]


@pytest.mark.parametrize("rewritten", [{}, {"body": "No."}], ids=["as-it-was", "rewritten"])
def test_closed_by_a_person_it_stays_closed_until_there_is_something_new(bot, hub, rewritten):
    bot.night("a edited", "b edited")
    close(hub)
    hub.pulls[0].update(rewritten)
    bot.base_commit = "two"
    for cells in (["a edited", "b edited"], ["a edited", "b same"], ["a edited"]):
        assert steps(bot.night(*cells)) == []
    assert steps(bot.night("c edited")) == [PUSH, OPEN]


def test_closed_by_a_person_it_loses_only_its_branch_when_nothing_is_left(bot, hub):
    bot.night("a edited")
    close(hub)
    assert steps(bot.night("a same")) == [DELETE]
    assert len(asked_about_pulls(hub)) == 1


def test_after_a_merge_that_deleted_the_branch_nothing_is_left_to_do(bot, hub):
    bot.night("a edited")
    close(hub)
    hub.origin.branches.clear()
    assert steps(bot.night("a same")) == [] and bot.state.threads == {}


def test_a_label_that_a_person_took_off_stays_off(bot, hub):
    bot.night("a edited")
    hub.pulls[0]["labels"] = []
    assert steps(bot.night("b edited")) == [PUSH, EDIT] and hub.pulls[0]["labels"] == []


def test_once_a_person_has_pushed_it_is_neither_rebuilt_nor_withdrawn(bot, hub):
    bot.night("a edited")
    theirs = push_as_a_person(hub)
    outcome = bot.night("b edited")
    [notice] = outcome.notices
    assert steps(outcome) == ["comment pull request #1"]
    assert f"`{BRANCH}`, so it is left alone" in notice
    assert steps(bot.night("a same", "b same")) == []
    assert (hub.origin.branches[BRANCH], hub.pulls[0]["state"]) == (theirs, "open")


def test_deleting_a_branch_that_a_person_pushed_to_has_it_rebuilt(bot, hub):
    bot.night("a edited")
    push_as_a_person(hub)
    hub.origin.branches.clear()
    assert steps(bot.night("b edited")) == [PUSH, EDIT]


def test_a_persons_commits_are_overwritten_once_a_closed_pull_request_keeps_them(bot, hub):
    bot.night("a edited")
    push_as_a_person(hub)
    close(hub)
    assert steps(bot.night("b edited")) == [PUSH, OPEN]


def test_a_persons_commits_that_came_after_the_closing_are_not_overwritten(bot, hub):
    bot.night("a edited")
    close(hub)
    push_as_a_person(hub)
    assert steps(bot.night("b edited")) == []


def test_a_persons_own_branch_of_that_name_is_not_overwritten(bot, hub):
    push_as_a_person(hub)
    assert steps(bot.night("a edited")) == []


def test_a_lost_state_makes_no_second_pull_request(bot, hub):
    bot.night("a edited")
    bot.lose_state()
    assert steps(bot.night("a edited", "b edited")) == [PUSH, EDIT]


def test_after_a_lost_state_the_last_one_that_a_person_closed_still_counts(bot, hub):
    for case in "abc":
        bot.night(f"{case} edited")
        close(hub)
    bot.lose_state()
    assert steps(bot.night("a edited", "b edited", "c edited")) == []


def test_what_a_person_dismissed_is_not_undone_by_another_closed_one_from_the_branch(bot, hub):
    bot.night("a edited")
    close(hub)
    hub.add_post(head=BRANCH, state="closed")
    assert steps(bot.night("a edited")) == []


def test_one_that_a_person_opened_from_the_branch_is_taken_up(bot, hub):
    bot.night("a edited")
    close(hub)
    theirs = hub.add_post(head=BRANCH, body="By hand.")
    assert steps(bot.night("b edited")) == [PUSH]
    assert (theirs["body"], theirs["labels"]) == ("By hand.", ["flipwatch"])
    assert steps(bot.night("a same", "b same")) == ["close pull request #2", DELETE]


def test_the_link_to_open_it_by_hand_goes_with_the_branch(bot, hub):
    hub.may_open_pulls = False
    assert steps(bot.night("a edited")) == [PUSH]
    assert f"/compare/main...{BRANCH}" in bot.state.compare_url
    assert steps(bot.night("a same")) == [DELETE] and bot.state.compare_url is None


def test_with_no_remote_it_is_opened_and_nothing_is_pushed(bot, hub):
    bot.remote = None
    push_as_a_person(hub)
    assert steps(bot.night("a edited")) == [OPEN]
    assert steps(bot.night("a same")) == []


def test_a_merge_closes_the_drift_issues_that_it_settles_and_no_other_kind(bot, hub):
    bot.night("a flipped bob", "b error")
    bot.night("a flipped", "c edited")
    assert closes(hub) == [1, 4]


def test_a_merge_does_not_close_the_not_judged_issue_of_a_cell_that_it_accepts(bot, hub):
    bot.night("a edited")
    bot.night("a error")
    assert len(hub.issues) == 1 and closes(hub) == []


def test_a_merge_closes_no_issue_that_it_leaves_a_flip_in(bot, hub):
    bot.night("a flipped", cell("b flipped", proposed=None))
    assert closes(hub) == []
    bot.night("b flipped")
    assert closes(hub) == [1]


def test_it_does_not_name_an_issue_that_is_closed_already(bot, hub):
    bot.night("a flipped")
    hub.issues[0]["state"] = "closed"
    bot.night("a flipped")
    assert closes(hub) == []


def test_it_does_not_name_an_issue_that_could_not_be_opened(bot, hub):
    hub.fault = lambda request: "403" if request.path.endswith("/issues") else None
    bot.night("a flipped", may_fail=True)
    assert hub.issues == [] and "Closes" not in hub.pulls[0]["body"]
