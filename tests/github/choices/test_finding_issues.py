"""Which issue is the bot's: after a lost state, a race, a deletion, and among other people's."""

import pytest

from flipwatch.github.api import client
from flipwatch.github.api.context import Issue
from flipwatch.github.publish import markers
from flipwatch.github.publish.issues import CLOSED_PAGES
from flipwatch.github.publish.state import PostState
from tests.github.choices.world import listed, steps
from tests.support.fake_github import BOT


def flips(cases):
    return [markers.Item(case, "ann", "flipped", "pass → fail") for case in cases]


def marked(cases, topic="drift/ann", **fields):
    marker = markers.Marker(topic=topic, items=flips(cases), **fields)
    return markers.write(marker, lambda *_: "Flipped.")


def add_issue(hub, cases, topic="drift/ann", **fields):
    """As an earlier run of the bot left it."""
    usual = {"user": BOT, "labels": ["flipwatch"]}
    usual["body"] = marked(cases, topic, title=markers.digest("Something"))
    return hub.add_post(**usual | fields)


@pytest.fixture
def one_to_a_page(monkeypatch):
    monkeypatch.setattr(client, "PAGE_SIZE", 1)


def test_a_lost_state_loses_no_flip_and_makes_no_second_issue(bot, hub):
    bot.night("a flipped", "b flipped")
    bot.lose_state()
    assert steps(bot.night("b flipped")) == ["edit issue #1"]
    [issue] = hub.issues
    assert "not judged since:\n\n- `a` on `ann`" in issue["body"]
    assert sorted(listed(issue)) == ["a", "b"]
    [comment] = bot.night("b same").steps
    assert "`b`" in comment.text and "`a`" not in comment.text
    assert issue["state"] == "open"


@pytest.mark.parametrize(
    ("lost", "later", "cancelled", "state"),
    [
        ("flipped", "a same", False, "closed"),
        ("flipped", "a same", True, "open"),
        ("flipped", "a suspect", False, "open"),
        ("flipped", "a same bob", False, "open"),
        ("error", "a suspect", False, "closed"),
        ("error", "a skipped", False, "open"),
    ],
)
def test_a_finished_run_can_end_what_the_state_has_lost(bot, hub, lost, later, cancelled, state):
    bot.night(f"a {lost}")
    bot.lose_state()
    bot.night(later, cancelled=cancelled)
    assert hub.issues[0]["state"] == state


def test_a_lost_state_does_not_bring_back_an_issue_that_a_person_closed(bot, hub):
    bot.night("a flipped")
    hub.issues[0]["state"] = "closed"
    bot.lose_state()
    assert steps(bot.night("a flipped")) == []


def test_after_a_lost_state_an_issue_that_the_bot_closed_dismisses_nothing(bot, hub):
    bot.night("a flipped")
    bot.night("a same")
    bot.lose_state()
    assert steps(bot.night("a flipped")) == ["open an issue"]


def test_of_several_closed_issues_the_latest_says_what_was_dismissed(bot, hub):
    for cases in ("a", "b", "c"):
        add_issue(hub, cases, state="closed")
    assert steps(bot.night("c flipped")) == []
    assert steps(bot.night("a flipped", "c same")) == ["open an issue"]


def test_an_issue_whose_opening_was_not_recorded_is_taken_up_and_labelled(bot, hub):
    first, second = add_issue(hub, "a", labels=[]), add_issue(hub, "a", labels=[])
    assert steps(bot.night("a flipped")) == ["edit issue #1"]
    assert (first["labels"], second["labels"]) == (["flipwatch"], [])


def test_an_open_issue_is_found_behind_any_number_of_others(bot, hub, one_to_a_page):
    add_issue(hub, "a", labels=[])
    for _ in range(CLOSED_PAGES + 1):
        hub.add_post()
    assert steps(bot.night("a flipped")) == ["edit issue #1"]


@pytest.mark.parametrize(("updated", "done"), [(1, []), (0, ["open an issue"])])
def test_only_issues_that_were_closed_lately_are_searched(bot, hub, one_to_a_page, updated, done):
    add_issue(hub, "a", state="closed", updated=updated)
    for _ in range(CLOSED_PAGES):
        hub.add_post(state="closed")
    assert steps(bot.night("a flipped")) == done


def test_an_issue_that_lost_its_label_is_fetched_by_number_with_no_search(bot, hub):
    bot.night("a flipped")
    hub.issues[0]["labels"] = []
    bot.night("a flipped")
    assert len(hub.requests) == 2


