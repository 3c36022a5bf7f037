"""The `run` and `python` graders: a user's own code, on a copy of the agent's files."""

import json
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from pydantic import Field, field_validator

from flipwatch.graders.base import Finding, Grader, Scene, cannot_tell
from flipwatch.graders.expectations import TextMatch
from flipwatch.graders.patterns import RelativePath, Text, tail
from flipwatch.model.base import JsonData
from flipwatch.model.case import Setup, SourceEntry
from flipwatch.model.errors import NotJudged
from flipwatch.util.text import clip, to_text

if TYPE_CHECKING:
    from flipwatch.sandbox import Finished, Sandbox


OPERATORS = "();<>|&\n"
INERT = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|(?<!\S)#[^\n]*"""
BARE_NAME = r"[^\W\d][\w.+-]*"
# Words after which the next word is still a command.
PREFIXES = {"!", "{", "if", "elif", "then", "else", "while", "until", "do", "env", "exec", "time"}
# Words after which a name may be found although PATH lacks it now, or may never be run.
UNSETTLING = {".", "source", "export", "eval", "alias", "command", "type", "which", "case"}
UNSETTLING |= {"then", "else", "do"}

LARGEST_COPY = 8 * 2**30

NOT_FOUND = 127
LIST_MISSING = 'for name do command -v "$name" >/dev/null || echo "$name"; done'


class Program(NamedTuple):
    name: str
    certain: bool
    """The command cannot do its job unless this name is on PATH."""


def programs_in(command: str) -> Iterator[Program]:
    """The bare names that stand where the shell expects a command."""
    plain = re.sub(INERT, _blanked, command, flags=re.DOTALL)
    words = re.findall(rf"[{OPERATORS}]+|[^{OPERATORS}\s]+", plain)
    starts, certain, redirected = True, True, False
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word[0] in OPERATORS:
            if "<<" in word:
                return
            redirected = "<" in word or ">" in word
            # After `)` may come more arguments of an outer command; `((` opens arithmetic.
            starts = starts if redirected else not word.endswith((")", "(("))
            certain = certain and "||" not in word and "()" not in word
        elif redirected:
            redirected = False
        elif starts:
            certain = certain and word not in UNSETTLING and not word.startswith("PATH=")
            starts = word in PREFIXES or bool(re.match(r"\w+=", word))
            if not starts and not following.startswith("(") and re.fullmatch(BARE_NAME, word):
                yield Program(word, certain)


def _blanked(match: re.Match[str]) -> str:
    """Quoted text and comments hold no operators, but "$(name ...)" still runs a program."""
    text = match[0]
    if text[0] == "#" or text == "\\\n":
        return " "
    if text[0] != '"' or "$(" not in text:
        return "%"
    names = re.findall(rf"(?<!\\)\$\(({BARE_NAME})[ )]", text)
    # Quotes nest inside $( ), and what follows them cannot be read with any confidence.
    nested = text.count("(") != text.count(")")
    return "%" + "".join(f" ({name}) %" for name in names) + "; eval " * nested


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


class Run(Grader):
    """A shell command ends with a given status, and perhaps prints a given text."""

    key = "run"
    shorthand = "command"
    command: Text
    exit: Annotated[int, Field(ge=0, le=255)] | Literal["nonzero", "any"] = 0
    stdout: TextMatch | None = None
    stderr: TextMatch | None = None
    files: dict[RelativePath, str] = {}
    """Files that only this command sees, with their text."""
    copies: list[SourceEntry] = Field(default=[], alias="copy")
    """Files and folders of the repository that only this command sees."""
    stdin: Literal["output", "stream", "evidence"] | None = None
    """The agent's final text, its raw stdout, or all the evidence as JSON."""
    env: dict[str, str] = {}
    timeout: float = Field(default=60, gt=0)

    def source_files(self) -> list[str]:
        return [each.source for each in self.copies]

    def check(self, scene: Scene) -> Finding:
        if not scene.box.cwd.is_dir():
            return Finding(False, "the agent's directory is gone")
        with scratch_copy(scene.box):
            self._copy_in(scene)
            finished = self._shell(scene, self.command, stdin=self._input(scene))
            self._require_programs(scene, finished)
        return self._finding(finished)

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
        """Also after a status of 0: `! missing` and `missing | cat` judge nothing either."""
        names = [
            program.name
            for program in programs_in(self.command)
            if program.certain or _was_missed(program.name, finished)
        ]
        if names and (missing := self._shell(scene, LIST_MISSING, *names).stdout.split()):
            raise cannot_tell(f"`{missing[0]}` is not on PATH; install it, or see `requires`")

    def _finding(self, finished: "Finished") -> Finding:
        printed = "\n".join(filter(None, (finished.stdout.strip(), finished.stderr.strip())))
        said = f": {tail(printed)}" if printed else ""
        if finished.timed_out:
            return Finding(False, f"still running after {self.timeout:g} s{said}")
        code = finished.exit_code
        if self.exit not in ("any", code) and not (self.exit == "nonzero" and code):
            return Finding(False, f"exited {code}, expected {self.exit}{said}")
        for name in ("stdout", "stderr"):
            test = getattr(self, name)
            if test and not (finding := test.check(name, getattr(finished, name))).holds:
                if finished.truncated:
                    raise cannot_tell("the command printed more than is kept; filter its output")
                return Finding(False, finding.reason)
        return Finding(True, f"exited {code}{said}")


def _was_missed(name: str, finished: "Finished") -> bool:
    """Whether the shell got as far as looking for a name, in vain."""
    if finished.exit_code == 0:
        return False
    if re.search(rf"\b{re.escape(name)}: (command )?not found", finished.stderr):
        return True
    return finished.exit_code == NOT_FOUND and not finished.stderr


class Python(Grader):
    """A function of yours returns True, or True and a reason."""

    key = "python"
    shorthand = "function"
    function: str
    """FILE.py:NAME, with the file in the repository."""
    args: dict[str, JsonData] = {}
    """Keyword arguments for the function."""
    timeout: float = Field(default=60, gt=0)

    @field_validator("function")
    @classmethod
    def _file_and_name(cls, function: str) -> str:
        file, _, name = function.rpartition(":")
        if not file.endswith(".py") or not name.isidentifier():
            raise ValueError("expected FILE.py:FUNCTION, such as `graders/mine.py:check`")
        return function

    def source_files(self) -> list[str]:
        return [self.function.rpartition(":")[0]]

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
