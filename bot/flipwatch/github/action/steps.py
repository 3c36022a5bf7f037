"""What the action's three steps hand to one another: inputs, a plan, and a result.

`plan` holds the token and runs nothing. `run` starts agents and holds no token. `publish` holds
the token again, and reads the run only as data.
"""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, ValidationError

from flipwatch.github.action.command import CommentCommand
from flipwatch.github.api.client import Client
from flipwatch.github.api.context import Context, Pull
from flipwatch.github.publish.comment import own_cells
from flipwatch.github.publish.ignore import Ignoring
from flipwatch.github.publish.markers import answer
from flipwatch.model.base import Record, Spec
from flipwatch.model.config import GitHubSettings
from flipwatch.model.errors import ExitCode, Problem, UsageError
from flipwatch.model.report import RunReport
from flipwatch.report.inert import code, for_log, one_line
from flipwatch.report.templates import Templates
from flipwatch.util.files import write_atomically
from flipwatch.util.records import read_record
from flipwatch.util.text import clip

Task = Literal["run", "evaluate", "watch", "watchdog", "merge"]
Cell = tuple[str, str]
STATUSES: dict[int, str] = {
    ExitCode.OK: "ok",
    ExitCode.GATE_NOT_MET: "gate-failed",
    ExitCode.BAD_USAGE: "invalid",
    ExitCode.FLIP: "flipped",
    ExitCode.NOTHING_RAN: "nothing-ran",
}

Level = Literal["error", "warning", "notice"]
SUMMARY_BYTES = 1_000_000
MOST_ANNOTATIONS = 10
_LEVELS: dict[str, Level] = {
    "flipped": "error",
    "error": "error",
    "suspect": "warning",
    "edited": "warning",
}


class Inputs(Spec):
    """The inputs of action.yml, less the secret ones."""

    command: Task = "run"
    suite: str = "."
    case: str = ""
    agent: str = ""
    tag: str = ""
    args: str = ""
    shard: str = ""
    shards: str = ""
    overdue_hours: float = Field(default=36, gt=0, alias="overdue-hours")
    fail_on_flip: bool = Field(default=True, alias="fail-on-flip")

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            causes = [(".".join(map(str, it["loc"])), it["msg"].lower()) for it in error.errors()]
            raise UsageError(*(f"the input `{name}`: {cause}" for name, cause in causes)) from None

    def arguments(self, **selected: list[str]) -> list[str]:
        """What a comment selects takes the place of the input of the same name."""
        try:
            extra = shlex.split(self.args)
        except ValueError as error:
            raise UsageError(f"the input `args`: {str(error).lower()}") from None
        options = {"case": self.case, "agent": self.agent, "tag": self.tag, "shard": self.shard}
        options |= {name: ",".join(values) for name, values in selected.items() if values}
        return [*extra, *(f"--{name}={it.strip()}" for name, it in options.items() if it.strip())]


class CommentRequest(Record):
    """A comment that is being obeyed."""

    command: CommentCommand = Field(default_factory=lambda: CommentCommand(verb="help"))
    number: int
    comment_id: int
    by: str
    prefix: str = ""
    """The suite's folder. Each suite of a repository answers for itself."""
    login: str | None = None
    """The bot's own account, where the settings name it."""
    templates: Path | None = None
    """The default branch's overrides."""
    notes: list[str] = []


