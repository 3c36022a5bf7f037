"""Numbers and histories as short text. Unknown is always said, never shown as zero."""

import re
from collections.abc import Sequence

from flipwatch.model.baseline import KINDS, ArmResult, Tone
from flipwatch.model.report import CellResult, HistoryPoint

UNKNOWN = "unknown"
SHOWN_K = (3, 5, 10)
_BARS = "▁▂▃▄▅▆▇█"


def turns(value: float | None) -> str:
    return UNKNOWN if value is None else f"{round(value, 1):,g}"


def seconds(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if value < 60:
        return f"{value:.2f} s" if value < 1 else f"{value:.1f} s"
    minutes, rest = divmod(round(value), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def tokens(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.0f}"


def dollars(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if 0 < value < 0.0001:
        return "<$0.0001"
    return f"${value:,.2f}" if value >= 1 or value == 0 else f"${value:.4f}"


def tone(verdict: str) -> Tone:
    """Whether a verdict is good news. `mixed` is also what several cases' verdicts may sum to."""
    return next((k.verdicts[verdict] for k in KINDS.values() if verdict in k.verdicts), "mixed")


def percent(value: float) -> str:
    return f"{value:.0%}"


def rate(cell: CellResult) -> str:
    """The pass rate on all the evidence, with its interval: 98% (91-100%)."""
    if cell.rate is None or cell.interval is None:
        return ""
    low, high = cell.interval
    return f"{percent(cell.rate)} ({low * 100:.0f}-{percent(high)})"


def pass_k(cell: CellResult) -> str:
    return ", ".join(f"pass^{k} {percent(cell.pass_k[k])}" for k in SHOWN_K if k in cell.pass_k)


def share(part: float, whole: float) -> str:
    """Never rounded to all or to nothing."""
    return percent(min(max(part / whole, 0.01), 0.99) if 0 < part < whole else part / whole)


def arms(results: Sequence[ArmResult], *, priced: bool = True) -> str:
    """`long 100%, terse 75%, $0.002 apart (long costs more)`. The control is the last."""
    rates = [f"{arm.name} {share(arm.passed, arm.trials)}" for arm in results]
    *treatments, control = results
    costs = [arm.extra_dollars for arm in treatments]
    all_unknown = all(cost is None for cost in costs)
    if len(treatments) > 1:
        for index, arm in enumerate(treatments):
            cost = _extra(arm.extra_dollars) if priced and not all_unknown else None
            rates[index] += f" ({', '.join(filter(None, [arm.verdict, cost]))})"
    elif priced and (extra := costs[0]):
        dearer = treatments[0] if extra > 0 else control
        rates.append(f"{_amount(extra)} apart ({dearer.name} costs more)")
    elif priced and not all_unknown:
        rates.append(_extra(0))
    return ", ".join([*rates, _extra(None)] if priced and all_unknown else rates)


def _extra(value: float | None) -> str:
    if not value:
        return f"cost {UNKNOWN}" if value is None else "same cost"
    return f"{_amount(value)} {'more' if value > 0 else 'less'}"


def _amount(difference: float) -> str:
    return re.sub(r"(\.\d\d\d??)0+$", r"\1", dollars(abs(difference)))


def sparkline(history: Sequence[HistoryPoint], width: int = 20) -> str:
    """A bar for each recent run, as tall as its share of passes."""
    shares = [point.passed / point.trials for point in history[-width:] if point.trials]
    return "".join(_BARS[round(share * (len(_BARS) - 1))] for share in shares)


FORMATS = {"turns": turns, "seconds": seconds, "tokens": tokens, "dollars": dollars}
