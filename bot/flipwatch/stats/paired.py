"""Two arms run in pairs: the difference in pass rate, with an interval that survives peeking.

For each candidate difference, imagine betting on every pair that the truth is higher. If the
candidate were right the bets would be fair, and a fair game multiplies its stake by 40 at most
one time in 40, however long it runs (Ville's inequality). So candidates that would have won that
much are ruled out, and likewise from below.
"""

from collections.abc import Callable, Iterable
from math import exp, log
from typing import NamedTuple

from flipwatch.stats.rates import Tally

ALPHA = 0.05
# The shares of the stake that are bet. Bold ones find large effects soon, timid ones small effects.
STAKES = (0.15, 0.35, 0.6, 0.8, 0.95)
BISECTIONS = 20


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
