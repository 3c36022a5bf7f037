"""Makes the sandboxes of one run."""

import itertools
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal, Self

from flipwatch.model.config import Isolation
from flipwatch.model.errors import UsageError
from flipwatch.model.setup import Setup
from flipwatch.sandbox.box import Sandbox, Shared
from flipwatch.sandbox.bubblewrap import Bubblewrap, find_bubblewrap
from flipwatch.sandbox.build import add_worktree, build
from flipwatch.sandbox.environment import allowed_variables, proxy_passwords, proxy_variables
from flipwatch.sandbox.folder import run_folder
from flipwatch.sandbox.layout import Directory
from flipwatch.sandbox.observer import ChangeTracker
from flipwatch.sandbox.secrets import Secrets
from flipwatch.sandbox.stop import Stop
from flipwatch.sandbox.stored import put_back
from flipwatch.sandbox.template import Template


class Sandboxes:
    """A context manager. `hidden` names more paths under `root` that agents must not see."""

    def __init__(
        self,
        root: Path,
        *,
        isolation: Isolation,
        keep: bool = False,
        stop: Stop | None = None,
        secrets: Secrets | None = None,
        hidden: Iterable[Path | str] = (),
    ) -> None:
        self.root = root.resolve()
        self.keep = keep
        self.stop = stop or Stop()
        self.secrets = secrets or Secrets()
        self._hidden = [self.root / each for each in hidden]
        self._bwrap, problem = (None, None) if isolation == "none" else find_bubblewrap()
        if problem and isolation == "bwrap":
            raise UsageError(f"isolation is `bwrap`, but {problem}")
        self.isolation: Literal["bwrap", "none"] = "bwrap" if self._bwrap else "none"
        self.notice = problem and f"agents run uncontained, because {problem}"
        """Why `auto` fell back."""
        self._stack = ExitStack()
        self._numbers = itertools.count(1)
        self._templates: dict[str, Template] = {}
        self._locks: dict[str, threading.Lock] = {}

    def __enter__(self) -> Self:
        self.path = self._stack.enter_context(run_folder(self.root, keep=self.keep))
        variables, proxies = allowed_variables(), proxy_variables()
        for password in proxy_passwords(proxies):
            self.secrets.add(password)
        bubblewrap = None
        if self._bwrap:
            bubblewrap = Bubblewrap(self._bwrap, self.path, self.root, self._hidden)
        self._shared = Shared(self.stop, self.secrets, variables, proxies, bubblewrap, self.keep)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def create(self, setup: Setup, *, directory: Directory = "work") -> Sandbox:
        """Raises NotJudged if the setup fails."""
        path = self.path / str(next(self._numbers))
        path.mkdir()
        sandbox = Sandbox(path, directory, self._shared)
        with _closed_on_failure(sandbox):
            template = self._fill(sandbox, setup)
            if directory == "worktree":
                add_worktree(sandbox, sandbox.run)
            if sandbox.container:
                sandbox.container.clear()
            sandbox.has_stubs = bool(setup.stubs)
            sandbox.tracker = ChangeTracker(sandbox, template, self.secrets)
        return sandbox

    def restore(
        self, setup: Setup, evidence_dir: Path, *, directory: Directory = "work"
    ) -> Sandbox:
        """The agent's directory as a trial left it, as far as its evidence tells."""
        sandbox = self.create(setup, directory=directory)
        with _closed_on_failure(sandbox):
            sandbox.has_stubs = False  # One of them may be `git`.
            sandbox.not_restored = put_back(sandbox, evidence_dir, sandbox.run).omitted
            sandbox.has_stubs = bool(setup.stubs)
        return sandbox

    def _fill(self, sandbox: Sandbox, setup: Setup) -> Template:
        key = setup.model_dump_json()
        with self._locks.setdefault(key, threading.Lock()):
            if (template := self._templates.get(key)) is None:
                build(sandbox, setup, self.root, sandbox.run)
                template = Template(sandbox.path, self.path / f"template-{sandbox.path.name}")
                if setup.run and template.mentions(sandbox.path):
                    sandbox.disposables.append(template.path)
                else:
                    self._templates[key] = template
                return template
        template.copy_to(sandbox.path)
        return template


@contextmanager
def _closed_on_failure(sandbox: Sandbox) -> Iterator[None]:
    try:
        yield
    except BaseException:
        sandbox.close()
        raise
