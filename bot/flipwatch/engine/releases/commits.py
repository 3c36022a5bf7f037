"""A team's own agent, built from git commits in temporary clones."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from flipwatch.model.agent import AgentSpec
from flipwatch.model.errors import ErrorKind, NotJudged, UsageError
from flipwatch.sandbox import Command, Secrets, Stop
from flipwatch.sandbox.files import remove
from flipwatch.sandbox.git import GitError, git
from flipwatch.sandbox.leftovers import MARK
from flipwatch.sandbox.process import SpawnArgs, run_process
from flipwatch.sandbox.view import Hidden
from flipwatch.suite import Suite
from flipwatch.suite.sources import grader_files

BUILD_SECONDS = 1800
_NAME_LENGTH = 12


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
        done = run_process(Command(argv, timeout=BUILD_SECONDS), launch, stop, secrets)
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
            "path": self._program and str(self._moved(self._program, clone)),
            "mounts": [*kept, *built, str(clone)],
            "version_command": None,
        }
        return spec.model_copy(update=update)
