"""Numbers and histories as short text. Unknown is always said, never shown as zero."""

from collections.abc import Sequence

from flipwatch.model.baseline import KINDS, Tone
from flipwatch.model.report import CellResult, HistoryPoint

UNKNOWN = "unknown"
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
    return ", ".join(f"pass^{k} {percent(chance)}" for k, chance in cell.pass_k.items() if k > 1)


def sparkline(history: Sequence[HistoryPoint], width: int = 20) -> str:
    """A bar for each recent run, as tall as its share of passes."""
    shares = [point.passed / point.trials for point in history[-width:] if point.trials]
    return "".join(_BARS[round(share * (len(_BARS) - 1))] for share in shares)


FORMATS = {"turns": turns, "seconds": seconds, "tokens": tokens, "dollars": dollars}
