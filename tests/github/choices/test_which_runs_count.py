"""Runs that `publish` takes up, and those that it leaves."""

from types import SimpleNamespace

import pytest

from flipwatch.github.api.context import Context
from flipwatch.github.publish import run as publishing
from flipwatch.github.publish.run import Publisher
from flipwatch.model.errors import UsageError
from flipwatch.model.report import RunOptions
from tests.github.choices.world import AGENTS, cell, report, suite
from tests.support.fake_github import NAME, TOKEN

WITH_MODELS = {"ann": AGENTS["ann"] | {"models": ["big"]}}


@pytest.fixture
def publish(hub, monkeypatch):
    """With the suite in memory, and no data branch."""
    monkeypatch.setattr(publishing, "Remote", lambda *_, **__: hub.origin)
    monkeypatch.setattr(publishing, "Client", hub.client)
    monkeypatch.setattr(publishing, "Publisher", lambda *args: Publisher(*args[:-1], None))

    def publish(*cells, options=None, agents=AGENTS, base=None, upgrade=False, **where):
        checkout = suite(agents=agents, github={"pull_request": False, "base": base})
        monkeypatch.setattr(publishing, "load_suite", lambda root: checkout)
        made = report(*cells, options=RunOptions(**options or {}))
        run = SimpleNamespace(report=made, folder=checkout.root)
        usual = {"token": TOKEN, "api_url": hub.env["GITHUB_API_URL"], "default_branch": "main"}
        context = Context(NAME, **usual | where)
        outcome = publishing.publish(checkout.root, run, context, upgrade=upgrade)
        assert not outcome.failures
        return outcome

    return publish


def opened(outcome):
    return [step.title for step in outcome.steps]


@pytest.mark.parametrize(
    ("base", "branch", "event", "counts"),
    [
        (None, "main", "push", True),
        (None, None, "push", True),
        (None, "feature", "push", False),
        (None, "feature", "schedule", False),
        ("stable", "stable", "push", True),
        ("stable", "main", "workflow_dispatch", True),
        ("stable", "feature", "workflow_dispatch", False),
        ("stable", "feature", "schedule", True),
    ],
)
def test_a_run_counts_only_on_the_branch_of_the_baselines(publish, base, branch, event, counts):
    outcome = publish("a flipped", base=base, branch=branch, event_name=event)
    assert bool(opened(outcome)) == counts
    assert any(f"the run is on `{branch}`" in each for each in outcome.notices) != counts


def test_with_no_token_a_run_on_any_branch_is_previewed(publish, hub):
    assert opened(publish("a flipped", branch="feature", token=None))
    assert hub.requests == []


@pytest.mark.parametrize(
    "options",
    [
        {"agents": ["ann@1.1"]},
        {"reproduce": True},
        {"timeout": 1},
        {"controls": True},
        {"read_only_history": True},
    ],
    ids=lambda options: next(iter(options)),
)
def test_an_experiment_publishes_nothing(publish, hub, options):
    [notice] = publish("a flipped", options=options).notices
    assert "experiment" in notice and hub.requests == []


def test_a_filtered_run_is_no_experiment(publish):
    assert opened(publish("a flipped", options={"agents": ["ann"], "cases": ["a"]}))


@pytest.mark.parametrize(
    ("agents", "name", "column"),
    [(AGENTS, "ann", "ann"), (WITH_MODELS, "ann", "ann:big"), (WITH_MODELS, "ann:big", "ann:big")],
)
def test_a_run_on_another_release_of_a_pinned_agent_is_an_upgrade(publish, agents, name, column):
    options = {"agents": [f"{name}@1.1"]}
    outcome = publish(f"a same {column}", options=options, agents=agents, upgrade=True)
    assert opened(outcome) == [f"{name}: the upgrade to 1.1 is safe"]
    assert "from 1.0 to 1.1" in outcome.steps[0].text


@pytest.mark.parametrize(("ran", "named"), [("1.4", "1.4"), (None, "latest")])
def test_latest_stands_for_the_release_that_ran(publish, ran, named):
    cells = ["a same bob", cell("a skipped", version=None), cell("b same", version=ran)]
    outcome = publish(*cells, options={"agents": ["ann@latest"]}, upgrade=True)
    assert opened(outcome) == [f"ann: the upgrade to {named} is safe"]


@pytest.mark.parametrize("release", ["1.0", "latest"])
def test_the_pinned_release_is_no_upgrade(publish, release):
    options = {"agents": [f"ann@{release}"]}
    assert not opened(publish(cell("a same", version="1.0"), options=options, upgrade=True))


@pytest.mark.parametrize("tried", ["ann", "bob@1.1", "cat@1.1", "nobody@1.1"])
def test_an_upgrade_needs_a_release_of_a_pinned_agent(publish, tried):
    agents = AGENTS | {"cat": {"cli": "grok", "version": "latest"}}
    with pytest.raises(UsageError, match="for a pinned agent"):
        publish("a same", options={"agents": [tried]}, agents=agents, upgrade=True)
