"""One line of the history: what one run saw of one cell."""

import datetime

from pydantic import Field

from flipwatch.model.base import Record
from flipwatch.model.usage import Figures

HISTORY_FORMAT = 1
# Decisions read no more than a cell's latest runs, so older ones can be folded into months.
REMEMBERED_RUNS = 50


class HistoryEntry(Record):
    format: int = HISTORY_FORMAT
    run: str
    at: datetime.datetime
    case: str
    agent: str
    fingerprint: str = ""
    version: str | None = None
    status: str = "same"
    passed: int = Field(default=0, ge=0, le=10**9)
    trials: int = Field(default=0, ge=0, le=10**9)
    """Judged trials only."""
    figures: Figures = Field(default_factory=Figures)
    """The mean of one trial."""
    data: dict[str, object] = {}
    """What the baseline's kind needs for its next decision."""
    revision: int = 0
    """Of two entries for one run and cell, as after a resume or a regrade, the higher counts."""
    first_run: str | None = None
    """Set where the entry sums up a month of old runs, from this one to `run`, for charts."""
