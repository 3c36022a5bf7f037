"""False alarms, cost and speed of the flip decision: python -m benchmarks.decisions"""

import argparse
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import sqrt
from random import Random
from statistics import variance
from typing import NamedTuple, Protocol

from benchmarks.decisions_plain import Fisher, OneTrial, Retry
from benchmarks.decisions_world import Flipwatch
from flipwatch.decide.rates import Z_95, Tally, interval

STANDARD = [0.99] * 60 + [0.95] * 20 + [0.02] * 10 + [0.5] * 5 + [0.7] * 5
NIGHTS, QUIET_NIGHTS, MONTH = 90, 30, 30
CELLS_A_REPLICA, FUTURES_A_REPLICA = 25, 5
PLAIN = (OneTrial, Retry, Fisher)


class Suite(Protocol):
    def night(self, rates: Sequence[float], graders_worse_by: float) -> tuple[list[str], int]: ...


Policy = Callable[[Sequence[float], Random, int], Suite]
POLICIES: tuple[Policy, ...] = (*PLAIN, Flipwatch)
Rates = Callable[[Random], Sequence[float]]
Drop = Callable[[Random], float]
"""Draws what all cells lose on one night."""


def fixed(rates: Sequence[float]) -> Rates:
    return lambda _: rates


def drawn(a: float, b: float, cells: int = 100) -> Rates:
    return lambda random: [random.betavariate(a, b) for _ in range(cells)]


def calm(_: Random) -> float:
    return 0


def bad_nights(chance: float, drop: float) -> Drop:
    return lambda random: drop if random.random() < chance else 0


def uneven(random: Random) -> float:
    return max(random.gauss(0, 0.03), 0)


class World(NamedTuple):
    name: str
    rates: Rates
    drop: Drop = calm
    target: float = 0.17
    """False alarms a month."""
    share: float = 1
    """Of the replicas."""


WORLDS = (
    World("the standard suite", fixed(STANDARD)),
    World("1 night in 20 is 15 points worse", fixed(STANDARD), bad_nights(1 / 20, 0.15), 0.3),
    World("each night loses max(0, Normal(0, 0.03))", fixed(STANDARD), uneven, share=2),
    World("30 rates from Beta(6, 2)", drawn(6, 2, cells=30), share=3),
    World("100 rates uniform in 0 to 1", drawn(1, 1), share=2),
)


@dataclass
class Quiet:
    alarms: Counter[str]
    by_replica: list[int]
    trials_per_cell: float

    @property
    def months(self) -> float:
        return len(self.by_replica) * NIGHTS / MONTH

    @property
    def interval(self) -> tuple[float, float]:
        """Poisson's 95% score interval, widened as far as alarms come in bunches."""
        count, replicas = self.alarms.total(), len(self.by_replica)
        bunching = variance(self.by_replica) * replicas / count if count and replicas > 1 else 1
        square = Z_95**2 * max(bunching, 1)
        centre, reach = count + square / 2, sqrt(square * (count + square / 4))
        return max(centre - reach, 0) / self.months, (centre + reach) / self.months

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

    def quiet(self, policy: Policy, draw: Rates, *, drop: Drop = calm, share: float = 1) -> Quiet:
        """Nothing changes, so every alarm is false."""
        replicas = max(round(self.replicas * share), 1)
        alarms: Counter[str] = Counter()
        by_replica = [0] * replicas
        trials = cell_nights = 0
        for replica in range(replicas):
            random = Random(f"quiet {self.seed} {replica}")
            rates = draw(random)
            suite = policy(rates, random, len(rates))
            for _ in range(NIGHTS):
                lost = drop(random)
                raised, spent = suite.night([rate - lost for rate in rates], lost)
                alarms.update(raised)
                by_replica[replica] += len(raised)
                trials, cell_nights = trials + spent, cell_nights + len(rates)
        return Quiet(alarms, by_replica, trials / cell_nights)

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
    ) -> Tally:
        """Cells decide apart, so a change in one cell is simulated without the others."""
        replicas = self.replicas * CELLS_A_REPLICA
        hits = 0
        for replica in range(replicas):
            suite = policy(before, Random(f"change {self.seed} {replica}"), suite_size)
            for _ in range(quiet_nights):
                suite.night(before, 0)
            hits += any(kind in suite.night(after, kind == "grader")[0] for _ in range(within))
        return Tally(hits, replicas)


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row("---", *["--:"] * (len(cells) - 1))


def ceiling(figure: float, target: float) -> str:
    return f"<= {target:g}" + ("" if figure <= target else " (missed)")


def against_floor(hits: Tally, target: float) -> tuple[str, str]:
    low, high = interval(hits)
    goal = f">= {target:.0%}" + ("" if hits.rate >= target else " (missed)")
    return f"**{hits.rate:.1%}** ({low:.1%} to {high:.1%})", goal


