"""The `run` grader: a shell command on the files that the agent left."""

import os
import re
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from flipwatch.graders.base import Finding, Grader, cannot_tell
from flipwatch.graders.expectations import TextMatch
from flipwatch.graders.patterns import RelativePath, Text
from flipwatch.graders.programs import programs_in
from flipwatch.graders.scene import Scene
from flipwatch.graders.scratch import scratch_copy
from flipwatch.graders.wording import tail
from flipwatch.model.setup import Setup, SourceEntry

if TYPE_CHECKING:
    from flipwatch.sandbox import Finished

NOT_FOUND = 127
LIST_MISSING = 'for name do command -v "$name" >/dev/null || echo "$name"; done'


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
        from flipwatch.sandbox.sources import source_files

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
