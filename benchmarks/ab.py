"""Wrong verdicts, cost and speed of A/B cases: python -m benchmarks.ab"""

import argparse
from collections import Counter
from random import Random
from statistics import median

from benchmarks.decisions import header, row
from benchmarks.decisions_world import Simulated, trial_with
from flipwatch.decide.comparison import NOT_YET_KNOWN, Experiment
from flipwatch.decide.kinds.ab import AbKind
from flipwatch.model.case import Case, Variant
from flipwatch.model.trial import Trial

VERDICTS = ("helps", "hurts", "no-effect", NOT_YET_KNOWN)
MOST_RUNS = 10


class AbCell(Simulated):
    def __init__(self, rates: tuple[float, ...], random: Random) -> None:
        """The first rate is the control's."""
        variants = {str(arm): Variant() for arm in range(len(rates))}
        super().__init__("case", AbKind(), Case(variants=variants))
        self.rates, self.random = rates, random

    def draw(self, variant: str) -> Trial:
        return trial_with((self.random.random() >= self.rates[int(variant)],), variant)

    @property
    def pairs_tonight(self) -> float:
        return self.trials / len(self.rates)


def label(rates: tuple[float, ...]) -> str:
    return f"{rates[0]} against {', '.join(map(str, rates[1:]))}"


def first_run(replicas: int, seed: int) -> None:
    header(
        "control against treatment", *VERDICTS, "median trials an arm", "interval holds the truth"
    )
    identical = [(0.5, 0.5), (0.9, 0.9), (0.99, 0.99), (0.5, 0.5, 0.5, 0.5)]
    for rates in [*identical, (0.3, 0.9), (0.9, 0.3), (0.5, 0.8), (0.7, 0.9)]:
        verdicts: Counter[str] = Counter()
        spent, covered = [], 0
        for replica in range(replicas):
            cell = AbCell(rates, Random(f"{seed} {rates} {replica}"))
            comparisons = Experiment.model_validate(cell.run().detail).comparisons
            found = {comparison.verdict for comparison in comparisons}
            verdicts[next(verdict for verdict in VERDICTS if verdict in found)] += 1
            spent.append(cell.pairs_tonight)
            low, high = comparisons[0].pass_rate.interval or (0, 0)
            covered += low <= rates[1] - rates[0] <= high
        shares = [f"{verdicts[verdict] / replicas:.1%}" for verdict in VERDICTS]
        row(label(rates), *shares, f"{median(spent):g}", f"{covered / replicas:.1%}")


def until_known(replicas: int, seed: int) -> None:
    """Pooling runs is more peeking, so it must not raise the share of wrong verdicts."""
    header("identical arms, run again until known", "called different", "median trials an arm")
    for rates in [(0.5, 0.5), (0.9, 0.9)]:
        wrong, spent = 0, []
        for replica in range(replicas):
            cell = AbCell(rates, Random(f"again {seed} {rates} {replica}"))
            pairs = 0.0
            for _ in range(MOST_RUNS):
                verdict = cell.run().verdict
                pairs += cell.pairs_tonight
                if verdict != NOT_YET_KNOWN:
                    break
            wrong += verdict in ("helps", "hurts")
            spent.append(pairs)
        row(label(rates), f"{wrong / replicas:.1%}", f"{median(spent):g}")


def watching(replicas: int, seed: int) -> None:
    quiet_nights = 30
    header(
        "accepted, 30 quiet nights, then changed",
        "false flips",
        "pairs a quiet night",
        "flips the first night",
        "within 7 nights",
    )
    for before, after in [
        ((0.3, 0.9), (0.3, 0.3)),
        ((0.05, 0.99), (0.05, 0.05)),
        ((0.95, 0.95), (0.95, 0.4)),
    ]:
        false_flips, pairs, delays = 0, 0.0, []
        for replica in range(replicas):
            cell = AbCell(before, Random(f"watch {seed} {before} {replica}"))
            while not (decision := cell.run()).proposed:
                pass
            cell.accept(decision)
            for _ in range(quiet_nights):
                decision = cell.run()
                false_flips += decision.status == "flipped" and not decision.standing
                pairs += cell.pairs_tonight
            cell.rates = after
            delays.append(next((n for n in range(7) if cell.run().status == "flipped"), None))
        row(
            f"{label(before)} -> {after[1]}",
            f"{false_flips} in {replicas * quiet_nights:,} nights",
            f"{pairs / replicas / quiet_nights:.2f}",
            f"{delays.count(0) / replicas:.0%}",
            f"{1 - delays.count(None) / replicas:.0%}",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicas", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    first_run(options.replicas, options.seed)
    until_known(max(options.replicas // 2, 1), options.seed)
    watching(max(options.replicas // 5, 1), options.seed)


if __name__ == "__main__":
    main()
