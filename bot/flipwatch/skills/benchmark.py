"""From an iteration's runs to its benchmark, what the means hide, and the gates."""

import datetime
from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import fmean, stdev

from flipwatch.decide.comparison import Comparison, Paired, comparison_of
from flipwatch.decide.paired import paired_verdict
from flipwatch.decide.rates import Sample
from flipwatch.model.transcript import Figures
from flipwatch.model.trial import Trial
from flipwatch.skills.results import (
    Benchmark,
    CheckChange,
    ConfigSummary,
    Delta,
    EvalId,
    Flag,
    GradedRun,
    IterationSummary,
    Metadata,
    Metric,
    Triggers,
)
from flipwatch.skills.workspace import Iteration, is_control, iterations_in, read_iteration

HIGH_STDDEV = 0.2

MARGIN = 0.2
DELTA_STYLES = {"pass_rate": "+z.2f", "time_seconds": "+z.1f", "tokens": "+z.0f"}
_ROUNDING = 1e-9


def check_rates(iteration: Iteration, configuration: str) -> dict[tuple[EvalId, str], float]:
    verdicts = defaultdict(list)
    for run in iteration.runs:
        for each in run.expectations if run.configuration == configuration else ():
            verdicts[run.eval_id, each.text].append(each.passed)
    return {key: fmean(passes) for key, passes in verdicts.items()}


def eval_rates(iteration: Iteration) -> dict[tuple[EvalId, str], list[float]]:
    """Each run's pass rate, by eval and configuration."""
    rates = defaultdict(list)
    for run in iteration.runs:
        rates[run.eval_id, run.configuration].append(run.result.pass_rate)
    return rates


def flags_of(iteration: Iteration) -> list[Flag]:
    flags = []
    arms = [check_rates(iteration, name) for name in iteration.configurations[:2]]
    for (eval_id, check), rate in arms[0].items() if len(arms) == 2 else ():
        if rate in (0, 1) and arms[1].get((eval_id, check)) == rate:
            said = (
                "passes in both arms, so it says nothing of the skill"
                if rate
                else "fails in both arms: it may be broken, or too hard"
            )
            flags.append(
                Flag(
                    kind="passes_in_both" if rate else "fails_in_both",
                    eval_id=eval_id,
                    check=check,
                    message=f'eval {eval_id}: "{check}" {said}',
                )
            )
    for (eval_id, name), rates in eval_rates(iteration).items():
        if len(rates) > 1 and (spread := stdev(rates)) >= HIGH_STDDEV:
            span = f"pass rates from {min(rates):.2f} to {max(rates):.2f}, stddev {spread:.2f}"
            message = f"eval {eval_id} has high variance in `{name}`: {span}"
            flags.append(Flag(kind="high_variance", eval_id=eval_id, message=message))
    return flags


def changed_checks(earlier: Iteration, later: Iteration) -> list[CheckChange]:
    """Of the candidate, on the checks that both iterations have. The worst comes first."""
    before, now = (
        {
            (str(eval_id), check): (eval_id, round(rate, 4))
            for name in each.configurations[:1]
            for (eval_id, check), rate in check_rates(each, name).items()
        }
        for each in (earlier, later)
    )
    changes = [
        CheckChange(eval_id=eval_id, check=key[1], before=before[key][1], now=rate)
        for key, (eval_id, rate) in now.items()
        if key in before and before[key][1] != rate
    ]
    return sorted(changes, key=lambda change: change.now - change.before)


def benchmark_of(iteration: Iteration, metadata: Metadata) -> Benchmark:
    names, keys = iteration.configurations, [*iteration.runs, *iteration.unjudged]
    now = datetime.datetime.now(datetime.UTC)
    counts = Counter((key.eval_id, key.configuration) for key in keys)
    benchmark = Benchmark(
        metadata=metadata.model_copy(
            update={
                "timestamp": metadata.timestamp or f"{now:%Y-%m-%dT%H:%M:%SZ}",
                "evals_run": list(dict.fromkeys(key.eval_id for key in keys)),
                "runs_per_configuration": max(counts.values(), default=0),
            }
        ),
        runs=sorted(iteration.runs, key=lambda run: names.index(run.configuration)),
        run_summary=_run_summary(iteration),
        not_judged=iteration.unjudged,
        cut_short=iteration.cut_short,
        flags=flags_of(iteration),
        comparison=_comparison(iteration),
        iteration=str(iteration.folder) if iteration.folder else None,
        feedback=iteration.feedback,
    )
    _compare_with_earlier(benchmark, iteration)
    benchmark.notes = [
        *iteration.notes,
        *_caveats(iteration),
        *(f.message for f in benchmark.flags),
    ]
    return benchmark


