"""Talking to the Actions runner: the log, annotations, the step summary and outputs."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from flipwatch.model.report import RunReport
from flipwatch.report.inert import clip, for_log, one_line

Level = Literal["error", "warning", "notice"]
SUMMARY_BYTES = 1_000_000
MOST_ANNOTATIONS = 10
_LEVELS: dict[str, Level] = {
    "flipped": "error",
    "error": "error",
    "suspect": "warning",
    "edited": "warning",
}
_PROBLEM = re.compile(r"^([^:\n]+\.\w+):(?:(\d+):)? (.+)$", re.MULTILINE)


class ActionsRunner:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ

    def say(self, text: str) -> None:
        if text:
            print(for_log(text), flush=True)

    def annotate(self, level: Level, message: str, **place: str | None) -> None:
        properties = ",".join(
            f"{name}={_escaped(one_line(value)).replace(':', '%3A').replace(',', '%2C')}"
            for name, value in ({"title": "flipwatch"} | place).items()
            if value
        )
        print(f"::{level} {properties}::{_escaped(clip(for_log(message), 4000))}", flush=True)

    def annotate_cells(self, report: RunReport, prefix: str) -> None:
        """The runner drops all but ten of a level, so flips go first."""
        shown = dict.fromkeys(_LEVELS.values(), 0)
        for status, level in _LEVELS.items():
            for cell in (each for each in report.cells if each.status == status):
                if shown[level] == MOST_ANNOTATIONS:
                    break
                shown[level] += 1
                reasons = cell.exhibit.reasons[:3] if cell.exhibit else []
                lines = dict.fromkeys([cell.explanation, str(cell.error or ""), *reasons])
                self.annotate(
                    level,
                    "\n".join(filter(None, lines)) or status,
                    title=f"{cell.case} on {cell.agent}: {status}",
                    file=cell.path and prefix + cell.path,
                    line=cell.path and "1",
                )

    def annotate_problems(self, log: str, prefix: str) -> None:
        """`log` is what a command printed before it ended with no report."""
        problems = _PROBLEM.findall(log)[:MOST_ANNOTATIONS]
        for file, line, message in problems:
            self.annotate("error", message, file=prefix + file, line=line)
        if not problems:
            self.annotate("error", log.strip().rpartition("\n")[2] or "the command gave no result")

    def summarize(self, parts: Iterable[str]) -> None:
        text = "\n\n".join(parts).encode()
        if len(text) > SUMMARY_BYTES:
            note = b"This summary is cut short. The run's folder has the whole report.md.\n\n"
            text = note + text[:SUMMARY_BYTES].rpartition(b"\n")[0]
        self._append("GITHUB_STEP_SUMMARY", text + b"\n")

    def output(self, **values: object) -> None:
        lines = (f"{name}={' '.join(str(it).splitlines())}\n" for name, it in values.items())
        self._append("GITHUB_OUTPUT", "".join(lines).encode())

    def _append(self, variable: str, data: bytes) -> None:
        if path := self._environ.get(variable):
            with Path(path).open("ab") as file:
                file.write(data)


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\n", "%0A")
