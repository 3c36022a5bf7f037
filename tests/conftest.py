from multiprocessing import forkserver

import pytest
from hypothesis import HealthCheck, settings

from flipwatch.github.api import client
from flipwatch.report.templates import Templates
from tests.support.fake_github import FakeGitHub
from tests.support.project import Project

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def forked_commands():
    # Now, while the current folder is the one in which it finds `tests`.
    forkserver.ensure_running()
    Project.forks = True


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def pauses(monkeypatch):
    """The waits that the bot asked for, none of which is really made."""
    asked = []
    monkeypatch.setattr(client, "pause", asked.append)
    return asked


@pytest.fixture(scope="session")
def built_in_templates():
    return Templates()


@pytest.fixture
def compiled_once(monkeypatch, built_in_templates):
    """Compiling the templates anew would take most of each publication's time."""
    of = Templates.of
    monkeypatch.setattr(
        Templates, "of", lambda suite: of(suite) if suite.config.templates else built_in_templates
    )


@pytest.fixture
def hub(project, tmp_path, pauses, compiled_once):
    origin = tmp_path / "origin.git"
    project.git("init", "-q", "--bare", "--template=", "-b", "main", str(origin))
    github = FakeGitHub(origin)
    yield github
    github.close()
