"""The webhook, and the issue that says whether an upgrade is safe."""

import pytest

from flipwatch.model.errors import UsageError
from flipwatch.model.report import RunOptions
from tests.support.fake_github_http import LoopbackServer, Reply
from tests.support.fake_github_nights import AGENTS


@pytest.fixture
def hook(nights):
    def respond(request):
        server.received.append(request.json)
        return server.reply

    server = LoopbackServer(respond)
    server.received, server.reply = [], Reply(200)
    nights.env["CHAT_URL"] = f"{server.url}/services/s3cret"
    yield server
    server.close()


def test_the_webhook_hears_of_each_flip_once(nights, hook):
    nights.configure(github={"webhook": {"url_env": "CHAT_URL", "format": "json"}})
    for cells in (
        ["a flipped", "c error"],
        ["a flipped"],
        ["b flipped"],
        ["a same"],
        ["a flipped"],
    ):
        nights.night(*cells)
    assert [[flip["case"] for flip in it["flips"]] for it in hook.received] == [["a"], ["b"], ["a"]]
    assert hook.received[0]["flips"][0]["issue_url"].endswith("/issues/1")


def test_the_usual_variable_is_enough_for_slack(nights, hook):
    nights.env["FLIPWATCH_WEBHOOK_URL"] = nights.env["CHAT_URL"]
    nights.night(nights.cell("a", "flipped", expected="<!channel>"))
    [message] = hook.received
    assert message["text"].startswith("flipwatch: 1 new flip in acme/widgets\n• a on ann")
    assert "<!channel>" not in message["text"]


@pytest.mark.parametrize("reply", [Reply(500), None])
def test_a_failed_webhook_is_tried_again_and_its_url_is_never_shown(nights, hub, hook, reply):
    nights.configure(github={"webhook": {"url_env": "CHAT_URL"}})
    hook.reply = reply
    outcome = nights.publish(nights.run("a flipped"), may_fail=True)
    assert "`CHAT_URL` failed" in outcome.failures[0] and len(hub.posts) == 2
    assert "s3cret" not in outcome.model_dump_json() + hub.git("log", "-p", "--all")
    hook.reply = Reply(200)
    nights.night("a flipped")
    nights.night("a flipped")
    assert len(hook.received) == 2


def test_a_webhook_whose_certificates_cannot_be_read_says_so(nights, hook, monkeypatch):
    nights.configure(github={"webhook": {"url_env": "CHAT_URL"}})
    monkeypatch.setenv("SSL_CERT_FILE", "no-such.pem")
    outcome = nights.publish(nights.run("a flipped"), may_fail=True)
    assert "`SSL_CERT_FILE`" in outcome.failures[0] and not hook.received


def pin(nights, version):
    agents = AGENTS | {"ann": {"cli": "claude", "version": version}}
    nights.configure(agents=agents, github={"pull_request": False})
    nights.push()


def try_release(nights, version, *cells):
    run = nights.run(*cells, options=RunOptions(agents=[f"ann@{version}"]))
    return nights.publish(run, upgrade=True)


def test_one_issue_follows_a_pinned_agents_releases_until_the_pin_moves(nights, hub):
    pin(nights, "1.0.0")
    try_release(nights, "1.1.0", "a flipped", "b same")
    [issue] = hub.posts.values()
    assert issue["title"] == "ann: the upgrade to 1.1.0 is not safe"
    assert "run: exit 1" in issue["body"]
    assert try_release(nights, "1.1.0", "a flipped", "b same").steps == []
    try_release(nights, "1.2.0", "a same", "b error")
    assert issue["title"] == "ann: the upgrade to 1.2.0 is not judged"
    try_release(nights, "1.3.0", "a same", "b same")
    nights.night("a same")
    assert (issue["title"], issue["state"]) == ("ann: the upgrade to 1.3.0 is safe", "open")
    assert "version: 1.3.0" in issue["body"] and len(hub.comments) == 2
    pin(nights, "1.3.0")
    nights.night("a same")
    assert list(hub.posts.values()) == [issue] and issue["state"] == "closed"


def test_an_upgrade_is_not_blamed_for_a_standing_flip_and_does_not_end_one(nights, hub):
    pin(nights, "1.0.0")
    nights.night("a flipped", "b flipped")
    try_release(nights, "1.1.0", "a flipped", "b same")
    assert [(it["title"], it["state"]) for it in hub.issues] == [
        ("ann: 2 cases flipped", "open"),
        ("ann: the upgrade to 1.1.0 is safe", "open"),
    ]


def test_an_upgrade_with_no_baseline_to_compare_is_not_called_safe(nights, hub):
    pin(nights, "1.0.0")
    try_release(nights, "1.1.0", "a new", "b skipped")
    assert hub.issues[0]["title"].endswith("is not judged")


def test_an_upgrade_needs_a_pinned_agent(nights):
    with pytest.raises(UsageError, match="for a pinned agent"):
        try_release(nights, "1.1.0", "a same")
