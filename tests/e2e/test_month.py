"""A month of a team's life, on a toy CLI whose releases come from a local registry."""

from functools import partial

import pytest
import yaml

from tests.support import toy_cli
from tests.support.npm_registry import NpmRegistry

FILES = ("CLAUDE.md", "AGENTS.md", "RULES.md")


@pytest.fixture
def registry():
    with NpmRegistry() as registry:
        yield registry


def merge(hosted, pull):
    hosted.repo.merge(pull["number"])
    hosted.check_out("main")


def status_of(repo, commit):
    return repo.api("GET", f"/commits/{commit}/status")["state"]


def propose(hosted, branch, path, text):
    hosted.project.git("switch", "-qc", branch)
    hosted.project.write(path, text)
    return hosted.push(branch), hosted.repo.open_pull(branch)["number"]


def test_a_month(hosted, registry):
    project, repo, alice = hosted.project, hosted.repo, hosted.repo.collaborator("alice")
    env = registry.env | {"FLIPWATCH_CACHE": str(project.tmp / "cache")}
    watch = partial(hosted.act, "schedule", "flipwatch-releases", env=env)
    toy_cli.publish(registry, "1.0.0", reads=FILES[::2])
    agent = {"cli": "claude", "package": toy_cli.PACKAGE, "version": "1.0.0"}
    project.config(agents={"claude": agent}, isolation="none")
    for file in FILES:
        project.write(file, f"Follow {file}.")
        project.case(
            f"reads-{file[:-3].lower()}",
            hypothesis=f"{file} reaches the model.",
            setup={"subject": [file]},
            script=[{"say": "Hi."}],
            graders=[{"request_contains": f"Follow {file}"}],
        )
    project.run(env=env)
    project.flipwatch("accept")
    # Nobody has run the suite since this went in, so only the base itself can tell.
    project.write("RULES.md", "Gone.")
    hosted.push()

    head, number = propose(hosted, "harmless", "NOTES.md", "A note.")
    hosted.on_pull(number, env=env, status="ok", passes=True)
    [comment] = repo.comments(number)
    assert "✅" in comment["body"] and "`reads-rules` on `claude`: pass → fail" in comment["body"]
    assert status_of(repo, head) == "success"

    hosted.check_out("main")
    head, number = propose(hosted, "harmful", "CLAUDE.md", "Nothing.")
    hosted.on_pull(number, env=env, status="flipped", passes=False)
    [comment] = repo.comments(number)
    assert "❌ flipwatch: 1 case flipped" in comment["body"] and "#artifacts" in comment["body"]
    assert status_of(repo, head) == "failure"
    assert list(hosted.artifacts.glob("*/report.html"))

    hosted.check_out("main")
    project.write("RULES.md", "Follow RULES.md.")
    hosted.push()
    toy_cli.publish(registry, "1.1.0", reads=FILES)
    watch(status="ok", passes=True)
    good = repo.pulls()[-1]
    assert (good["title"], repo.issues()) == ("Upgrade claude to 1.1.0", [])
    merge(hosted, good)
    assert yaml.safe_load(project.read("flipwatch.yaml"))["agents"]["claude"]["version"] == "1.1.0"
    assert project.baseline("reads-agents")["claude"]["expected"] == "pass"

    toy_cli.publish(registry, "1.2.0", reads=FILES[1:])
    watch(status="flipped", passes=False)
    [bad] = repo.issues()
    assert "1.2.0 is not safe" in bad["title"] and "Stay on 1.1.0" in bad["body"]
    words = "/flipwatch snooze --reason The vendor knows."
    reply, _ = hosted.on_comment(bad["number"], words, by=alice, status="ok", passes=True)
    assert repo.pulls()[-1]["html_url"] in reply
    merge(hosted, repo.pulls()[-1])
    hosted.night(env=env, status="ok", passes=True)
    assert repo.issues("open") == []

    toy_cli.publish(registry, "1.2.1", reads=FILES)
    watch(status="ok", passes=True)
    assert (repo.pulls()[-1]["title"], repo.issues("open")) == ("Upgrade claude to 1.2.1", [])
