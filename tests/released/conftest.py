import subprocess
from contextlib import closing

import pytest

from tests.released.frozen import FROZEN, lay, lay_history, read_json
from tests.support import toy_cli
from tests.support.fake_github import FakeGitHub
from tests.support.npm_registry import NpmRegistry


@pytest.fixture(scope="session")
def toy_env(tmp_path_factory):
    with NpmRegistry() as registry:
        toy_cli.publish(registry, "1.0.0", reads=["AGENTS.md", "CLAUDE.md"])
        toy_cli.publish(registry, "1.1.0", reads=["AGENTS.md"])
        yield registry.env | {"FLIPWATCH_CACHE": str(tmp_path_factory.mktemp("cache"))}


@pytest.fixture
def suite(project, toy_env):
    project.env |= toy_env
    lay(project, "suite")
    return project


@pytest.fixture
def drifted(suite):
    lay(suite, "drift")
    lay_history(suite)
    return suite


@pytest.fixture
def hub(project, toy_env, tmp_path):
    """GitHub as the release left it. `project` becomes a checkout of its main branch."""
    origin = tmp_path / "origin.git"
    project.git("init", "-q", "--bare", "--template=", "-b", "main", str(origin))
    branches = (FROZEN / "github/branches.fast-export").read_bytes()
    command = ["git", "--git-dir", origin, "fast-import", "--quiet"]
    subprocess.run(command, input=branches, env=project.env, check=True)
    project.git("remote", "add", "origin", str(origin))
    lay(project, "github/data")
    project.commit()
    project.git("push", "-q", "origin", "HEAD:refs/heads/flipwatch-data")
    project.git("fetch", "-q", "origin")
    project.git("reset", "-q", "--hard", "origin/main")
    lay_history(project)

    with closing(FakeGitHub(origin)) as github:
        frozen = read_json("github/posts.json")
        github.posts.update({post["number"]: post for post in frozen["posts"]})
        github.comments.update({comment["id"]: comment for comment in frozen["comments"]})
        github.env |= {"GITHUB_SERVER_URL": "https://github.example", "GITHUB_RUN_ID": "1011"}
        project.env |= toy_env
        yield github
