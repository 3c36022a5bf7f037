import pytest

from tests.support.act import Hosted, copy_sources
from tests.support.gitea import shared_gitea


@pytest.fixture(scope="session")
def action(tmp_path_factory):
    return copy_sources(tmp_path_factory.mktemp("action"))


@pytest.fixture
def hosted(project, action):
    """Private, so that every fetch needs the token that the checkout does not keep."""
    return Hosted(project, shared_gitea().repository(private=True), action)


@pytest.fixture
def greeter(hosted):
    """Two cases on a shell script, with their baselines on `main`. Pull requests run them."""
    hosted.edit("flipwatch-pr", "args: --probes", 'args: ""')
    project = hosted.project
    project.shell_agent("echo hello > out.txt")
    project.case("greets", graders=[{"file_contains": {"path": "out.txt", "text": "hello"}}])
    project.case("writes", graders=[{"file_exists": "out.txt"}])
    project.run()
    project.flipwatch("accept")
    hosted.push()
    return hosted
