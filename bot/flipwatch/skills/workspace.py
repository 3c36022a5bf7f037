"""Reads skill-creator's workspace, whoever wrote it, with or without `run-N` folders."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flipwatch.model.errors import UsageError
from flipwatch.skills.json_file import Fields, read_json
from flipwatch.skills.results import EvalId, Expectation, GradedRun, RunKey, RunResult, UnjudgedRun

VERDICT_LISTS = ("expectations", "assertion_results", "assertions")

CANDIDATES = ("new_skill", "with_skill")
CONTROLS = ("old_skill", "without_skill", "no_skill", "baseline", "control")
GRADING, TIMING, METADATA, ERROR = "grading.json", "timing.json", "eval_metadata.json", "error.json"
DEEPEST_RUN = 4
_NEVER_RUNS = ("node_modules", "skill", "skill-snapshot", "inputs", "outputs")

BENCHMARK = "benchmark.json"


def read_object(path: Path, name: str | None = None) -> Fields:
    document = read_json(path, name)
    if not isinstance(document.data, dict):
        raise UsageError(document.problem((), "expected a JSON object"))
    return Fields(document, (), document.data)


def read_grading(grading: Fields, timing: Fields | None) -> tuple[RunResult, list[Expectation]]:
    """Raises UsageError where the file does not say how the run did."""
    document, summary = grading.document, _section(grading, "summary")
    expectations = []
    for at, item in grading.items(*grading.present(*VERDICT_LISTS)[:1]):
        fields = Fields(document, at, item if isinstance(item, dict) else {})
        if (passed := fields.flag("passed", "pass")) is None:
            raise UsageError(document.problem(at, "this check has no `passed: true` or `false`"))
        text = fields.text("text", "expectation", "assertion", "description", "name")
        evidence = fields.text("evidence", "reason")
        expectations.append(Expectation(text=text, passed=passed, evidence=evidence))
    good, total = _number(summary.get("passed")), _number(summary.get("total"))
    if expectations:
        good, total = sum(each.passed for each in expectations), len(expectations)
    stored = _number(summary.get("pass_rate") if summary.present("pass_rate") else None)
    rate = stored if stored is not None and stored <= 1 else None
    if rate is None and total and good is not None and good <= total:
        rate = good / total
    if rate is None or total == 0:
        raise UsageError(document.problem((), "no check was graded"))
    timings = [*filter(None, [timing]), _section(grading, "timing")]
    metrics = _section(grading, "execution_metrics")
    counted = good is not None and total is not None
    result = RunResult(
        pass_rate=rate,
        passed=_whole(good),
        failed=_whole((total or 0) - (good or 0)) if counted else None,
        total=_whole(total),
        # A zero here is a placeholder, and characters of output are not tokens.
        time_seconds=next(filter(None, map(_seconds, timings)), None),
        tokens=next(filter(None, (_whole(each.get("total_tokens")) for each in timings)), None),
        dollars=_number(timing.get("total_dollars")) if timing else None,
        tool_calls=_whole(metrics.get("total_tool_calls")),
        errors=_whole(metrics.get("errors_encountered")),
    )
    return result, expectations


def is_grading(path: Path) -> bool:
    """Both it and a lone eval have `expectations`; only its have verdicts."""
    with suppress(UsageError):
        items = (item for _, item in read_object(path).items(*VERDICT_LISTS))
        return any(isinstance(item, dict) and "passed" in item for item in items)
    return False


def _section(fields: Fields, key: str) -> Fields:
    value = fields.get(key)
    return Fields(fields.document, (key,), value if isinstance(value, dict) else {})


def _seconds(timing: Fields) -> float | None:
    milliseconds = _number(timing.get("duration_ms")) or 0
    return _number(timing.get("total_duration_seconds")) or milliseconds / 1000


def _number(value: Any) -> float | None:
    """Not negative and not NaN. Some tools write their numbers as text."""
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and 0 <= float(value) < 1e15:
            return float(value)
    return None


def _whole(value: Any) -> int | None:
    return None if (number := _number(value)) is None else round(number)


@dataclass
class Iteration:
    folder: Path | None = None
    runs: list[GradedRun] = field(default_factory=list)
    unjudged: list[UnjudgedRun] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    feedback: dict[str, str] = field(default_factory=dict)

    @property
    def cut_short(self) -> bool:
        return any(run.cut_short for run in self.unjudged)

    @property
    def configurations(self) -> list[str]:
        """The candidate, then what it is compared with."""
        return sorted({run.configuration for run in [*self.runs, *self.unjudged]}, key=_rank)


def _plain(configuration: str) -> str:
    return configuration.lower().replace("-", "_")


def is_control(configuration: str) -> bool:
    return _plain(configuration) in CONTROLS


def _is_configuration(name: str) -> bool:
    return _plain(name) in CANDIDATES + CONTROLS


def _rank(configuration: str) -> tuple[int, str]:
    order = (*CANDIDATES, None, *CONTROLS)
    name = _plain(configuration)
    return order.index(name if name in order else None), configuration


def _natural(path: Path) -> list[tuple[int, str]]:
    parts = re.findall(r"[0-9]+|[^0-9]+", path.name)
    return [(int(part), "") if part.isascii() and part.isdigit() else (-1, part) for part in parts]


def iterations_in(workspace: Path) -> list[Path]:
    """Oldest first, so `iteration-10` comes after `iteration-9`."""
    found = (each for each in workspace.glob("iteration-[0-9]*") if each.is_dir())
    return sorted(found, key=_natural)


def holds_runs(folder: Path) -> bool:
    return any(True for _ in _gradings(folder, DEEPEST_RUN))


def _gradings(folder: Path, depth: int) -> Iterator[Path]:
    """Where each run's grading is, or should be."""
    children = sorted(folder.iterdir(), key=_natural)
    if _is_configuration(folder.name):  # with_skill/eval-1-grading.json
        yield from (each for each in children if each.name.endswith(f"-{GRADING}"))
    folders = [each for each in children if each.is_dir() and not each.name.startswith(".")]
    inner = [
        found
        for each in folders
        if depth and each.name not in _NEVER_RUNS
        for found in _gradings(each, depth - 1)
    ]
    yield from inner
    marked = {GRADING, TIMING, ERROR, "outputs"} & {each.name for each in children}
    if marked and not inner and depth < DEEPEST_RUN - 1:
        yield folder / GRADING


