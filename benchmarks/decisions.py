"""False alarms, cost and speed of the flip decision: python -m benchmarks.decisions"""

import argparse
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Protocol

from benchmarks.decisions_plain import Fisher, OneTrial, Retry
from benchmarks.decisions_world import Flipwatch

STANDARD = [0.99] * 60 + [0.95] * 20 + [0.02] * 10 + [0.5] * 5 + [0.7] * 5
NIGHTS, QUIET_NIGHTS, MONTH = 90, 30, 30
BAD_NIGHT_CHANCE, BAD_NIGHT_DROP = 1 / 20, 0.15
CELLS_A_REPLICA, FUTURES_A_REPLICA = 25, 5
PLAIN = (OneTrial, Retry, Fisher)


class Suite(Protocol):
    def night(self, rates: Sequence[float], graders_worse_by: float) -> tuple[list[str], int]: ...


Policy = Callable[[Sequence[float], Random, int], Suite]
Rates = Callable[[Random], Sequence[float]]


@dataclass
class Quiet:
    alarms: Counter[str]
    months: float
    trials_per_cell: float

    @property
    def per_month(self) -> float:
        return self.alarms.total() / self.months

    @property
    def causes(self) -> str:
        counts = " + ".join(str(self.alarms[kind]) for kind in ("cell", "grader", "agent"))
        return f"{counts} in {self.months:g} months"


@dataclass
class Bench:
    replicas: int
    seed: int

    def quiet(
        self, policy: Policy, draw: Rates, *, bad_nights: bool = False, share: float = 1
    ) -> Quiet:
        """Nothing changes, so every alarm is false."""
        replicas = max(round(self.replicas * share), 1)
        alarms: Counter[str] = Counter()
        trials = cell_nights = 0
        for replica in range(replicas):
            random = Random(f"quiet {self.seed} {replica}")
            rates = draw(random)
            suite = policy(rates, random, len(rates))
            for _ in range(NIGHTS):
                drop = BAD_NIGHT_DROP if bad_nights and random.random() < BAD_NIGHT_CHANCE else 0
                raised, spent = suite.night([rate - drop for rate in rates], drop)
                alarms.update(raised)
                trials, cell_nights = trials + spent, cell_nights + len(rates)
        return Quiet(alarms, replicas * NIGHTS / MONTH, trials / cell_nights)

    def caught(
        self,
        policy: Policy,
        before: Sequence[float],
        after: Sequence[float],
        *,
        within: int,
        quiet_nights: int = QUIET_NIGHTS,
        suite_size: int = len(STANDARD),
        kind: str = "cell",
    ) -> float:
        """Cells decide apart, so a change in one cell is simulated without the others."""
        replicas = self.replicas * CELLS_A_REPLICA
        hits = 0
        for replica in range(replicas):
            suite = policy(before, Random(f"change {self.seed} {replica}"), suite_size)
            for _ in range(quiet_nights):
                suite.night(before, 0)
            hits += any(kind in suite.night(after, kind == "grader")[0] for _ in range(within))
        return hits / replicas


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row("---", *["--:"] * (len(cells) - 1))


def against_target(name: str, figures: Sequence[float], target: float) -> None:
    """The last figure is flipwatch's. A row about speed has a floor, and any other a ceiling."""
    is_share = not name.startswith(("false alarms", "trials"))
    style = ".1%" if is_share else ".3g"
    shown = [format(figure, style) for figure in figures]
    goal = f">= {target:.0%}" if is_share else f"<= {target:g}"
    goal += "" if (figures[-1] >= target if is_share else figures[-1] <= target) else " (missed)"
    row(name, *shown[:-1], f"**{shown[-1]}**", goal)


