import gc
from multiprocessing import forkserver

import pytest
from hypothesis import HealthCheck, settings

from flipwatch.github.api import client
from tests.support.compiled_templates import compile_each_once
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
compile_each_once()


def pytest_collection_finish():
    gc.freeze()  # Or each search for garbage would go through all the tests.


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


@pytest.fixture
def hub(project, tmp_path, pauses):
    origin = tmp_path / "origin.git"
    project.git("init", "-q", "--bare", "--template=", "-b", "main", str(origin))
    github = FakeGitHub(origin)
    yield github
    github.close()
