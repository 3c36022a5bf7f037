"""Faults, crowds and limits, on a fake GitHub that is held to the real one's description."""

import jsonschema
import pytest

from flipwatch.github.api.client import Client, GitHubError
from flipwatch.github.publish import markers
from flipwatch.github.publish.markers import listed_cells
from flipwatch.model.report import Culprit, Exhibit
from tests.support.fake_github import BODY_LIMIT, BOT, ISSUE
from tests.support.fake_github_shapes import full_reply

STORY = [("a flipped",), ("a flipped", "b flipped"), ("a same", "b same")]
# Each post's state and number of comments after each night.
ENDS = [[("open", 0), ("open", 0)], [("open", 1), ("open", 0)], [("closed", 2), ("closed", 0)]]
BUSIEST_NIGHT = 8


def test_the_fault_test_reaches_every_request(nights, hub):
    counts = []
    for cells in STORY:
        hub.requests.clear()
        nights.night(*cells)
        counts.append(len(hub.requests))
    assert max(counts) == BUSIEST_NIGHT


@pytest.mark.parametrize("fault", ["502-after", "dropped-after", "403", "429"])
@pytest.mark.parametrize("at", range(1, BUSIEST_NIGHT + 1))
def test_a_fault_at_any_request_converges_on_one_issue_and_one_pull_request(nights, hub, fault, at):
    for cells, end in zip(STORY, ENDS, strict=True):
        hub.requests.clear()
        hub.fault = lambda _: fault if len(hub.requests) == at else None
        run = nights.run(*cells)
        if nights.publish(run, may_fail=fault == "403").failures:
            nights.publish(run)
        posts = hub.issues + hub.pulls
        assert [(it["state"], len(hub.comments_on(it["number"]))) for it in posts] == end
        assert [it["labels"] for it in posts] == [["flipwatch"]] * 2
        assert end[0][0] == "closed" or f"Closes #{posts[0]['number']}" in posts[1]["body"]


@pytest.mark.parametrize("victim", ["/issues", "/pulls", "/comments"])
def test_an_outage_that_begins_with_a_write_is_made_good_by_the_next_run(nights, hub, victim):
    def outage(request):
        began = [it for it in hub.requests if it.method == "POST" and it.path.endswith(victim)]
        return began and ("dropped-after" if began[0] is request else "502-before")

    nights.configure(github={"labels": []})
    if victim == "/comments":
        nights.night("b flipped")
    hub.fault = outage
    assert nights.publish(nights.run("a flipped"), may_fail=True).failures
    hub.fault = lambda _: None
    nights.night("c same")
    assert (len(hub.issues), len(hub.pulls), len(hub.comments)) == (1, 1, victim == "/comments")
    assert "`a`" in hub.issues[0]["body"] and "Closes #1" in hub.pulls[0]["body"]


@pytest.mark.parametrize("fault, waits", [("429", [1] * 3), ("403-limit", [60] * 3), ("403", [])])
def test_a_rate_limit_is_waited_for_but_not_for_ever(nights, hub, pauses, fault, waits):
    hub.fault = lambda _: fault
    with pytest.raises(GitHubError) as caught:
        Client(nights.context).comment(1, "Hello")
    assert pauses == waits and caught.value.forbidden == (fault == "403")


def test_among_300_issues_and_comments_the_bot_finds_its_own(nights, hub):
    nights.night("a flipped")
    nights.night("a flipped", "b flipped")
    for _ in range(300):
        hub.add_post(labels=["flipwatch"])
        hub.add_comment(1, "Me too.")
    hub.git("branch", "-D", "flipwatch-data")
    hub.fault = lambda request: "502-after" if request.method == "POST" else None
    nights.night("a flipped", "b flipped", "c flipped")
    assert [it["number"] for it in hub.posts.values() if it["user"] == BOT] == [1, 2]
    assert sum(it["user"] == BOT for it in hub.comments.values()) == 2


def test_a_quiet_night_makes_one_request_whatever_the_numbers(nights, hub):
    for _ in range(300):
        hub.add_post(labels=["flipwatch"])
    nights.night(*(nights.cell(f"case-{n}", verdict="pass") for n in range(500)))
    assert (len(hub.requests), hub.writes) == (1, [])


def test_a_night_with_standing_flips_or_after_a_merge_is_quiet_too(nights, hub):
    nights.night("a flipped", "b flipped bob", "c error")
    hub.requests.clear()
    nights.night("a flipped", "b flipped bob", "c error")
    assert (len(hub.requests), hub.writes) == (2, [])
    hub.git("update-ref", "refs/heads/main", "flipwatch/baselines")
    for post in hub.posts.values():
        post["state"] = "closed"
    nights.pull()
    hub.requests.clear()
    nights.night("a same", "b same bob", "c same")
    assert len(hub.requests) <= 5 and hub.writes == []


def test_500_flipped_cells_fit_and_none_is_forgotten(nights, hub):
    cases = [f"{markers.digest(n)}-{'long-name-' * 6}{n}" for n in range(500)]
    nights.seed(cases)
    huge = "🙂 @all `x` <b>\n" * 400
    exhibit = Exhibit(reasons=[huge] * 3, diff=huge, tool_calls=[huge], final_text=huge)
    culprit = Culprit(last_unchanged="1", summary=huge, diff=huge, reproduction=huge)
    cells = [nights.cell(case, "flipped", exhibit=exhibit) for case in cases[:10]]
    cells = [cell.model_copy(update={"culprit": culprit}) for cell in cells]
    cells += [nights.cell(case, "flipped") for case in cases[10:]]
    run = nights.run(*cells)
    nights.publish(run)
    nights.publish(run, pull=2)
    for post in [*hub.posts.values(), *hub.comments.values()]:
        assert len(post["body"].encode()) <= BODY_LIMIT
        assert "not shown" in post["body"] and "cut to fit" not in post["body"]
    assert len(listed_cells(Client(nights.context), 1)) == 500
    assert len(hub.git("diff", "--name-only", "main", "flipwatch/baselines").split()) == 501


def test_the_fake_refuses_a_reply_that_github_would_not_give():
    with pytest.raises(jsonschema.ValidationError):
        full_reply("GET", ISSUE, 200, {"number": "one"})