def with_interval(quiet: Quiet) -> str:
    low, high = quiet.interval
    return f"**{quiet.per_month:.2f}** ({low:.2f} to {high:.2f})"


def worlds(bench: Bench) -> None:
    names = [policy.name for policy in PLAIN]
    header("false alarms a month", *names, "flipwatch", "target", "cell + grader + agent-wide")
    spent = []
    for name, rates, drop, target, share in WORLDS:
        *plain, ours = (bench.quiet(p, rates, drop=drop, share=share) for p in POLICIES)
        figures = (f"{each.per_month:.3g}" for each in plain)
        row(name, *figures, with_interval(ours), ceiling(ours.per_month, target), ours.causes)
        spent.append([each.trials_per_cell for each in (*plain, ours)])
    header("trials per cell per night", *names, "flipwatch", "target")
    for world, trials in zip(WORLDS, spent, strict=True):
        goal = ceiling(trials[-1], 1.15) if world is WORLDS[0] else ""
        row(world.name, *(f"{each:.3g}" for each in trials), goal)


def changes(bench: Bench) -> None:
    header("caught", *(policy.name for policy in PLAIN), "flipwatch", "target")
    for name, before, after, within, nights, floor in (
        ("0.99 -> 0.02 the first night", 0.99, 0.02, 1, QUIET_NIGHTS, 0.95),
        ("the same with no history", 0.99, 0.02, 1, 0, 0.95),
        ("0.99 -> 0.6 within 7 nights", 0.99, 0.6, 7, QUIET_NIGHTS, 0.8),
        ("0.5 -> 0.02 within 7 nights", 0.5, 0.02, 7, QUIET_NIGHTS, 0.85),
    ):
        *plain, ours = (
            bench.caught(p, [before], [after], within=within, quiet_nights=nights) for p in POLICIES
        )
        row(name, *(f"{each.rate:.1%}" for each in plain), *against_floor(ours, floor))


def drift(bench: Bench) -> None:
    """Only the agent-wide alarm counts. The plain policies have none."""
    drops = ((10, 3, 0.95), (5, 7, 0.9))
    hits: Counter[tuple[int, int]] = Counter()
    for replica in range(bench.replicas):
        past = Flipwatch(STANDARD, Random(f"drift {bench.seed} {replica}"), len(STANDARD))
        for quiet_nights in (0, QUIET_NIGHTS):
            for _ in range(quiet_nights):
                past.night(STANDARD, 0)
            for points, within, _ in drops * FUTURES_A_REPLICA:
                rates = [rate - points / 100 if rate >= 0.8 else rate for rate in STANDARD]
                future = past.fork()
                hits[points, quiet_nights] += any(
                    "agent" in future.night(rates, 0)[0] for _ in range(within)
                )
    header("caught", "flipwatch", "target", "with no history")
    futures = bench.replicas * FUTURES_A_REPLICA
    for points, within, floor in drops:
        name = f"all passing cells lose {points} points: within {within} nights"
        later, at_once = Tally(hits[points, QUIET_NIGHTS], futures), hits[points, 0] / futures
        row(name, *against_floor(later, floor), f"{at_once:.1%}")


def others(bench: Bench) -> None:
    header(
        "suite", "false alarms a month", "cell + grader + agent-wide", "trials per cell per night"
    )
    uncorrected, stormy = partial(Flipwatch, corrections=False), bad_nights(1 / 10, 0.25)
    suites: list[tuple[str, Policy, Rates, Drop, float]] = [
        ("10 cells", Flipwatch, fixed(STANDARD[5::10]), calm, 1),
        ("1,000 cells", Flipwatch, fixed(STANDARD * 10), calm, 0.05),
        ("all cells at 0.9", Flipwatch, fixed([0.9] * 100), calm, 0.25),
        ("100 rates from Beta(0.5, 0.2)", Flipwatch, drawn(0.5, 0.2), calm, 0.25),
        ("no correction is accepted", uncorrected, fixed(STANDARD), calm, 0.25),
        ("1 night in 10 is 25 points worse", Flipwatch, fixed(STANDARD), stormy, 0.25),
    ]
    for name, policy, rates, drop, share in suites:
        quiet = bench.quiet(policy, rates, drop=drop, share=share)
        row(name, with_interval(quiet), quiet.causes, f"{quiet.trials_per_cell:.2f}")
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
        row(name, *(f"{caught(suite_size=size).rate:.1%}" for size in (10, 1000)))


def main() -> None:
    tables = (worlds, changes, drift, others)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicas", type=int, default=20)
    parser.add_argument("--seed", type=int, default=5)
    parser.add_argument("--only", choices=[table.__name__ for table in tables])
    options = parser.parse_args()
    for table in tables:
        if options.only in (None, table.__name__):
            table(Bench(options.replicas, options.seed))


if __name__ == "__main__":
    main()
