"""The verdict on a newer release of a pinned agent, and its issue."""

import pytest

from tests.github.choices.world import AGENTS, RELEASE, cases, cell, evening, steps, suite


def obstacles(upgrade):
    return [each.cell.case for each in upgrade.obstacles]


@pytest.mark.parametrize(
    ("cells", "verdict", "blocking"),
    [
        (["a same", "b skipped"], "safe", []),
        (["a same", "b flipped"], "not safe", ["b"]),
        (["a same", "b flipped ann:big"], "not safe", ["b"]),
        (["a same", "b flipped bob"], "safe", []),
        (["a same", "b error", "c suspect"], "not judged", ["b", "c"]),
        (["a new"], "not judged", []),
    ],
)
def test_an_upgrade_is_safe_if_the_agents_cells_ran_and_none_changed(
    memory, cells, verdict, blocking
):
    upgrade = memory.try_release("1.1", *cells)
    assert (upgrade.verdict, obstacles(upgrade)) == (verdict, blocking)
    assert cases(memory.state.flips) == cases(memory.state.errors) == []


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({}, "safe"),
        ({"verdict": "flaky"}, "not safe"),
        ({"fingerprint": "second"}, "not safe"),
        ({"expected": "flaky"}, "not safe"),
    ],
    ids=["the-same", "another-verdict", "another-case-text", "another-baseline"],
)
def test_a_release_is_not_blamed_for_the_very_flip_that_the_pinned_one_has(memory, change, verdict):
    memory.record("a flipped")
    assert memory.try_release("1.1", cell("a flipped", **change)).verdict == verdict


def test_trying_a_release_again_keeps_the_first_evidence(memory):
    memory.try_release("1.1", "a flipped")
    [obstacle] = memory.try_release("1.1", "a flipped", "b same").obstacles
    assert (obstacle.day, obstacle.run_url) == (evening(1).date(), "https://ci.invalid/1")


def test_trying_a_release_again_records_whatever_is_new(memory):
    assert memory.try_release("1.1", "a new").verdict == "not judged"
    assert memory.try_release("1.1", "a same").verdict == "safe"
    assert memory.try_release("1.2", "a same").version == "1.2"
    assert memory.try_release("1.2", "a same", pinned="1.1").pinned == "1.1"
    assert obstacles(memory.try_release("1.2", "a flipped")) == ["a"]
    assert obstacles(memory.try_release("1.2", "b flipped")) == ["b"]
    [bisected] = memory.try_release("1.2", cell("b flipped", culprit=RELEASE)).obstacles
    assert bisected.cell.culprit == RELEASE


@pytest.mark.parametrize(
    ("agents", "name", "stands"),
    [
        (AGENTS, "ann", True),
        ({"ann": AGENTS["ann"] | {"models": ["big"]}}, "ann", True),
        ({"ann": AGENTS["ann"] | {"models": ["big"]}}, "ann:big", True),
        ({"ann": {"cli": "claude", "version": "1.1"}}, "ann", False),
        ({"ann": {"cli": "claude"}}, "ann", False),
        ({"bob": AGENTS["bob"]}, "ann", False),
    ],
    ids=["pinned", "with-models", "one-model", "pin-moved", "unpinned", "agent-deleted"],
)
def test_an_upgrade_stands_until_the_pin_moves(memory, agents, name, stands):
    memory.try_release("1.1", "a same", agent=name)
    memory.checkout = suite(agents=agents)
    memory.record()
    assert (name in memory.state.upgrades) == stands


def test_one_issue_follows_the_releases_and_closes_when_the_pin_moves(bot, hub):
    bot.try_release("1.1", "a flipped")
    bot.publish()
    [issue] = hub.issues
    assert issue["title"] == "ann: the upgrade to 1.1 is not safe"
    bot.try_release("1.2", "a same")
    assert steps(bot.publish()) == ["comment issue #1", "edit issue #1"]
    assert issue["title"] == "ann: the upgrade to 1.2 is safe"
    assert steps(bot.night("a same")) == []
    bot.checkout = suite(agents={"ann": {"cli": "claude", "version": "1.2"}})
    assert steps(bot.night("a same")) == ["comment issue #1", "close issue #1"]


def test_closed_by_a_person_the_issue_stays_closed_until_the_next_release(bot, hub):
    bot.try_release("1.1", "a same")
    bot.publish()
    hub.issues[0]["state"] = "closed"
    assert steps(bot.night("a same")) == []
    bot.try_release("1.2", "a same")
    assert steps(bot.publish()) == ["open an issue"]
