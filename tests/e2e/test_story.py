"""From a real change in Claude Code to its issue, its pull request, and a quiet night."""

from tests.support.releases import CLAUDE_WITH_AGENTS_MD as NEW
from tests.support.releases import CLAUDE_WITHOUT_AGENTS_MD as OLD

README = "# Ours\n\n<!-- flipwatch:matrix -->\n<!-- /flipwatch:matrix -->\n\nThe end.\n"


def test_a_release_that_reads_agents_md_is_reported_once_and_then_accepted(hosted):
    project, repo = hosted.project, hosted.repo
    project.write("README.md", README)
    project.config(agents={"claude": {"cli": "claude", "version": OLD}})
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
    project.config(
        agents={"claude": {"cli": "claude", "version": NEW}}, github={"bisect_minutes": 0}
    )
    base = hosted.push()

    night = hosted.night(status="flipped", passes=False)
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
    hosted.night(status="flipped", passes=False)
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
