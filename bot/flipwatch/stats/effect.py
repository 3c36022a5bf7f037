"""The decision for one treatment against its control, night after night."""

from dataclasses import dataclass
from math import exp, inf, log1p
from typing import Literal, NamedTuple

from flipwatch.stats.change import BASELINE_TRIALS, RECENT_TRIALS
from flipwatch.stats.paired import ALPHA, Pairs, paired_verdict
from flipwatch.stats.probe import PROBE_TRIALS
from flipwatch.stats.rates import Tally, log_evidence

PAIRED_SUSPECT_SCORE = 0.6


@dataclass
class Effect:
    expected: str | None
    nights: list[Pairs]
    """The runs since the baseline or the last change. The last is tonight's, so far."""
    recorded: Pairs | None = None
    """The baseline's own pairs, while they still describe the arms."""
    changed: bool = False
    """An earlier run showed a change since the baseline."""
    standing: bool = False
    margin: float = 0.2
    alpha: float = ALPHA
    alarm: float = 7
    patience: int = 60
    """The pairs after which a change is a flip, even though its new verdict is not yet known."""


class EffectResult(NamedTuple):
    status: Literal["same", "suspect", "flipped", "new"]
    verdict: str | None
    wants_more: bool = False
    restart: int | None = None
    """The night from which to pool afresh, since the arms changed there."""


def follow(effect: Effect) -> EffectResult:
    known, nights = effect.recorded or Pairs(), effect.nights
    held = effect.expected if effect.recorded else _verdict(effect, known.plus(*nights[:-1]))
    best, start, recent = _likeliest_change(known, nights, held, effect.margin)
    restart = start if best >= effect.alarm else None
    doubted = restart is None and recent > PAIRED_SUSPECT_SCORE
    now = known.plus(*nights) if restart is None else Pairs().plus(*nights[restart:])
    verdict = _verdict(effect, now)
    if effect.recorded and restart is None:
        # A known verdict stays known, though later pairs may widen its interval again.
        return EffectResult("suspect" if doubted else "same", verdict or effect.expected, doubted)

    wants_more = doubted or verdict is None or now.size < BASELINE_TRIALS
    if effect.expected is None:
        return EffectResult("new", verdict, wants_more, restart)
    if verdict == effect.expected:
        return EffectResult("same", verdict, wants_more, restart)
    overdue = (effect.changed or restart is not None) and now.size >= effect.patience
    flipped = verdict is not None or effect.standing or overdue
    return EffectResult("flipped" if flipped else "suspect", verdict, wants_more, restart)


def follow_probe(effect: Effect) -> EffectResult:
    """A probe's arms are deterministic, so two pairs that agree settle the verdict."""
    tonight, start = effect.nights[-1], len(effect.nights) - 1
    verdict = steady_verdict(tonight)
    while verdict and start and effect.nights[start - 1].plus(tonight).count(0) == 3:
        start -= 1
    confirmed = Pairs().plus(*effect.nights[start:]).size >= PROBE_TRIALS
    if effect.expected is None:
        return EffectResult("new", verdict, not confirmed, start)
    if verdict == effect.expected:
        return EffectResult("same", verdict, restart=None if effect.recorded else start)
    # Last night's lone surprise is no repeat of tonight's.
    shown = effect.standing or (verdict is not None and tonight.size >= PROBE_TRIALS)
    wants_more = not (shown and confirmed) and tonight.size < PROBE_TRIALS
    return EffectResult("flipped" if shown else "suspect", verdict, wants_more, start)


def steady_verdict(pairs: Pairs) -> str | None:
    """None where an arm disagrees with itself."""
    if max(pairs) < pairs.size:
        return None
    return "helps" if pairs.wins else "hurts" if pairs.losses else "no-effect"


def _verdict(effect: Effect, pairs: Pairs) -> str | None:
    return paired_verdict(pairs, effect.margin, effect.alpha)


def _likeliest_change(
    known: Pairs, nights: list[Pairs], held: str | None, margin: float
) -> tuple[float, int, float]:
    """The best score for a change that threatens the verdict, its night, and the best of late."""
    everything, after = known.plus(*nights), Pairs()
    best, start, recent = -inf, 0, -inf
    for index in range(len(nights) - 1, -1, -1):
        is_recent = after.size < RECENT_TRIALS
        after = after.plus(nights[index])
        before = Pairs(*(whole - part for whole, part in zip(everything, after, strict=True)))
        if not before.size or not _threatens(held, before.difference, after.difference, margin):
            continue
        score = _arm_score(before.control, after.control)
        score += _arm_score(before.treatment, after.treatment)
        if score > best:
            best, start = score, index
        if is_recent:
            recent = best
    return best, start, recent


def _threatens(held: str | None, before: float, after: float, margin: float) -> bool:
    if held == "no-effect":
        return abs(after) >= margin
    if held is None:
        return True
    sign = 1 if held == "helps" else -1
    return sign * after < max(margin, sign * before / 2)


def _arm_score(before: Tally, after: Tally) -> float:
    """A log Bayes factor, at even odds that this arm is one that changed."""
    score = log_evidence(before) + log_evidence(after) - log_evidence(before.plus(after))
    return max(score, 0) + log1p(exp(-abs(score))) - log1p(1)
