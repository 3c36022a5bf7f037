import pytest

from tests.support import toy_cli
from tests.support.npm_registry import NpmRegistry


@pytest.fixture(scope="session")
def toy_registry():
    """1.0.0 to 1.11.0. AGENTS.md is read from 1.10.0 on, and CLAUDE.md but for 1.2.0 to 1.4.0.

    1.6.0 will not download and 1.7.0 crashes. 1.10.0 also changes the model and a tool.
    """
    with NpmRegistry() as registry:
        for minor in range(12):
            reads = ["AGENTS.md"] * (minor >= 10) + ["CLAUDE.md"] * (minor not in (2, 3, 4))
            later = {"model": "large", "tools": ["Bash", "Read"]} if minor >= 10 else {}
            faults = {"broken": minor == 6, "crashes": minor == 7}
            toy_cli.publish(registry, f"1.{minor}.0", reads=reads, **faults, **later)
        for odd in ("1.10.0-beta.1", "1.9.0-linux-x64"):
            toy_cli.publish(registry, odd, reads=["AGENTS.md"])
        yield registry


@pytest.fixture(scope="session")
def toy_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def toy(project, toy_registry, toy_cache):
    """A project whose agent is the toy CLI, with a probe for each instruction file."""
    project.env |= toy_registry.env | {"FLIPWATCH_CACHE": str(toy_cache)}
    project.config(agents={"toy": {"cli": "claude", "package": "toy", "version": "latest"}})
    toy_cli.reading_probe(project, "agents", "AGENTS.md")
    toy_cli.reading_probe(project, "claude", "CLAUDE.md")
    return project
