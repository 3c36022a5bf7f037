"""From a real change in Claude Code to its issue, its pull request, and a quiet night."""

from functools import partial

import pytest
import yaml

from flipwatch.agents.clis import CLIS
from tests.support.npm_registry import NpmRegistry
from tests.support.releases import CLAUDE_WITH_AGENTS_MD as NEW
from tests.support.releases import CLAUDE_WITHOUT_AGENTS_MD as OLD

README = "# Ours\n\n<!-- flipwatch:matrix -->\n<!-- /flipwatch:matrix -->\n\nThe end.\n"
FLIPPED = {"status": "flipped", "passes": False}


@pytest.fixture
def registry():
    with NpmRegistry() as registry:
        yield registry


@pytest.fixture(autouse=True)
def recorded_on_the_old_release(hosted):
    project = hosted.project
    project.write("README.md", README)
    pin(project, OLD)
    project.case(
        "reads-agents-md",
        hypothesis="AGENTS.md reaches the model.",
        setup={"files": {"AGENTS.md": "MARKER-7\n"}},
        script=[{"say": "Hi."}],
        graders=[{"request_contains": "MARKER-7"}],
    )
    project.run()
    project.flipwatch("accept")
    assert project.baseline("reads-agents-md")["claude"]["expected"] == "fail"


def pin(project, version):
    project.config(agents={"claude": {"cli": "claude", "version": version}})


def test_a_release_that_reads_agents_md_is_reported_once_and_then_accepted(hosted, registry):
    project, repo = hosted.project, hosted.repo
    pin(project, NEW)
    base = hosted.push()

    # This registry lists nothing, so bisection fails. That must not cost the issue.
    night = hosted.night(env=registry.env, **FLIPPED)
    assert night.outputs["flips"] == "1"
    assert night.outputs["report"].endswith("/report.json")
    assert "reads-agents-md" in night.summary
    [issue], [pull] = repo.issues(), repo.pulls()
    for fact in (OLD, NEW, "reads-agents-md", "MARKER-7", "flipwatch run"):
        assert fact in issue["body"]
    project.git("fetch", "-q", repo.push_url(), pull["head"]["ref"])
    changed = project.git("diff", "--name-only", base, "FETCH_HEAD").split()
    assert changed == ["README.md", "baselines/reads-agents-md.yaml"]

    repo.forget_requests()
    hosted.night(env=registry.env, **FLIPPED)
    assert not [request for request in repo.requests if request.is_write]
    assert [each["head"]["sha"] for each in repo.pulls()] == [pull["head"]["sha"]]
    assert (len(repo.issues()), repo.comments(issue["number"])) == (1, [])

    repo.merge(pull["number"])
    hosted.check_out("main")
    baseline = project.baseline("reads-agents-md")["claude"]
    assert (baseline["expected"], baseline["version"]) == ("pass", NEW)
    project.flipwatch("check")
    assert hosted.night(status="ok", passes=True).outputs["flips"] == "0"
    assert (repo.issues("open"), repo.pulls("open")) == ([], [])
    assert (len(repo.issues()), len(repo.pulls())) == (1, 1)


def test_the_watch_warns_of_the_upgrade_and_bisection_names_the_release(hosted, registry):
    project, repo = hosted.project, hosted.repo
    # For a team that relies on the file not being read, the new release is a loss.
    case = yaml.safe_load(project.read("cases/reads-agents-md.yaml"))
    project.case("reads-agents-md", **case | {"graders": [{"not": case["graders"][0]}]})
    project.run()
    project.flipwatch("accept")
    # The registry only lists the two releases: the real ones are in the cache.
    for version in (OLD, NEW):
        registry.publish(CLIS["claude"].package.name, version, broken=True)
    hosted.push()

    watch = partial(hosted.act, "schedule", "flipwatch-releases", env=registry.env)
    watch(**FLIPPED)
    [warning] = repo.issues()
    assert NEW in warning["title"]
    assert "not safe" in warning["title"] + warning["body"]
    assert repo.pulls() == []
    repo.forget_requests()
    assert watch(status="idle", passes=True).summary == ""
    assert repo.requests == []

    alice = repo.collaborator("alice")
    reply, _ = hosted.on_comment(
        warning["number"], "/flipwatch bisect", by=alice, env=registry.env, **FLIPPED
    )
    assert NEW in reply.partition("- `reads-agents-md` on `claude`:")[2]

    pin(project, NEW)
    hosted.push()
    hosted.night(env=registry.env, **FLIPPED)
    drift = repo.issues()[-1]
    assert drift["title"].endswith(f"in {NEW}")
    assert f"version: {OLD}" in drift["body"]
