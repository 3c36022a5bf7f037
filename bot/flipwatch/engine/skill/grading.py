"""Reads one run's grading.json and timing.json, whoever wrote them."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from flipwatch.engine.skill.results import Expectation, RunResult
from flipwatch.model.errors import UsageError
from flipwatch.suite.evals_json import Fields, read_json

VERDICT_LISTS = ("expectations", "assertion_results", "assertions")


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
