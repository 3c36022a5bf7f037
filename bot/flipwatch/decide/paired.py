"""Two arms run in pairs: the difference in pass rate, with an interval that survives peeking.

For each candidate difference, imagine betting on every pair that the truth is higher. If the
candidate were right the bets would be fair, and a fair game multiplies its stake by 40 at most
one time in 40, however long it runs (Ville's inequality). So candidates that would have won that
much are ruled out, and likewise from below.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import exp, inf, log, log1p
from typing import Literal, NamedTuple

from flipwatch.decide.change import BASELINE_TRIALS, RECENT_TRIALS
from flipwatch.decide.flip import PROBE_TRIALS
from flipwatch.decide.rates import Tally, log_evidence

ALPHA = 0.05
# The shares of the stake that are bet. Bold ones find large effects soon, timid ones small effects.
STAKES = (0.15, 0.35, 0.6, 0.8, 0.95)
BISECTIONS = 20

PAIRED_SUSPECT_SCORE = 0.6


class Pairs(NamedTuple):
    both: int = 0
    wins: int = 0
    """Only the treatment passed."""
    losses: int = 0
    """Only the control passed."""
    neither: int = 0

    @classmethod
    def of(cls, outcomes: Iterable[tuple[bool, bool]]) -> "Pairs":
        """Each outcome is whether the control passed, and whether the treatment did."""
        seen = list(outcomes)
        kinds = ((True, True), (False, True), (True, False), (False, False))
        return cls(*(seen.count(kind) for kind in kinds))

    @property
    def size(self) -> int:
        return sum(self)

    @property
    def control(self) -> Tally:
        return Tally(self.both + self.losses, self.size)

    @property
    def treatment(self) -> Tally:
        return Tally(self.both + self.wins, self.size)

    @property
    def difference(self) -> float:
        return (self.wins - self.losses) / self.size

    @property
    def swapped(self) -> "Pairs":
        return Pairs(self.both, self.losses, self.wins, self.neither)

    def plus(self, *others: "Pairs") -> "Pairs":
        return Pairs(*map(sum, zip(self, *others, strict=True)))


def paired_verdict(pairs: Pairs, margin: float, alpha: float = ALPHA) -> str | None:
    """None while it is not yet known. A sure difference inside the margin is no effect."""
    if _exceeds(pairs, -margin, alpha) and _exceeds(pairs.swapped, -margin, alpha):
        return "no-effect"
    if _exceeds(pairs, 0, alpha):
        return "helps"
    return "hurts" if _exceeds(pairs.swapped, 0, alpha) else None


def difference_interval(pairs: Pairs, alpha: float = ALPHA) -> tuple[float, float]:
    swapped = pairs.swapped
    low = _boundary(lambda guess: _exceeds(pairs, guess, alpha), pairs.difference)
    return low, -_boundary(lambda guess: _exceeds(swapped, guess, alpha), swapped.difference)


def _exceeds(pairs: Pairs, guess: float, alpha: float) -> bool:
    """Whether the true difference is shown to be above the guess."""
    counts = ((pairs.wins, 1), (pairs.both + pairs.neither, 0), (pairs.losses, -1))
    winnings = [
        sum(count * log(1 + stake * (gain - guess) / (1 + guess)) for count, gain in counts)
        for stake in STAKES
    ]
    top = max(winnings)
    return top + log(sum(exp(each - top) for each in winnings) / len(STAKES)) >= log(2 / alpha)


def _boundary(ruled_out: Callable[[float], bool], estimate: float) -> float:
    low, high = -1.0, estimate
    for _ in range(BISECTIONS if estimate > low else 0):
        middle = (low + high) / 2
        low, high = (middle, high) if ruled_out(middle) else (low, middle)
    return low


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
