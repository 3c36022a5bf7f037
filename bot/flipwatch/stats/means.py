"""The mean of a measured figure, with its interval."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, stdev
from typing import NamedTuple

from flipwatch.stats.rates import Z_95

# Student's t at 97.5%, for the few degrees of freedom at which the series below is poor.
SMALL_T = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447}


class Sample(NamedTuple):
    size: int
    mean: float
    spread: float
    """The sample standard deviation."""

    @classmethod
    def of(cls, values: Sequence[float]) -> "Sample":
        return cls(len(values), fmean(values), stdev(values) if len(values) > 1 else 0.0)

    def plus(self, other: "Sample") -> "Sample":
        size = self.size + other.size
        mean = (self.size * self.mean + other.size * other.mean) / size
        squares = sum(
            (part.size - 1) * part.spread**2 + part.size * (part.mean - mean) ** 2
            for part in (self, other)
        )
        return Sample(size, mean, sqrt(squares / (size - 1)))

    @property
    def interval(self) -> tuple[float, float] | None:
        """Student's 95% interval. One value has none."""
        if self.size < 2:
            return None
        reach = student_t(self.size - 1) * self.spread / sqrt(self.size)
        return self.mean - reach, self.mean + reach


def student_t(freedom: int) -> float:
    """The Cornish-Fisher series around the normal quantile."""
    z = Z_95
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    series = z + sum(term / freedom**power for power, term in enumerate(terms, 1))
    return SMALL_T.get(freedom, series)