def read_iteration(folder: Path) -> Iteration:
    iteration = Iteration(folder)
    owners: dict[EvalId, str] = {}
    for path in _gradings(folder, DEEPEST_RUN):
        name, key = _identify(iteration, path, folder)
        if owners.setdefault(key.eval_id, name) != name:  # two skills' evals may both be `1`
            key.eval_id = name
        _add_run(iteration, key, path, folder)
    iteration.feedback = _feedback(_optional(iteration, folder / "feedback.json", folder))
    return iteration


def read_lone_run(path: Path) -> Iteration:
    iteration, fields = Iteration(), read_object(path)
    configuration = fields.text("configuration", "mode") or CANDIDATES[1]
    key = RunKey(eval_id=_eval_id(fields, path.stem), configuration=configuration)
    _add_run(iteration, key, path, path.parent)
    return iteration


def _identify(iteration: Iteration, path: Path, top: Path) -> tuple[str, RunKey]:
    """The eval's folder, and which run this is."""
    names, number = list(path.parent.relative_to(top).parts), 1
    if path.name != GRADING:
        names.append(path.name.removesuffix(f"-{GRADING}"))
    if found := re.fullmatch(r"run[-_]?([0-9]{1,9})", names[-1]):
        names, number = names[:-1], int(found[1])
    name, configuration = [top.name, top.name, *names][-2:]
    if _is_configuration(name) and not _is_configuration(configuration):
        name, configuration = configuration, name
    near = (each / METADATA for each in path.parents[: len(names) + 1] if each.is_relative_to(top))
    metadata = next(filter(None, (_optional(iteration, each, top) for each in near)), None)
    return name, RunKey(
        eval_id=_eval_id(metadata, name),
        eval_name=(metadata.text("eval_name") if metadata else "") or name,
        configuration=configuration,
        run_number=number,
    )


def _eval_id(metadata: Fields | None, folder: str) -> EvalId:
    written = metadata.get("eval_id") if metadata else None
    if isinstance(written, int | str):
        return written
    found = re.match(r"eval-([0-9]{1,9})(-|$)", folder)
    return int(found[1]) if found else folder.removeprefix("eval-")


def _add_run(iteration: Iteration, key: RunKey, path: Path, top: Path) -> None:
    name = path.relative_to(top).as_posix()
    if not path.exists():
        error = _optional(iteration, path.with_name(ERROR), top)
        cause = (error.text("error") if error else "") or f"{name} is missing"
        cut_short = bool(error and error.flag("cut_short"))
        iteration.unjudged.append(UnjudgedRun(**dict(key), cause=cause, cut_short=cut_short))
        return
    timing = _optional(iteration, path.with_name(path.name.replace(GRADING, TIMING)), top)
    try:
        result, expectations = read_grading(read_object(path, name), timing)
    except UsageError as error:
        iteration.unjudged.append(UnjudgedRun(**dict(key), cause=str(error)))
        return
    if expectations and abs((result.passed or 0) / len(expectations) - result.pass_rate) > 0.011:
        counts = f"{result.passed} of {result.total} checks passed"
        iteration.notes.append(f"{name} gives a pass rate of {result.pass_rate:g}, but {counts}")
    iteration.runs.append(GradedRun(**dict(key), result=result, expectations=expectations))


def _optional(iteration: Iteration, path: Path, top: Path) -> Fields | None:
    """A broken file that decides no verdict is named, and passed over."""
    try:
        return read_object(path, path.relative_to(top).as_posix()) if path.exists() else None
    except UsageError as error:
        if str(error) not in iteration.notes:
            iteration.notes.append(str(error))
        return None


def _feedback(fields: Fields | None) -> dict[str, str]:
    """Empty feedback means that the run was fine."""
    if fields is None:
        return {}
    notes = {key: text for key, text in fields.document.data.items() if key != "status"}
    if fields.present("reviews"):
        reviews = (item for _, item in fields.items("reviews") if isinstance(item, dict))
        notes = {str(review.get("run_id")): review.get("feedback") for review in reviews}
    return {key: text for key, text in notes.items() if isinstance(text, str) and text.strip()}


def stored_metadata(iteration: Path) -> dict[str, object]:
    try:
        metadata = read_object(iteration / BENCHMARK).get("metadata")
    except UsageError:
        return {}
    return metadata if isinstance(metadata, dict) else {}