class Plan(Record):
    task: Task
    folder: Path
    """The job's scratch folder."""
    checkout: Path
    """The suite in the workflow's own checkout, which knows `origin`."""
    suite: Path
    """The suite that runs. For a comment on a pull request, it is in a copy of its own."""
    prefix: str = ""
    """The suite's folder in the repository."""
    arguments: list[str] = []
    containment: list[str] = []
    """The arguments that keep a pull request from choosing its own."""
    is_shard: bool = False
    fail_on_flip: bool = True
    bisect_minutes: float = 0
    bisect_trials: int | None = None
    """Without a budget, only probes are bisected."""
    bisected: list[Cell] = []
    """Standing flips whose release has been named."""
    seen: dict[str, str] = {}
    """The releases that the watch has already probed."""
    upgrade: str | None = None
    """NAME@VERSION, when a comment asks to try a pinned agent's upgrade again."""
    pull: Pull | None = None
    commit: str | None = None
    """The one that gets the status: a pull request's head, or a merge queue's."""
    base: Path | None = None
    """The suite on a pull request's base."""
    settings: GitHubSettings = Field(default_factory=GitHubSettings)
    troubles: list[str] = []
    """The kinds that stand."""
    request: CommentRequest | None = None

    @property
    def publishes(self) -> bool:
        """A pull request's one comment is about its cases: a rubric gate has the job's result."""
        return not self.is_shard and not (self.task == "evaluate" and self.containment)

    def save(self) -> Path:
        write_atomically(path := self.folder / "plan.json", self.model_dump_json().encode())
        return path

    def save_result(self, result: "Result") -> None:
        write_atomically(self.folder / "result.json", result.model_dump_json().encode())

    def result(self) -> "Result":
        if not (path := self.folder / "result.json").exists():
            cause = "The job was cancelled or killed before the run could leave a report."
            return Result(code=ExitCode.NOT_JUDGED, log=cause)
        return read_record(path, Result)

    def own_part(self, report: RunReport) -> RunReport:
        """Less what is ignored, and for a pull request less the flips of its base."""
        ignoring = Ignoring.at(report, self.settings.ignore)
        kept = [cell for cell in report.cells if not ignoring.entry_for(cell)]
        cells = own_cells(report, ignoring.of_cases) if self.containment else kept
        return report.model_copy(update={"cells": cells})


class FinishedRun(Record):
    folder: Path
    upgrade: bool = False
    """It tried a newer release of an agent that is pinned."""


class Result(Record):
    code: int
    runs: list[FinishedRun] = []
    log: str = ""
    """The end of the output, which gives the cause when there is no report."""
    problems: list[Problem] = []
    seen: dict[str, str] = {}

    @property
    def status(self) -> str:
        return STATUSES.get(self.code, "error")

    @property
    def cause(self) -> str:
        """For a command that left no report."""
        return "\n".join(map(str, self.problems[:20])) or self.log or "the command gave no result"


class Done(Exception):
    """The plan step has dealt with the event, and nothing is to run."""

    def __init__(self, status: str, message: str, code: int = ExitCode.OK) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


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
                lines = dict.fromkeys(
                    [cell.finding, cell.explanation, str(cell.error or ""), *reasons]
                )
                self.annotate(
                    level,
                    "\n".join(filter(None, lines)) or status,
                    title=f"{cell.case} on {cell.agent}: {status}",
                    file=cell.path and prefix + cell.path,
                    line=cell.path and str(cell.line or 1),
                )

    def annotate_problems(self, problems: Sequence[Problem], prefix: str) -> None:
        for each in problems[:MOST_ANNOTATIONS]:
            file = each.file and prefix + each.file
            self.annotate("error", each.message, file=file, line=str(each.line or ""))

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


class CommandReply:
    def __init__(self, request: CommentRequest, context: Context, runner: ActionsRunner) -> None:
        self._request = request
        self._context = context
        self._runner = runner

    def send(self, template: str, reaction: str | None = None, **values: object) -> None:
        request, context = self._request, self._context
        values |= {"request": request, "run_url": context.run_url}
        values["evidence_url"] = context.evidence_url
        text = Templates(request.templates).render(f"answers/{template}.md.j2", **values)
        if not context.token:
            self._runner.say(f"Would answer on #{request.number}:\n\n{text}")
            return
        client = Client(context, request.login)
        if request.prefix:
            text = f"For the suite in {code(request.prefix)}:\n\n{text}"
        answer(client, request.number, request.comment_id, text, request.prefix)
        if reaction:
            client.react(request.comment_id, reaction)
