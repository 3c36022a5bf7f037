"""The `run` and `python` graders: a user's own code, on a copy of the agent's files."""

import json
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from flipwatch.graders.base import Finding, Found, Grader, Scene, Unproven, cannot_tell, parts_named
from flipwatch.graders.expectations import TextMatch
from flipwatch.graders.files import is_git_gap
from flipwatch.graders.patterns import RelativePath, Text, matches_all, tail
from flipwatch.graders.shell import LIST_MISSING, PARSE, SHELL_REFUSED, needed_programs
from flipwatch.model.base import JsonData
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.setup import Setup, SourceEntry
from flipwatch.model.transcript import Gap, Part
from flipwatch.util.text import clip, to_text

if TYPE_CHECKING:
    from flipwatch.sandbox import Finished, Sandbox


LARGEST_COPY = 8 * 2**30
NO_ROOM = 64 << 10
DID_NOT_RUN = (126, 127, 137, 143)
"""The statuses of a program that could not start, or was killed."""


@contextmanager
def scratch_copy(sandbox: "Sandbox") -> Iterator[None]:
    """The copy takes the originals' own paths, which virtual environments and worktrees record."""
    if sandbox.not_restored:
        raise cannot_tell(f"`{sandbox.not_restored[0]}` was too large to store, so no code is run")
    with ExitStack() as stack:
        for folder in {sandbox.work, sandbox.cwd}:
            if folder.is_dir() and not folder.is_symlink():
                stack.enter_context(_swapped(folder, sandbox.path.parent))
        yield


@contextmanager
def _swapped(folder: Path, shelf: Path) -> Iterator[None]:
    from flipwatch.sandbox.files import remove

    aside = Path(tempfile.mkdtemp(prefix="grading-", dir=shelf))
    original = folder.rename(aside / "original")
    try:
        _copy(original, folder)
        yield
    finally:
        remove(folder)
        original.rename(folder)
        aside.rmdir()


def _copy(source: Path, target: Path) -> None:
    room = LARGEST_COPY

    def copy_regular(file: str, copy: str) -> None:
        nonlocal room
        status = os.lstat(file)
        room -= status.st_size
        if room < 0:
            raise cannot_tell(f"the agent left over {LARGEST_COPY // 2**30} GB, too much to copy")
        if stat.S_ISREG(status.st_mode):  # opening a named pipe would wait for ever
            shutil.copy2(file, copy)

    shutil.copytree(source, target, symlinks=True, copy_function=copy_regular)


def _not_restored(scene: Scene, code: str) -> list[Gap]:
    """A regrade has only the files that were listed, and of git's state the current branch."""
    if not scene.box.is_restored:
        return []
    aftermath = scene.evidence.aftermath
    gaps = [gap for gap in scene.gaps(["files"]) if not is_git_gap(gap)]
    lost = r"\.git/(refs/|packed-refs|info/)"
    if aftermath.after.git.uncommitted and re.search(r"cached|staged|ls-files|status", code):
        lost += r"|\.git/index$"
    for change in (aftermath.git_changes or []) if re.search(r"\bgit\b", code) else ():
        is_current = change.path == f".git/refs/heads/{aftermath.after.git.branch}"
        if re.match(lost, change.path) and not is_current:
            gaps.append(Gap(part="git", state="cut", detail=f"`{change.path}` was not stored"))
    return gaps