def test_a_deleted_issue_is_opened_again_while_its_flip_stands(bot, hub):
    bot.night("a flipped")
    hub.add_post()
    del hub.posts[1]
    assert steps(bot.night("a flipped")) == ["open an issue"]


def test_a_deleted_issue_is_not_searched_for_once_its_flip_is_over(bot, hub):
    bot.night("a flipped")
    del hub.posts[1]
    bot.night("a same")
    assert len(hub.requests) == 2 and bot.state.threads == {}


def test_a_flip_that_ends_before_its_issue_could_be_opened_leaves_nothing(bot, hub):
    hub.read_only = True
    bot.night("a flipped", may_fail=True)
    assert steps(bot.night("a same")) == [] and bot.state.threads == {}


def test_an_issue_whose_opening_was_not_recorded_is_closed_on_recovery(bot, hub):
    add_issue(hub, "a", labels=[])
    bot.state.threads["drift/ann"] = PostState()
    assert steps(bot.night("a same")) == ["comment issue #1", "close issue #1"]


def test_an_open_issue_is_preferred_to_the_closed_one_on_record(bot, hub):
    bot.night("a flipped")
    hub.issues[0]["state"] = "closed"
    add_issue(hub, "a", labels=[])
    assert steps(bot.night("b flipped")) == ["comment issue #2", "edit issue #2"]


def test_the_closed_issue_on_record_is_preferred_to_its_closed_twin(bot, hub):
    bot.night("a flipped")
    hub.issues[0]["state"] = "closed"
    add_issue(hub, "", state="closed")
    assert steps(bot.night("a flipped")) == []


def test_of_two_issues_that_a_race_opened_the_later_is_closed(bot, hub):
    first, twin = add_issue(hub, "a"), add_issue(hub, "a")
    closing = bot.night("a flipped").steps[0]
    assert (closing.action, closing.target) == ("close", "issue #2")
    assert closing.url.endswith("/issues/2")
    assert (first["state"], twin["state"]) == ("open", "closed")
    assert (twin["state_reason"], twin["title"]) == ("not_planned", "Something")
    assert "same as #1" in twin["body"] and listed(twin) == []


def test_the_issue_on_record_is_kept_even_if_its_twin_is_older(bot, hub):
    twin, kept = add_issue(hub, "a"), add_issue(hub, "a")
    bot.state.threads["drift/ann"] = PostState(number=2, items=flips("a"))
    bot.night("a flipped")
    assert (twin["state"], kept["state"]) == ("closed", "open")


@pytest.mark.parametrize(("cases", "fields"), [("a", {"state_reason": "reopened"}), ("", {})])
def test_a_twin_that_a_person_reopened_is_left_open(bot, hub, cases, fields):
    bot.night("a flipped")
    add_issue(hub, cases, **fields)
    assert steps(bot.night("a flipped")) == []


@pytest.mark.parametrize("state", ["open", "closed"])
def test_a_marker_that_a_stranger_pasted_is_not_obeyed(bot, hub, state):
    add_issue(hub, "a", user="someone", state=state)
    assert steps(bot.night("a flipped")) == ["open an issue"]


def test_an_issue_on_a_topic_that_this_release_does_not_know_is_left_alone(bot, hub):
    add_issue(hub, "a", "later/ann")
    assert steps(bot.night("a same")) == []


@pytest.mark.parametrize(("ours", "theirs"), [("", "x/"), ("x/", ""), ("x/", "y/")])
def test_suites_in_one_repository_keep_to_their_own_issues(bot, hub, ours, theirs):
    bot.folder = theirs
    bot.night("a flipped")
    bot.folder = ours
    bot.lose_state()
    assert steps(bot.night("a flipped")) == ["open an issue"]
    assert list(bot.state.threads) == ["drift/ann"]
    bot.lose_state()
    assert steps(bot.night("a same")) == ["comment issue #2", "close issue #2"]


@pytest.mark.parametrize(
    ("body", "on_record", "shown"),
    [
        (marked("a"), 1, "a"),
        (marked("a").replace("Flipped.", "Mine."), 1, "ab"),
        (marked("a", partial=True), 1, "ab"),
        ("Mine.", 1, "ab"),
        (marked("a").replace("Flipped.", "Mine."), 2, "a"),
        ("Mine.", 2, ""),
    ],
    ids=["intact", "edited", "too-many-to-mark", "erased", "edited-unknown", "erased-unknown"],
)
def test_what_a_post_has_told_is_read_from_its_marker_unless_the_state_knows_better(
    body, on_record, shown
):
    record = PostState(number=on_record, items=flips("ab"))
    assert record.shown(Issue(number=1, body=body)) == flips(shown)
