"""Simulated cells, run night after night through the code that `flipwatch run` decides with."""

import datetime
from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy
from functools import cache
from itertools import chain
from random import Random
from typing import Self

from flipwatch.decide.kind import CaseCell, CaseKind, Decision
from flipwatch.decide.kinds.rate import RateKind
from flipwatch.engine.finish import conclude_agents
from flipwatch.model.agent import AgentSpec
from flipwatch.model.baseline import HistoryEntry
from flipwatch.model.case import Case
from flipwatch.model.report import CellResult
from flipwatch.model.transcript import Figures
from flipwatch.model.trial import Grade, Trial

AGENT = "simulated"
FIRST_NIGHT = datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC)
# In a failing trial the first grader fails, and each of six more at these rates.
SIDE_GRADERS = (0.01, 0.01, 0.01, 0.01, 0.05, 0.05)
NO_FIGURES = Figures()


@cache
def moment(night: int) -> tuple[str, datetime.datetime]:
    at = FIRST_NIGHT + datetime.timedelta(days=night)
    return f"{at:%Y%m%d-%H%M%S}", at


@cache
def trial_with(failures: tuple[bool, ...], variant: str = "") -> Trial:
    grades = [
        Grade(grader=f"grader {number}", outcome="fail" if failed else "pass")
        for number, failed in enumerate(failures, 1)
    ]
    outcome = "fail" if any(failures) else "pass"
    return Trial(case="case", agent=AGENT, variant=variant, outcome=outcome, grades=grades)


class Simulated:
    """One cell, with the engine's part played in memory."""

    def __init__(self, name: str, kind: CaseKind, case: Case, live_cells: int = 1) -> None:
        self.kind, self.night, self.trials = kind, 0, 0
        self.history: list[HistoryEntry] = []
        spec = AgentSpec(command=["true"])
        self.cell = CaseCell(
            id=name,
            agent=AGENT,
            case=case,
            spec=spec,
            today=FIRST_NIGHT.date(),
            live_cells=live_cells,
        )
        self.cell.history = self.history

    def draw(self, variant: str) -> Trial:
        raise NotImplementedError

    def run(self) -> Decision:
        self.night += 1
        run, at = moment(self.night)
        self.cell.today = at.date()
        judged: list[Trial] = []
        while wanted := self.kind.next_trials(self.cell, judged):
            judged += map(self.draw, wanted)
        decision = self.kind.decide(self.cell, judged)
        self.trials = len(judged)
        entry = HistoryEntry(
            run=run,
            at=at,
            case=self.cell.id,
            agent=AGENT,
            status=decision.status,
            passed=sum(trial.outcome == "pass" for trial in judged),
            trials=len(judged),
            figures=NO_FIGURES,
            data=decision.remember,
        )
        self.history.append(entry)
        return decision

    def accept(self, decision: Decision) -> None:
        assert decision.proposed
        stamp = {"run": moment(self.night)[0], "since": self.cell.today}
        self.cell.baseline = decision.proposed.model_copy(update=stamp)


class RateCell(Simulated):
    def __init__(self, name: str, rate: float, random: Random, live_cells: int) -> None:
        super().__init__(name, RateKind(), Case(), live_cells)
        self.rate, self.random = rate, random
        self.side_graders_worse_by = 0.0
        self.result = CellResult(case=name, agent=AGENT, status="new")
        self.accept(self.run())

    def draw(self, variant: str) -> Trial:
        if self.random.random() < self.rate:
            return trial_with((False,) * (1 + len(SIDE_GRADERS)))
        sides = (self.random.random() < rate + self.side_graders_worse_by for rate in SIDE_GRADERS)
        return trial_with((True, *sides))


class Flipwatch:
    """A suite of one agent. A false alarm is left to stand until the cell recovers."""

    name = "flipwatch"

    def __init__(
        self, rates: Sequence[float], random: Random, suite_size: int, *, corrections: bool = True
    ) -> None:
        self.cells = [
            RateCell(f"case-{n}", rate, random, suite_size) for n, rate in enumerate(rates)
        ]
        self.corrections = corrections
        self.history: dict[tuple[str, str], list[HistoryEntry]] = defaultdict(list)

    def fork(self) -> Self:
        """The same past, with a future of its own."""
        entries = [*(cell.history for cell in self.cells), *self.history.values()]
        shared = {id(each): each for each in (self.cells[0].random, *chain(*entries))}
        return deepcopy(self, shared)

    def night(self, rates: Sequence[float], graders_worse_by: float) -> tuple[list[str], int]:
        """The kind of each new alarm, and the trials spent."""
        alarms = []
        for cell, rate in zip(self.cells, rates, strict=True):
            cell.rate, cell.side_graders_worse_by = rate, graders_worse_by
            decision = cell.run()
            status, detail = decision.status, decision.detail
            if status == "flipped" and not decision.standing:
                alarms.append("grader" if "regressed_graders" in detail else "cell")
            if status == "same" and decision.proposed and self.corrections:
                cell.accept(decision)
            cell.result.status, cell.result.detail = status, detail
        results = [cell.result for cell in self.cells]
        run, at = moment(self.cells[0].night)
        allowance = self.cells[0].cell.false_alarms_per_year
        for result, entry, _ in conclude_agents(
            results, self.history, {}, run=run, at=at, false_alarms_per_year=allowance
        ):
            self.history[entry.case, entry.agent].append(entry)
            if result.status == "flipped" and not result.standing:
                alarms.append("agent")
        return alarms, sum(cell.trials for cell in self.cells)
