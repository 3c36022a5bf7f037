"""Whether a newer release is a safe upgrade: the one verdict that `watch` and the bot both give."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from flipwatch.decide.kind import CellKey
from flipwatch.model.report import CellResult

UpgradeVerdict = Literal["safe", "not safe", "not judged"]


class UpgradeFindings(NamedTuple):
    judged: int
    """How many cells were compared with a baseline."""
    obstacles: list[CellResult]
    """Those that flipped on the release, or that leave a doubt."""
    gains: Sequence[CellResult] = ()
    """Those that flipped for the better."""

    @property
    def verdict(self) -> UpgradeVerdict:
        if any(cell.status == "flipped" for cell in self.obstacles):
            return "not safe"
        return "safe" if self.judged and not self.obstacles else "not judged"


def judge_upgrade(
    cells: Sequence[CellResult], standing: Mapping[CellKey, str | None] | None
) -> UpgradeFindings:
    """A flip that the pinned release shows too is not the new one's doing.

    `standing` has the verdicts that are on record for such flips. None means that there is no pin.
    """

    def stood_before(cell: CellResult) -> bool:
        if standing is None or cell.status != "flipped":
            return False
        verdict = standing.get((cell.case, cell.agent))
        return verdict == cell.verdict if verdict else cell.standing

    doubts = [cell for cell in cells if cell.status in ("flipped", "suspect", "error")]
    news = [cell for cell in doubts if not stood_before(cell)]
    # Without a pin there is no upgrade to weigh, and any flip is news.
    gains = [c for c in news if standing is not None and (c.status, c.trend) == ("flipped", "gain")]
    return UpgradeFindings(
        judged=sum(cell.status in ("same", "flipped") for cell in cells),
        obstacles=[cell for cell in news if cell not in gains],
        gains=gains,
    )
