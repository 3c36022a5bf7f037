"""When an issue is opened, edited, commented on and closed, and how people outrank the bot."""

import pytest

from flipwatch.github.publish.issues import Issues, topic_of
from tests.github.choices.world import accepting, cell, evening, listed, report, steps

URL = "https://github.example/acme/widgets/issues/1"


def states(hub):
    return [issue["state"] for issue in hub.issues]


def test_each_agent_with_a_flip_gets_an_issue_and_all_errors_share_one(bot, hub):
    bot.night("a flipped", "b flipped", "a flipped bob", "c error", "c error bob")
    assert [issue["title"] for issue in hub.issues] == [
        "ann: 2 cases flipped",
        "bob: a flipped (pass → fail)",
        "2 cases could not be judged: auth",
    ]


def test_a_night_with_no_flip_or_error_opens_no_issue(bot, hub):
    bot.night("a same", "b new", "c edited", "a suspect bob", "b skipped bob")
    assert hub.writes == []


@pytest.mark.parametrize("labels", [["flipwatch"], []])
def test_a_night_with_no_news_costs_one_request(bot, hub, labels):
    bot.settings["labels"] = labels
    for _ in range(3):
        bot.night("a flipped", "b error")
    assert len(hub.requests) == 1 and hub.writes == []


def test_a_later_version_is_worth_an_edit_but_no_comment(bot, hub):
    bot.night("a flipped")
    [edit] = bot.night(cell("a flipped", version="2.1")).steps
    assert (edit.action, edit.target, edit.url) == ("edit", "issue #1", URL)
    assert "still on 2.1" in edit.text and edit.text in hub.issues[0]["body"]


@pytest.mark.parametrize(
    ("later", "told", "left"),
    [
        ("c flipped", "New:\n\n- `c` on `ann`: pass → fail", ["a", "b", "c"]),
        ("a same", "Resolved:\n\n- `a` on `ann`: pass → fail (recovered)", ["b"]),
        (cell("a flipped", verdict="flaky"), "New:\n\n- `a` on `ann`: pass → flaky", ["a", "b"]),
    ],
    ids=["begins", "ends", "changes-its-verdict"],
)
def test_a_comment_tells_of_a_flip_that_begins_ends_or_changes(bot, hub, later, told, left):
    bot.night("a flipped", "b flipped")
    comment, edit = bot.night(later).steps
    assert (comment.action, comment.text, edit.action) == ("comment", told, "edit")
    assert listed(hub.issues[0]) == left and states(hub) == ["open"]


def test_the_issue_is_closed_when_its_last_flip_ends_and_is_then_forgotten(bot, hub):
    bot.night("a flipped")
    outcome = bot.night("a same")
    assert steps(outcome) == ["comment issue #1", "close issue #1"]
    assert outcome.steps[-1].url == URL
    assert (states(hub), hub.issues[0]["state_reason"]) == (["closed"], "completed")
    assert bot.state.threads == {}


def test_a_flip_that_returns_gets_another_issue(bot, hub):
    for status in ("flipped", "same", "flipped"):
        bot.night(f"a {status}")
    assert states(hub) == ["closed", "open"]


def test_the_not_judged_issue_closes_when_each_cell_is_judged_again(bot, hub):
    bot.night("a error", "b error")
    bot.night("a same", "b skipped")
    assert (states(hub), listed(hub.issues[0])) == (["open"], ["b"])
    bot.night("b suspect")
    assert states(hub) == ["closed"]


def test_an_overdue_run_is_reported_until_a_run_finishes(bot, hub):
    bot.state.heartbeat, bot.state.overdue_hours = evening(1), 36
    bot.publish()
    assert [issue["title"] for issue in hub.issues] == ["The scheduled run is overdue"]
    bot.night("a same", started=evening(4))
    assert states(hub) == ["closed"]


def test_an_issue_that_a_person_closed_stays_closed_until_something_new_flips(bot, hub):
    bot.night("a flipped", "b flipped")
    hub.issues[0]["state"] = "closed"
    for cells in (["a flipped", "b flipped"], ["a flipped", "b same"], ["a flipped"]):
        assert steps(bot.night(*cells)) == []
    bot.night("a flipped", "c flipped")
    assert states(hub) == ["closed", "open"] and listed(hub.issues[1]) == ["a", "c"]


def test_an_issue_that_a_person_closed_costs_no_requests_of_its_own(bot, hub):
    bot.night("a flipped")
    hub.issues[0]["state"] = "closed"
    bot.night("a flipped")
    for _ in range(2):
        bot.night("a flipped")
        assert len(hub.requests) == 1


