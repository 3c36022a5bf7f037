"""One line of the history: what one run saw of one cell."""

import datetime

from pydantic import Field

from flipwatch.model.base import Record
from flipwatch.model.usage import Figures

HISTORY_FORMAT = 1


class HistoryEntry(Record):
    format: int = HISTORY_FORMAT
    run: str
    at: datetime.datetime
    case: str
    agent: str
    fingerprint: str = ""
    version: str | None = None
    status: str = "same"
    passed: int = 0
    trials: int = 0
    """Judged trials only."""
    figures: Figures = Field(default_factory=Figures)
    """The mean of one trial."""
    data: dict[str, object] = {}
    """What the baseline's kind needs for its next decision."""
