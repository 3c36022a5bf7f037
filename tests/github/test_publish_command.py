"""`flipwatch publish` after real runs, against a real Gitea and with no forge at all."""

import os
import shutil

import pytest

from flipwatch.github.api.client import GitHubError
from flipwatch.github.api.context import Context
from flipwatch.github.publish.state import fetch_history
from flipwatch.model.errors import UsageError
from tests.support.fake_github_http import LoopbackServer, Reply
from tests.support.fake_github_nights import README, Nights
from tests.support.gitea import shared_gitea

SHOUT = "echo '@victim fixes #1'; echo '::error::evil'"


def flipped_project(project):
    project.shell_agent(f"echo bye > out.txt; {SHOUT}")
    graders = [{"file_contains": {"path": "out.txt", "text": "hello"}}]
    project.case("greets", expected="pass", graders=graders)
    project.write("README.md", README)
    project.commit()
    project.run(code=3)


def spy_on_git(project):
    """Puts a git that logs its arguments first on PATH."""
    log = project.tmp.parent / "git.log"
    spy = project.tmp.parent / "spy" / "git"
    spy.parent.mkdir()
    spy.write_text(f'#!/bin/sh\necho "$*" >> "{log}"\nexec "{shutil.which("git")}" "$@"\n')
    spy.chmod(0o755)
    project.env["PATH"] = f"{spy.parent}{os.pathsep}{project.env['PATH']}"
    return log


def test_a_flip_is_reported_merged_and_then_quiet_on_a_real_gitea(project):
    repo = shared_gitea().repository(private=True)
    flipped_project(project)
    project.git("push", "-q", repo.push_url(), "main")
    project.git("remote", "add", "origin", repo.url)
    log = spy_on_git(project)

    result = project.flipwatch("publish", "--json", env=repo.env())
    assert [step["action"] for step in result.json["steps"]] == ["push", "open", "push", "open"]
    [issue], [pull] = repo.issues(), repo.pulls()
    assert issue["title"] == "mine: greets flipped (pass → fail)" and "+bye" in issue["body"]
    assert [label["name"] for label in issue["labels"] + pull["labels"]] == ["flipwatch"] * 2
    assert "push" in log.read_text()
    for secret in (repo.gitea.bot.token, "Authorization"):
        assert secret not in log.read_text() + result.output + project.read(".git/config")
    assert not list(project.tmp.glob("flipwatch-git-*"))

    repo.forget_requests()
    project.run(code=3)
    project.flipwatch("publish", env=repo.env())
    assert not any(request.is_write for request in repo.requests)
    assert repo.pulls()[0]["head"]["sha"] == pull["head"]["sha"]

    repo.merge(pull["number"])
    project.git("pull", "-q", repo.push_url(), "main")
    assert project.baseline("greets")["mine"]["expected"] == "fail"
    project.run()
    project.flipwatch("publish", env=repo.env())
    assert (repo.issues("open"), repo.pulls("open"), len(repo.issues())) == ([], [], 1)
    assert fetch_history(project.root, Context.from_env(repo.env())) >= 3


def test_gitea_works_without_the_proxy(project):
    repo = shared_gitea().repository()
    repo.api("POST", "/labels", {"name": "flipwatch", "color": "#ffffff"})
    env = repo.env() | {"GITHUB_API_URL": f"{repo.gitea.direct_url}/api/v1"}
    nights = Nights(project, repo.url, env)
    nights.push_to = repo.push_url()
    nights.seed().night("a flipped")
    nights.publish(nights.run("a flipped"), pull=2)
    nights.publish(nights.run("a same"), pull=2)
    nights.night("a same")
    [issue], [pull] = repo.issues("closed"), repo.pulls("closed")
    assert [label["name"] for label in issue["labels"]] == ["flipwatch"]
    [comment] = repo.comments(pull["number"])
    assert "nothing flipped" in comment["body"]


def test_with_no_token_it_prints_what_it_would_publish(project):
    flipped_project(project)
    result = project.flipwatch("publish")
    assert "Would open an issue: mine: greets flipped" in result.stdout
    assert "Would open a pull request" in result.stdout and "GITHUB_TOKEN" in result.stderr
    assert "victim" in result.stdout and "::error::" not in result.stdout
    result = project.flipwatch("publish", env={"GITHUB_EVENT_NAME": "pull_request"})
    assert "Would comment on the pull request" in result.stdout


def test_a_dry_run_reads_but_writes_nothing(nights, hub):
    nights.night("a flipped")
    branches = hub.git("for-each-ref")
    hub.requests.clear()
    outcome = nights.publish(nights.run("a same", "b flipped bob"), dry_run=True)
    assert "Would close issue #1" in outcome.summary() and "Would open" in outcome.summary()
    assert (hub.writes, hub.git("for-each-ref")) == ([], branches)


def test_a_refusal_is_explained_and_exits_1(nights, hub, project):
    nights.run("a flipped")
    result = project.flipwatch("publish", env=hub.env | {"GITHUB_TOKEN": "stale"}, code=1)
    assert "401 Bad credentials; check `GITHUB_TOKEN`" in result.stderr
    result = project.flipwatch("publish", env={"GITHUB_TOKEN": "stale"}, code=2)
    assert "GITHUB_REPOSITORY" in result.stderr


def test_the_token_is_not_sent_to_an_origin_on_another_host(project):
    heard = []
    server = LoopbackServer(lambda request: heard.append(request.headers) or Reply(404))
    project.git("remote", "add", "origin", f"{server.url}/acme/widgets.git")
    for api_url in ("https://github.example/api/v3", server.url):
        with pytest.raises(GitHubError):
            env = {"GITHUB_TOKEN": "secret", "GITHUB_API_URL": api_url}
            fetch_history(project.root, Context.from_env(env))
    server.close()
    assert ["authorization" in headers for headers in heard] == [False, True]


@pytest.mark.parametrize(
    "event, number",
    [
        ('{"pull_request": {"number": 7}}', 7),
        ('\ufeff{"issue": {"number": 7, "pull_request": {}}}', 7),
        ('{"issue": {"number": 7}}', None),
        ("[]", None),
        ("", None),
    ],
)
def test_the_event_tells_a_pull_request_from_a_scheduled_run(tmp_path, event, number):
    (tmp_path / "event.json").write_text(event, encoding="utf-8")
    assert Context.from_env({"GITHUB_EVENT_PATH": str(tmp_path / "event.json")}).pull == number


def test_a_broken_event_is_named(tmp_path):
    (tmp_path / "event.json").write_text("{\n,")
    with pytest.raises(UsageError, match=r"event\.json:2: not JSON"):
        Context.from_env({"GITHUB_EVENT_PATH": str(tmp_path / "event.json")})
