"""The `python` grader: a user's own function, run in the sandbox."""

import json
import sys
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from flipwatch.graders.base import Finding, Grader, cannot_tell
from flipwatch.graders.scene import Scene, decode
from flipwatch.graders.scratch import scratch_copy
from flipwatch.graders.wording import tail
from flipwatch.model.base import JsonData
from flipwatch.model.errors import NotJudged
from flipwatch.model.words import clip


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
            "source": decode(scene.source(file).read_bytes()),
            "name": name,
            "args": self.args,
            "evidence": scene.evidence.model_dump(mode="json"),
            "stream": stream,
        }
