"""What one piece of work spends as it goes, so that a budget can end it."""

from collections.abc import Callable, Sequence

from flipwatch.agents.prices import Prices
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.transcript import Figures, Turn

Limit = Callable[[Sequence[Figures]], str | None]
"""Given all the work's bills so far: why nothing more may be spent, if so."""


class Meter:
    def __init__(self, limit: Limit | None = None) -> None:
        self._limit = limit
        self.agent: list[Figures] = []
        self.judge: list[Figures] = []
        self.ended_for: str | None = None
        """Why an agent was ended in the middle of a prompt."""

    @property
    def judge_total(self) -> Figures | None:
        return Figures.sum(self.judge) if self.judge else None

    def _refusal(self, *unbilled: Figures) -> str | None:
        return self._limit([*self.agent, *self.judge, *unbilled]) if self._limit else None

    def require_room(self) -> None:
        """Before each prompt, and each call of the judge."""
        if reason := self._refusal():
            raise NotJudged(ErrorKind.NOT_RUN, reason)

    def watch(
        self, turns: Callable[[], Sequence[Turn]], prices: Prices, model: str | None
    ) -> Callable[[], bool] | None:
        """A test of whether to end a running agent, going by the turns that it has reported."""
        bills: dict[int, Figures] = {}

        def is_over_budget() -> bool:
            so_far = turns()
            # Without a tool call it asks no more, and its answer is already paid for.
            if not so_far or not so_far[-1].tool_calls:
                return False
            for index, turn in enumerate(so_far):
                if index not in bills and (usage := turn.usage or turn.early_usage):
                    dollars = prices.cost(turn.model or model, usage)
                    bills[index] = Figures(tokens=usage.total, dollars=dollars)
            self.ended_for = self.ended_for or self._refusal(*bills.values())
            return self.ended_for is not None

        return is_over_budget if self._limit else None