def _metric(values: Iterable[float | None]) -> Metric | None:
    if not (known := [value for value in values if value is not None]):
        return None
    sample = Sample.of(known)
    figures = {"mean": sample.mean, "stddev": sample.spread, "min": min(known), "max": max(known)}
    return Metric(**{name: round(value, 4) for name, value in figures.items()})


def _run_summary(iteration: Iteration) -> dict[str, ConfigSummary | Delta]:
    summaries = {}
    for name in iteration.configurations:
        results = [run.result for run in iteration.runs if run.configuration == name]
        metrics = {key: _metric(getattr(each, key) for each in results) for key in DELTA_STYLES}
        summaries[name] = ConfigSummary(**metrics)
    gaps = {key: _gap(list(summaries.values()), key) for key in DELTA_STYLES}
    signed = {key: format(gap, DELTA_STYLES[key]) for key, gap in gaps.items() if gap is not None}
    return {**summaries, "delta": Delta() if iteration.cut_short else Delta(**signed)}


def _gap(summaries: list[ConfigSummary], key: str) -> float | None:
    metrics: list[Metric | None] = [getattr(each, key) for each in summaries[:2]]
    first, second = [*metrics, None, None][:2]
    return first.mean - second.mean if first and second else None


def _comparison(iteration: Iteration) -> Comparison | None:
    if len(names := iteration.configurations) < 2 or iteration.cut_short:
        return None
    candidate, control = (
        {(r.eval_id, r.run_number): _trial(r) for r in iteration.runs if r.configuration == name}
        for name in names[:2]
    )
    paired = Paired.of((control[key], trial) for key, trial in candidate.items() if key in control)
    if not paired.pairs.size:
        return None
    return comparison_of(names[0], paired, paired_verdict(paired.pairs, MARGIN))


def _trial(run: GradedRun) -> Trial:
    result = run.result
    return Trial(
        case=str(run.eval_id),
        agent=run.configuration,
        outcome="pass" if result.pass_rate == 1 else "fail",
        figures=Figures(seconds=result.time_seconds, tokens=result.tokens, dollars=result.dollars),
    )


def _caveats(iteration: Iteration) -> list[str]:
    names, notes = iteration.configurations, []
    if len(names) == 1:
        notes.append(f"there are only `{names[0]}` runs, so there is no delta")
    if count := len(iteration.unjudged):
        total = count + len(iteration.runs)
        notes.append(f"{count} of {total} runs could not be judged, and count in no figure")
    evals = [{r.eval_id for r in iteration.runs if r.configuration == name} for name in names[:2]]
    if len(evals) == 2 and all(evals) and (lone := sorted(map(str, evals[0] ^ evals[1]))):
        notes.append(f"the means cover different evals: one arm lacks {', '.join(lone)}")
    return notes


def _compare_with_earlier(benchmark: Benchmark, iteration: Iteration) -> None:
    folder = iteration.folder
    siblings = iterations_in(folder.parent) if folder else []
    if folder is None or folder not in siblings:
        return
    earlier = [read_iteration(each) for each in siblings[: siblings.index(folder)]]
    if not (earlier := [each for each in earlier if each.runs]):
        return
    for each in [*earlier, iteration]:
        figures = Benchmark(run_summary=_run_summary(each))
        means = {k: v.pass_rate and v.pass_rate.mean for k, v in figures.configurations.items()}
        benchmark.iterations.append(
            IterationSummary(
                name=each.folder.name if each.folder else "",
                pass_rates=means,
                delta=figures.delta.pass_rate,
                evals=len({run.eval_id for run in each.runs}),
                not_judged=len(each.unjudged),
            )
        )
    benchmark.changes = changed_checks(earlier[-1], iteration)


def apply_gates(
    result: Benchmark | Triggers, *, min_pass_rate: float | None, min_delta: float | None
) -> None:
    """A figure that is unknown meets no gate."""
    gates: list[tuple[str, float | None, float | None]] = []
    triggers = result if isinstance(result, Triggers) else result.triggers
    if isinstance(result, Benchmark):
        summaries = result.configurations
        rate = next((v.pass_rate for k, v in summaries.items() if not is_control(k)), None)
        gates.append(("the pass rate with the skill", rate.mean if rate else None, min_pass_rate))
        gates.append(("the delta", _gap(list(summaries.values()), "pass_rate"), min_delta))
    if triggers:
        judged = triggers.summary.passed + triggers.summary.failed
        share = triggers.summary.passed / judged if judged else None
        gates.append(("the share of trigger queries that pass", share, min_pass_rate))
    for name, figure, least in gates:
        value = None if result.cut_short else figure
        if least is not None and (value is None or value < least - _ROUNDING):
            shown = "unknown" if value is None else f"{value:.4g}"
            result.gate_failures.append(f"{name} is {shown}, and must be at least {least:g}")