@pytest.mark.parametrize("nights_between", [0, 1])
def test_an_issue_that_a_person_closed_is_forgotten_in_silence_on_recovery(
    bot, hub, nights_between
):
    bot.night("a flipped")
    hub.issues[0]["state"] = "closed"
    for _ in range(nights_between):
        bot.night("a flipped")
    assert steps(bot.night("a same")) == [] and bot.state.threads == {}


def test_a_merge_that_closes_the_issue_dismisses_no_other_flip(bot, hub):
    bot.night("a flipped", "b flipped")
    hub.issues[0]["state"], bot.base = "closed", accepting("a")
    bot.night("b flipped")
    assert states(hub) == ["closed", "open"] and listed(hub.issues[1]) == ["b"]


def test_a_merge_that_accepts_every_flip_leaves_nothing_to_do(bot, hub):
    bot.night("a flipped")
    hub.issues[0]["state"], bot.base = "closed", accepting("a")
    assert steps(bot.night("b same")) == []


def test_accepting_one_flip_later_does_not_bring_back_the_dismissed_others(bot, hub):
    bot.night("a flipped", "b flipped")
    hub.issues[0]["state"] = "closed"
    bot.night("a flipped", "b flipped")
    bot.base = accepting("a")
    assert steps(bot.night("b flipped")) == []


@pytest.mark.parametrize("rewritten", [{}, {"body": "Mine."}], ids=["as-it-was", "rewritten"])
def test_an_issue_that_a_person_closed_and_reopened_is_kept_up_again(bot, hub, rewritten):
    bot.night("a flipped")
    hub.issues[0].update(state="closed", **rewritten)
    bot.night("a flipped")
    hub.issues[0]["state"] = "open"
    assert steps(bot.night("a flipped")) == []
    assert steps(bot.night("a same")) == ["comment issue #1", "close issue #1"]


def test_an_issue_that_a_person_reopened_after_a_recovery_is_theirs_to_close(bot, hub):
    bot.night("a flipped")
    bot.night("a same")
    hub.issues[0]["state"] = "open"
    bot.settings["labels"] = ["flipwatch", "agents"]
    bot.night("a same")
    assert hub.writes == [] and bot.state.threads == {}
    assert steps(bot.night("b flipped")) == ["comment issue #1", "edit issue #1"]


@pytest.mark.parametrize("left", [["flipwatch"], ["agents"], []])
def test_a_label_that_a_person_took_off_stays_off(bot, hub, left):
    bot.settings["labels"] = ["flipwatch", "agents"]
    bot.night("a flipped")
    hub.issues[0]["labels"] = list(left)
    assert steps(bot.night("b flipped")) == ["comment issue #1", "edit issue #1"]
    assert steps(bot.night("a same", "b same")) == ["comment issue #1", "close issue #1"]
    assert hub.issues[0]["labels"] == left


def test_a_persons_title_and_notes_survive_an_update(bot, hub):
    bot.night("a flipped")
    [issue] = hub.issues
    issue.update(title="Hooks are broken", body=f"On it.\n{issue['body']}\nAsked the vendor.")
    bot.night("b flipped")
    assert issue["title"] == "Hooks are broken" and "2 cases flipped" in issue["body"]
    assert issue["body"].startswith("On it.") and issue["body"].endswith("Asked the vendor.")


@pytest.mark.parametrize(
    "edit",
    [lambda body: body.replace("What to do", "Mine"), lambda body: "All mine."],
    ids=["a-word", "all"],
)
def test_once_a_person_has_edited_the_text_news_comes_only_in_comments(bot, hub, edit):
    bot.night("a flipped")
    [issue] = hub.issues
    theirs = issue["body"] = edit(issue["body"])
    assert steps(bot.night("b flipped")) == ["comment issue #1"]
    assert steps(bot.night("b flipped")) == []
    comment, _ = bot.night("a same", "b same").steps
    assert "`a`" in comment.text and "`b`" in comment.text
    assert (issue["body"], issue["state"]) == (theirs, "closed")


def test_a_comment_is_not_repeated_when_only_the_edit_had_failed(bot, hub):
    bot.night("a flipped")
    hub.fault = lambda request: "403" if request.method == "PATCH" else None
    assert steps(bot.night("b flipped", may_fail=True)) == ["comment issue #1"]
    hub.fault = lambda request: None
    assert steps(bot.night("b flipped")) == ["edit issue #1"]


def test_a_second_pass_over_an_edited_issue_asks_nothing_and_its_address_is_known(bot, hub):
    bot.night("a flipped")
    bot.record(cell("a flipped", version="2.1"))
    publication = bot.publication()
    issues = Issues(publication, bot.state.threads)
    for _ in range(2):
        hub.requests.clear()
        issues.sync("drift/ann", topic_of("drift/ann", bot.state, report(), publication))
    assert steps(publication.outcome) == ["edit issue #1"] and hub.requests == []
    assert issues.urls == {"drift/ann": URL}