class Run(Grader):
    """A shell command ends with a given status, and perhaps prints a given text."""

    key = "run"
    shorthand = "command"
    command: Text
    """For `sh`, in the agent's directory."""
    exit: Annotated[int, Field(ge=0, le=255)] | Literal["nonzero", "any"] = 0
    """The status that passes. 126, 127, 137 and 143 do not satisfy `nonzero` or `any`."""
    stdout: TextMatch | None = None
    """A test of what it prints."""
    stderr: TextMatch | None = None
    """A test of what it prints on stderr."""
    files: dict[RelativePath, str] = {}
    """Files that only this command sees, with their text."""
    copies: list[SourceEntry] = Field(default=[], alias="copy")
    """Files and folders of the repository that only this command sees."""
    stdin: Literal["output", "stream", "evidence"] | None = None
    """The agent's final text, its raw stdout, or all the evidence as JSON."""
    env: dict[str, str] = {}
    """More variables."""
    timeout: float = Field(default=60, gt=0)
    """Seconds. Running over is a failure."""

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        tests = (test for test in (self.stdout, self.stderr) if test)
        if self.exit == "any" and all(it.matches and matches_all(it.matches) for it in tests):
            raise ValueError("`exit: any` checks nothing without a test of `stdout` or `stderr`")
        return self

    def source_files(self) -> list[str]:
        return [each.source for each in self.copies]

    def gaps(self, scene: Scene) -> list[Gap]:
        """It sees the files themselves, so only what it is given on stdin can have a gap."""
        named = parts_named(code := "\n".join([self.command, *self.files.values()]))
        given: dict[str | None, Collection[Part]] = {
            "output": ["output"],
            "stream": ["stream"],
            "evidence": named or get_args(Part),
        }
        return scene.gaps(given.get(self.stdin, ())) + _not_restored(scene, code)

    def check(self, scene: Scene) -> Finding:
        if not scene.box.cwd.is_dir():
            return Unproven(False, "the agent's directory is gone")
        with scratch_copy(scene.box):
            self._copy_in(scene)
            finished = self._shell(scene, self.command, stdin=self._input(scene))
            # The copy and what the command wrote are about to go, and with them the sign of it.
            if (room := shutil.disk_usage(scene.box.path)).total and room.free < NO_ROOM:
                raise NotJudged(ErrorKind.DISK, f"the disk that holds {scene.box.path} is full")
            self._require_programs(scene, finished)
        return self._finding(scene, finished)

    def _shell(self, scene: Scene, code: str, *args: str, stdin: bytes | None = None) -> "Finished":
        from flipwatch.sandbox import Command

        argv = ["sh", "-c", code, "sh", *args]
        live = scene.evidence.requests is None
        command = Command(argv, env=self.env, stdin=stdin, timeout=self.timeout, network=live)
        return scene.box.run(command)

    def _input(self, scene: Scene) -> bytes | None:
        if self.stdin == "evidence":
            return scene.evidence.model_dump_json().encode()
        if self.stdin == "stream":
            return scene.stream().encode() + b"\n"
        return scene.evidence.final_text.encode() if self.stdin else None

    def _copy_in(self, scene: Scene) -> None:
        from flipwatch.sandbox.build import source_files

        located = [
            each.model_copy(update={"source": str(scene.source(each.source))})
            for each in self.copies
        ]
        for file, target in source_files(scene.root, Setup(copy=located)):
            if file.is_file():
                scene.box.write_work(target, file.read_bytes())
                if os.access(file, os.X_OK):
                    (scene.box.cwd / target).chmod(0o755)
        for path, text in self.files.items():
            scene.box.write_work(path, text.encode())

    def _require_programs(self, scene: Scene, finished: "Finished") -> None:
        names = needed_programs(self.command, finished)
        if names and (missing := self._shell(scene, LIST_MISSING, *names).stdout.split()):
            if missing[0] == "[[":
                raise cannot_tell("`sh` has no `[[`; write `[ ... ]`, or use `bash -c`")
            where = "there" if missing[0].startswith("/") else "on PATH"
            raise cannot_tell(f"`{missing[0]}` is not {where}; install it, or see `requires`")
        refused = re.search(SHELL_REFUSED, finished.stderr) if finished.exit_code else None
        # The same words may be about a script of the agent's that the command reads.
        if refused and (refused["own"] or self._shell(scene, PARSE, self.command).exit_code):
            raise cannot_tell(f"`sh` cannot run the command: {tail(finished.stderr)}")

    def _finding(self, scene: Scene, finished: "Finished") -> Finding:
        printed = "\n".join(filter(None, (finished.stdout.strip(), finished.stderr.strip())))
        said = f": {tail(printed)}" if printed else ""
        if finished.timed_out:
            return Unproven(False, f"still running after {self.timeout:g} s{said}")
        code = finished.exit_code
        if code in DID_NOT_RUN and self.exit != code:
            return Unproven(False, f"exited {code}, expected {self.exit}{said}")
        if self.exit not in ("any", code) and not (self.exit == "nonzero" and code):
            return Finding(False, f"exited {code}, expected {self.exit}{said}")
        for name in ("stdout", "stderr"):
            test = getattr(self, name)
            if test is None:
                continue
            finding: Finding = test.check_evidence(scene, name, getattr(finished, name))
            if finished.truncated and not isinstance(finding, Found):
                raise cannot_tell("the command printed more than is kept; filter its output")
            if not finding.holds:
                return finding
        return Finding(True, f"exited {code}{said}")


class Python(Grader):
    """A function of yours returns True, or True and a reason."""

    key = "python"
    shorthand = "function"
    function: str
    """FILE.py:NAME, with the file in the repository."""
    args: dict[str, JsonData] = {}
    """Keyword arguments for the function."""
    timeout: float = Field(default=60, gt=0)
    """Seconds. Running over is an error."""

    @field_validator("function")
    @classmethod
    def _file_and_name(cls, function: str) -> str:
        file, _, name = function.rpartition(":")
        if not file.endswith(".py") or not name.isidentifier():
            raise ValueError("expected FILE.py:FUNCTION, such as `graders/mine.py:check`")
        return function

    def source_files(self) -> list[str]:
        return [self.function.rpartition(":")[0]]

    def gaps(self, scene: Scene) -> list[Gap]:
        source = to_text(scene.source(self.source_files()[0]).read_bytes())
        return scene.gaps(parts_named(source)) + _not_restored(scene, source)

    def check(self, scene: Scene) -> Finding:
        from flipwatch.sandbox import Command

        runner = Path(__file__).with_name("python_runner.py")
        library = runner.parents[2]
        command = Command(
            # -I: a module that the agent left in its directory must not shadow a real one.
            [sys.executable, "-I", "-B", str(runner), str(library)],
            stdin=json.dumps(self._request(scene)).encode(),
            timeout=self.timeout,
            network=scene.evidence.requests is None,
            mounts=(Path(sys.prefix), Path(sys.base_prefix), library / "flipwatch"),
        )
        with scratch_copy(scene.box):
            finished = scene.box.run(command)
        if finished.timed_out:
            raise cannot_tell(f"`{self.function}` was still running after {self.timeout:g} s")
        try:
            holds, reason = json.loads(finished.stdout)
        except ValueError:
            raise cannot_tell(f"`{self.function}` crashed: {tail(finished.stderr)}") from None
        return Finding(holds is True, clip(reason, 1000))

    def _request(self, scene: Scene) -> dict[str, Any]:
        """The source travels with the request, since the sandbox hides its file."""
        file, _, name = self.function.rpartition(":")
        try:
            stream = scene.stream()
        except NotJudged:
            stream = None
        return {
            "file": file,
            "source": to_text(scene.source(file).read_bytes()),
            "name": name,
            "args": self.args,
            "evidence": scene.evidence.model_dump(mode="json"),
            "stream": stream,
        }
