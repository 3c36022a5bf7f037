"""The versions that an agent has had, in order: its package's releases, or its git commits."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from flipwatch.agents import CLIS, Releases, package_of
from flipwatch.agents.releases import version_key
from flipwatch.engine.select import at_version, select_agents
from flipwatch.model.agent import AgentSpec
from flipwatch.model.errors import ErrorKind, NotJudged, UsageError
from flipwatch.model.options import RunOptions
from flipwatch.sandbox import Stop
from flipwatch.suite import Suite


class VersionSource(Protocol):
    title: str
    noun: str
    package: str | None

    @property
    def installs(self) -> int: ...

    def resolve(self, version: str) -> str:
        """A version as `between` names it. Raises UsageError for one that does not exist."""

    def between(self, old: str | None, new: str | None) -> list[str]:
        """Oldest first, with both ends. None is the first there is, or the latest."""

    def agent_at(self, version: str, stop: Stop) -> AbstractContextManager[AgentSpec]:
        """The agent at that version. Raises NotJudged if it cannot be had."""


class NpmReleases:
    noun = "release"

    def __init__(self, spec: AgentSpec, releases: Releases) -> None:
        self._spec = spec
        self._releases = releases
        self._name = package_of(spec).name
        self.package: str | None = self._name
        self.title = spec.package or CLIS[str(spec.cli)].title

    @property
    def installs(self) -> int:
        return self._releases.installs

    def resolve(self, version: str) -> str:
        listed = self._listed()
        try:
            version = self._releases.resolve(self._name, version)
        except NotJudged as reason:
            raise UsageError(reason.error.message) from None
        if version not in listed:
            below = [each for each in listed if version_key(each) < version_key(version)]
            near = " and ".join([*below[-1:], *listed[len(below) :][:1]])
            raise UsageError(f"`{self._name}` lists no stable release {version}; nearest: {near}")
        return version

    def between(self, old: str | None, new: str | None) -> list[str]:
        listed = self._listed()
        old, new = self.resolve(old or listed[0]), self.resolve(new or "latest")
        if listed.index(old) > listed.index(new):
            raise UsageError(f"the old release, {old}, is later than the new one, {new}")
        return listed[listed.index(old) : listed.index(new) + 1]

    @contextmanager
    def agent_at(self, version: str, stop: Stop) -> Iterator[AgentSpec]:
        yield at_version(self._spec, version)

    def _listed(self) -> list[str]:
        if listed := self._releases.versions(self._name):
            return listed
        raise NotJudged(ErrorKind.NOT_INSTALLED, f"`{self._name}` has no stable release")


def one_agent(suite: Suite, name: str | None) -> str:
    """The column that a name means. With no name, the only one that has versions."""
    if name and "@" in name and name not in suite.agents:
        raise UsageError(f"give the agent as `{name.rpartition('@')[0]}`, and use --old and --new")
    columns = select_agents(suite, RunOptions(agents=[name] if name else []))
    fitting = [column for column, spec in columns.items() if name or spec.cli or spec.build]
    if not fitting:
        raise UsageError("no agent has a `cli` or a `build`, so there are no versions to try")
    if len(fitting) > 1:
        raise UsageError(f"name one agent with `--agent`: {', '.join(fitting)}")
    return fitting[0]
