"""A skill's evals, benchmark and trigger results, on the terminal and as files."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from flipwatch.decide.comparison import differences_in_words, verdict_in_words
from flipwatch.report import figures
from flipwatch.report.console import Styled, show, show_table
from flipwatch.report.inert import one_line
from flipwatch.report.templates import Templates
from flipwatch.skills.benchmark import MARGIN, eval_rates
from flipwatch.skills.checks import Check
from flipwatch.skills.evals import Eval, EvalsFile
from flipwatch.skills.outcome import write_json
from flipwatch.skills.results import SKILL_FORMAT, Benchmark, Metric, Triggers
from flipwatch.skills.workspace import BENCHMARK, Iteration
from flipwatch.util.files import write_atomically
from flipwatch.util.text import clip, count

MOST_LINES = 20
NOT_RUN = "Not run"
CUT_SHORT = "some runs never started, so there is no delta or verdict, and no gate is met"
Table = list[list[str]]
_ROWS = {"pass_rate": ("pass rate", ".2f"), "time_seconds": ("seconds", ".1f")}
_ROWS["tokens"] = ("tokens", ",.0f")


def as_json(result: Benchmark | Triggers) -> Any:
    return result.model_dump(mode="json", by_alias=True)


def save_benchmark(benchmark: Benchmark, folder: Path, templates: Templates) -> None:
    text = templates.render(
        "skill/benchmark.md.j2",
        benchmark=benchmark,
        tables=tables_of(benchmark),
        verdict=verdict_sentence(benchmark),
        lists=lists_of(benchmark),
    )
    # The workspace is often committed, so it holds no path of the machine.
    warnings = [replace(each, file=Path(each.file or "").name) for each in benchmark.warnings]
    stored = benchmark.model_copy(update={"iteration": folder.name, "warnings": warnings})
    write_json(folder / BENCHMARK, as_json(stored))
    write_atomically(folder / "benchmark.md", text.encode(errors="replace"))


def _rate(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _spread(metric: Metric | None, style: str) -> str:
    return f"{metric.mean:{style}} ± {metric.stddev:{style}}" if metric else figures.UNKNOWN


def tables_of(benchmark: Benchmark) -> list[Table]:
    """Each begins with its header."""
    summaries = benchmark.configurations
    if not benchmark.runs:
        return []
    rates = eval_rates(Iteration(runs=benchmark.runs))
    names = {run.eval_id: run.eval_name for run in benchmark.runs}
    evals = [["eval", *summaries]]
    for eval_id in benchmark.metadata.evals_run:
        name = names.get(eval_id, "")
        title = name if name.startswith(f"eval-{eval_id}") else f"{eval_id} {name}".strip()
        found = (rates.get((eval_id, each)) for each in summaries)
        evals.append([title, *(_rate(fmean(each)) if each else "not judged" for each in found)])
    means = [["mean ± stddev", *summaries, "delta"]]
    for key, (title, style) in _ROWS.items():
        spreads = [_spread(getattr(each, key), style) for each in summaries.values()]
        means.append([title, *spreads, getattr(benchmark.delta, key) or "-"])
    arms = list(dict.fromkeys(arm for each in benchmark.iterations for arm in each.pass_rates))
    iterations = [
        [it.name, str(it.evals), *(_rate(it.pass_rates.get(a)) for a in arms), it.delta or "-"]
        for it in benchmark.iterations
    ]
    history = [[["iteration", "evals", *arms, "delta"], *iterations]] if iterations else []
    return [evals, means, *history]


def verdict_sentence(benchmark: Benchmark) -> str:
    if not (comparison := benchmark.comparison):
        return ""
    candidate, control = list(benchmark.configurations)[:2]
    return (
        f"`{candidate}` against `{control}`: {verdict_in_words(comparison.verdict, MARGIN)}. "
        f"{comparison.treatment_passed} of {comparison.pairs} runs pass every check, against "
        f"{comparison.control_passed}. With 95% intervals: "
        f"{', '.join(differences_in_words(comparison))}"
    )


def lists_of(result: Benchmark | Triggers) -> dict[str, list[str]]:
    lists: dict[str, list[str]] = {}
    triggers = result if isinstance(result, Triggers) else result.triggers
    causes = [
        (f'"{clip(q.query, 60)}"', e) for q in getattr(triggers, "results", ()) for e in q.errors
    ]
    if isinstance(result, Benchmark):
        causes += [(f"eval {r.eval_id}, `{r.configuration}`", r.cause) for r in result.not_judged]
        lists["Notes"] = result.notes
        lists["Changed since the iteration before"] = [
            f'eval {each.eval_id}: "{each.check}" went from {each.before:.2f} to {each.now:.2f}'
            for each in result.changes
        ]
        lists["Feedback"] = [f"{run}: {text}" for run, text in result.feedback.items()]
    lists[NOT_RUN] = [f"eval {each.eval_id}: {each.reason}" for each in result.skipped]
    lists["Not judged"] = [
        f"{where} ({count(times, 'run')}): {cause}"
        for (where, cause), times in Counter(causes).items()
    ]
    lists["Cut short"] = [CUT_SHORT] if result.cut_short else []
    lists["Gates not met"] = result.gate_failures
    return {title: lines for title, lines in lists.items() if lines}


def print_result(result: Benchmark | Triggers) -> None:
    triggers = result if isinstance(result, Triggers) else result.triggers
    if isinstance(result, Benchmark):
        for table in tables_of(result):
            show_table(table)
            show()
        if verdict := verdict_sentence(result):
            show(verdict, "\n")
        if not (result.runs or result.not_judged or triggers):
            show("NO_FIXTURES: there was nothing to grade\n")
    if triggers and triggers.results:
        _print_triggers(triggers)
    for title, lines in lists_of(result).items():
        show(Styled(title, "bold"))
        shown = lines if title == NOT_RUN else lines[:MOST_LINES]
        for line in shown:
            show(one_line(line), indent=2)
        if len(lines) > len(shown):
            show(f"and {len(lines) - len(shown)} more; see `--json`", indent=2)
        show()


def _print_triggers(triggers: Triggers) -> None:
    rows: list[list[str | Styled]] = [["", "should trigger", "triggered", "query"]]
    for each in triggers.results:
        status = "error" if each.passed is None else "pass" if each.passed else "fail"
        style = {"error": "magenta", "pass": "green", "fail": "red"}[status]
        rows.append(
            [
                Styled(status, style),
                "yes" if each.should_trigger else "no",
                f"{each.triggers}/{each.runs}" if each.runs else "-",
                clip(one_line(each.query), 70),
            ]
        )
    show_table(rows)
    summary = triggers.summary
    precision, recall = (
        figures.UNKNOWN if value is None else f"{value:.2f}"
        for value in (summary.precision, summary.recall)
    )
    passed = f"{summary.passed} of {summary.total} queries pass"
    show(f"\n{passed}; precision {precision}, recall {recall}\n")


def _is_gradable(item: Eval) -> bool:
    return bool(item.all_checks) or item.should_trigger is not None


def listing(file: EvalsFile) -> dict[str, Any]:
    evals = [
        {
            "id": item.id,
            "name": item.name,
            "prompt": item.prompt,
            "expected_output": item.expected_output,
            "checks": [check.text for check in item.checks],
            "other_checks": [check.text for check in item.other_checks],
            "judged": [check.text for check in item.all_checks if check.needs_judge],
            "grading": [
                {"text": each.text, "names": each.names, "by": _grader_of(each), "how": each.how}
                for each in item.all_checks
            ],
            "files": [each.path for each in item.files],
            "project_folder": item.folder or None,
            "should_trigger": item.should_trigger,
            "gradable": _is_gradable(item),
        }
        for item in file.evals
    ]
    about = {"format": SKILL_FORMAT, "skill_name": file.skill_name or None}
    return about | {"evals": evals, "warnings": file.warnings}


def _grader_of(check: Check) -> str:
    return "judge" if check.needs_judge else "code"


def _print_check(check: Check) -> None:
    show(f"{_grader_of(check):9}{one_line(check.how)}", indent=2)
    if check.names:
        show(Styled(one_line(f"({'; '.join(check.names)})"), "dim"), indent=11)


def print_listing(file: EvalsFile) -> None:
    for item in file.evals:
        title = one_line(f"{item.id} {item.name}")
        show(Styled(title, "bold"), f": {clip(one_line(item.prompt), 100)}")
        if item.folder:
            show(f"folder   {item.folder}", indent=2)
        for each in item.files:
            show(f"input    {one_line(each.path)}", indent=2)
        for check in item.all_checks:
            _print_check(check)
        if item.should_trigger is not None:
            show(f"trigger  should {'' if item.should_trigger else 'not '}load the skill", indent=2)
        if not _is_gradable(item):
            show(Styled(item.why_ungraded, "yellow"), indent=2)
    checks = sum(len(item.all_checks) for item in file.evals)
    show(f"\n{count(len(file.evals), 'eval')}, {count(checks, 'check')}")