def targets(bench: Bench) -> None:
    policies: list[Policy] = [*PLAIN, Flipwatch]
    header("", *(policy.name for policy in PLAIN), "flipwatch", "target")
    quiet = {}
    for name, rates, bad_nights, target in (
        ("whole suite", STANDARD, False, 0.2),
        ("all cells at 0.9", [0.9] * 100, False, 0.2),
        ("1 night in 20 is 15 points worse", STANDARD, True, 0.5),
    ):
        quiet[name] = [bench.quiet(p, _fixed(rates), bad_nights=bad_nights) for p in policies]
        against_target(f"false alarms a month, {name}", [q.per_month for q in quiet[name]], target)
    spent = [each.trials_per_cell for each in quiet["whole suite"]]
    against_target("trials per cell per night", spent, 1.15)
    for name, before, after, within, nights, floor in (
        ("0.99 -> 0.02 caught the first night", 0.99, 0.02, 1, QUIET_NIGHTS, 0.95),
        ("the same with no history", 0.99, 0.02, 1, 0, 0.95),
        ("0.99 -> 0.6 within 7 nights", 0.99, 0.6, 7, QUIET_NIGHTS, 0.8),
        ("0.5 -> 0.02 within 7 nights", 0.5, 0.02, 7, QUIET_NIGHTS, 0.85),
    ):
        shares = [
            bench.caught(p, [before], [after], within=within, quiet_nights=nights) for p in policies
        ]
        against_target(name, shares, floor)
    header("flipwatch's false alarms", "cell + grader + agent-wide", "trials per cell per night")
    for name, results in quiet.items():
        row(name, results[-1].causes, f"{results[-1].trials_per_cell:.2f}")


def drift(bench: Bench) -> None:
    """Only the agent-wide alarm counts. The plain policies have none."""
    drops = {(10, 3, 0.95): 0, (5, 5, 0.9): 0}
    for replica in range(bench.replicas):
        past = Flipwatch(STANDARD, Random(f"drift {bench.seed} {replica}"), len(STANDARD))
        for _ in range(QUIET_NIGHTS):
            past.night(STANDARD, 0)
        for drop in list(drops) * FUTURES_A_REPLICA:
            points, within, _ = drop
            rates = [rate - points / 100 if rate >= 0.8 else rate for rate in STANDARD]
            future = past.fork()
            drops[drop] += any("agent" in future.night(rates, 0)[0] for _ in range(within))
    header("", "flipwatch", "target")
    for (points, within, floor), hits in drops.items():
        name = f"all passing cells lose {points} points: within {within} nights"
        against_target(name, [hits / bench.replicas / FUTURES_A_REPLICA], floor)


def untuned(bench: Bench) -> None:
    header(
        "suite", "false alarms a month", "cell + grader + agent-wide", "trials per cell per night"
    )
    suites: list[tuple[str, Policy, Rates, float]] = [
        ("10 cells", Flipwatch, _fixed(STANDARD[5::10]), 2),
        ("1,000 cells", Flipwatch, _fixed(STANDARD * 10), 0.1),
        ("100 rates from Beta(0.5, 0.2)", Flipwatch, _drawn(0.5, 0.2), 0.5),
        ("100 rates uniform in 0 to 1", Flipwatch, _drawn(1, 1), 0.5),
        ("no correction is accepted", partial(Flipwatch, corrections=False), _fixed(STANDARD), 0.5),
    ]
    for name, policy, rates, share in suites:
        quiet = bench.quiet(policy, rates, share=share)
        row(name, f"{quiet.per_month:.2f}", quiet.causes, f"{quiet.trials_per_cell:.2f}")
    header("change in one cell", "among 10 cells", "among 1,000 cells")
    for name, before, after, within, kind in (
        ("0.99 -> 0.02 the first night", 0.99, 0.02, 1, "cell"),
        ("0.02 -> 0.99 the first night", 0.02, 0.99, 1, "cell"),
        ("0.99 -> 0.6 within 7 nights", 0.99, 0.6, 7, "cell"),
        ("0.9 -> 0.5 within 7 nights", 0.9, 0.5, 7, "cell"),
        ("0.5 -> 0.99 within 7 nights", 0.5, 0.99, 7, "cell"),
        ("6 of 7 graders -> none, the first night", 0.02, 0.02, 1, "grader"),
    ):
        caught = partial(bench.caught, Flipwatch, [before], [after], within=within, kind=kind)
        row(name, *(f"{caught(suite_size=size):.1%}" for size in (10, 1000)))


def _fixed(rates: Sequence[float]) -> Rates:
    return lambda _: rates


def _drawn(a: float, b: float) -> Rates:
    return lambda random: [random.betavariate(a, b) for _ in range(100)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicas", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=["targets", "drift", "untuned"])
    options = parser.parse_args()
    for table in (targets, drift, untuned):
        if options.only in (None, table.__name__):
            table(Bench(options.replicas, options.seed))


if __name__ == "__main__":
    main()
