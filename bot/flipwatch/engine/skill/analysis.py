"""What the means hide: checks that tell nothing, unsteady evals, and what an edit changed."""

from collections import defaultdict
from statistics import fmean, stdev

from flipwatch.engine.skill.results import CheckChange, EvalId, Flag
from flipwatch.engine.skill.workspace import Iteration

HIGH_STDDEV = 0.2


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
