"""The versions that an agent has had, in order: its package's releases, or its git commits."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

from flipwatch.agents.agent import fill_all
from flipwatch.agents.cli_agent import package_of
from flipwatch.agents.clis import CLIS
from flipwatch.agents.install import Releases, version_key
from flipwatch.model.agent import AgentSpec, at_version, parse_agent
from flipwatch.model.errors import ErrorKind, NotJudged, UsageError
from flipwatch.model.report import RunOptions
from flipwatch.sandbox import Command, Process, Secrets, Stop
from flipwatch.sandbox.files import remove
from flipwatch.sandbox.leftovers import MARK
from flipwatch.sandbox.mounts import Hidden
from flipwatch.sandbox.process import SpawnArgs
from flipwatch.suite import Suite
from flipwatch.suite.select import select_agents
from flipwatch.suite.suite import grader_files
from flipwatch.util.git import GitError, git

BUILD_SECONDS = 1800
_NAME_LENGTH = 12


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
        self.title += {"terminal": " in the terminal", "acp": " over ACP"}.get(spec.mode, "")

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
    if name and (ref := parse_agent(name, suite.agents)).release:
        raise UsageError(f"give the agent as `{ref.name}`, and use --old and --new")
    columns = select_agents(suite, RunOptions(agents=[name] if name else []))
    fitting = [column for column, spec in columns.items() if name or spec.cli or spec.build]
    if not fitting:
        raise UsageError("no agent has a `cli` or a `build`, so there are no versions to try")
    if len(fitting) > 1:
        raise UsageError(f"name one agent with `--agent`: {', '.join(fitting)}")
    return fitting[0]


class GitCommits:
    noun = "commit"
    package: str | None = None

    def __init__(self, suite: Suite, agent: str, notice: Callable[[str], None]) -> None:
        self.title = agent
        self.installs = 0
        self._suite = suite
        self._spec = spec = suite.agents[agent]
        self._notice = notice
        self._program = suite.root / Path(spec.path).expanduser() if spec.path else None
        words = [*(spec.command or []), *spec.args, *spec.env.values()]
        if not self._program and not (spec.command and any("{root}" in word for word in words)):
            raise UsageError(
                f"`{agent}` would not use what `build` makes; "
                "give it a `path`, or a `command` with `{root}`"
            )
        near = self._program.parent if self._program else suite.root
        folder = next(each for each in (near, *near.parents) if each.is_dir())
        top = git("rev-parse", "--show-toplevel", cwd=folder, check=False)
        if not top:
            raise UsageError(f"`{agent}` has a `build`, but {folder} is in no git repository")
        self._top = Path(top).resolve()

    def resolve(self, version: str) -> str:
        # `git describe --dirty` is a common version command.
        name = f"{version.removesuffix('-dirty')}^{{commit}}"
        asked = ("rev-parse", "--verify", "--quiet", "--end-of-options", name)
        if commit := git(*asked, cwd=self._top, check=False):
            return commit[:_NAME_LENGTH]
        raise UsageError(f"`{version}` is no commit of {self._top}; is the clone shallow?")

    def between(self, old: str | None, new: str | None) -> list[str]:
        """The main line: a merge counts as one commit."""
        new = self.resolve(new or "HEAD")
        old = old and self.resolve(old)
        span = ["--ancestry-path", f"{old}..{new}"] if old else [new]
        listed = git("rev-list", "--first-parent", "--reverse", *span, "--", cwd=self._top).split()
        if not listed and old != new:
            raise UsageError(f"the old commit, {old}, is not on the main line of {new}")
        return [*filter(None, [old]), *(commit[:_NAME_LENGTH] for commit in listed)]

    @contextmanager
    def agent_at(self, version: str, stop: Stop) -> Iterator[AgentSpec]:
        self.installs += 1
        self._notice(f"Building {self.title} at {version}")
        clone = Path(tempfile.mkdtemp(prefix="flipwatch-build-")).resolve()
        try:
            try:
                git("clone", "--quiet", "--shared", "--no-checkout", self._top, ".", cwd=clone)
                git("checkout", "--quiet", "--detach", version, "--", cwd=clone)
                tracked = git("ls-files", "-z", cwd=clone).split("\0")[:-1]
            except GitError as error:
                message = f"cannot check out {version}: {error}"
                raise NotJudged(ErrorKind.NOT_INSTALLED, message) from None
            self._build(clone, stop)
            self._hide_answers(clone, tracked)
            yield self._spec_in(clone)
        finally:
            remove(clone)

    def _moved(self, path: Path, clone: Path) -> Path:
        path = path.parent.resolve() / path.name
        return clone / path.relative_to(self._top) if path.is_relative_to(self._top) else path

    def _build(self, clone: Path, stop: Stop) -> None:
        folder = self._moved(self._suite.root, clone)
        folder = folder if folder.is_relative_to(clone) and folder.is_dir() else clone
        argv = ["sh", "-ec", str(self._spec.build)]
        # A build needs the runner's toolchain, but GIT_DIR would aim it at the checkout.
        env = {name: text for name, text in os.environ.items() if not name.startswith("GIT_")}
        launch = SpawnArgs(argv, env | {"PWD": str(folder), MARK: f"{clone}#0"}, folder)
        secrets = Secrets([env[name] for name in self._spec.pass_env if name in env])
        with Process(Command(argv, timeout=BUILD_SECONDS), launch, stop, secrets) as process:
            done = process.wait()
        if done.exit_code != 0:
            how = f"took over {BUILD_SECONDS} s" if done.timed_out else f"exited {done.exit_code}"
            said = (done.stderr.strip() or done.stdout.strip())[-300:]
            raise NotJudged(ErrorKind.NOT_INSTALLED, f"the build {how}: {said}".removesuffix(": "))

    def _hide_answers(self, clone: Path, tracked: list[str]) -> None:
        """The agent can read the whole clone, so the cases, graders and history must go."""
        root = self._suite.root
        cases = [each.for_cli(self._spec.cli) for each in self._suite.cases.values()]
        hidden = Hidden(root, [root / path for case in cases for path in grader_files(root, case)])
        for name in [".git", *(name for name in tracked if str(self._top / name) in hidden)]:
            remove(clone / name)

    def _spec_in(self, clone: Path) -> AgentSpec:
        spec, root = self._spec, str(self._moved(self._suite.root, clone))
        mounts = [self._moved(self._suite.root / each, clone) for each in spec.mounts]
        kept = [each for each, moved in zip(spec.mounts, mounts, strict=True) if not moved.exists()]
        built = [str(each) for each in mounts if each.exists()]
        update = {
            "command": spec.command and [word.replace("{root}", root) for word in spec.command],
            "args": [word.replace("{root}", root) for word in spec.args],
            "env": {name: text.replace("{root}", root) for name, text in spec.env.items()},
            "home": fill_all(spec.home, {"root": root}),
            "path": self._program and str(self._moved(self._program, clone)),
            "mounts": [*kept, *built, str(clone)],
            "version_command": None,
        }
        return spec.model_copy(update=update)
