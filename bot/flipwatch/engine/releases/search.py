"""Bisection over a list, some of whose members cannot be judged. It is pure."""

from dataclasses import dataclass, field
from typing import Literal

Side = Literal["old", "new"]
# With this many broken, the fault is more likely the network's or the case's than the releases'.
MOST_STEPPED_ROUND = 20


@dataclass
class Bracket:
    """The change comes after the member at `low`, and no later than the one at `high`."""

    low: int
    high: int
    unusable: set[int] = field(default_factory=set)

    def is_open(self, index: int) -> bool:
        return self.low < index < self.high and index not in self.unusable

    def next_index(self) -> int | None:
        """The member to try next, or None when there is none left to learn from."""
        inside = range(self.low + 1, self.high)
        open_ = [index for index in inside if index not in self.unusable]
        broken = [index for index in inside if index in self.unusable]
        if not open_ or len(broken) >= MOST_STEPPED_ROUND:
            return None
        if not broken:
            return open_[len(open_) // 2]
        # Broken releases come in runs, so keep as far from them as can be done for free:
        # neither side may hold more than the remaining steps can search.
        most = 2 ** (len(open_).bit_length() - 1) - 1
        affordable = open_[max(len(open_) - 1 - most, 0) : most + 1]
        return max(affordable, key=lambda index: min(abs(index - each) for each in broken))

    def learn(self, index: int, side: Side | None) -> None:
        if side == "old":
            self.low = index
        elif side == "new":
            self.high = index
        else:
            self.unusable.add(index)
