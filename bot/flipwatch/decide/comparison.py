"""From the trials of two arms to their differences, in numbers and in words."""

from collections.abc import Iterable, Sequence
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from flipwatch.decide.paired import ALPHA, Pairs, difference_interval
from flipwatch.decide.rates import Sample, Tally, pass_k
from flipwatch.model.base import Record
from flipwatch.model.transcript import Figures
from flipwatch.model.trial import TokenUse, Trial

NOT_YET_KNOWN = "not-yet-known"
COMPARED_FIGURES = ("tokens", "dollars", "seconds")

Measured = Annotated[float, Field(gt=-1e100, lt=1e100)]


class Estimate(Record):
    """The treatment minus the control, with a 95% interval where there are pairs enough."""

    difference: float
    interval: tuple[float, float] | None = None


class Arm(Record):
    """What one arm did in this run alone."""

    name: str
    passed: int = 0
    trials: int = 0
    pass_k: dict[int, float] = {}
    mean: Figures = Field(default_factory=Figures)
    usage: TokenUse | None = None


class Comparison(Record):
    """One treatment against the control, on all the pairs that describe them now."""

    treatment: str
    verdict: str
    """`helps`, `hurts`, `no-effect` or `not-yet-known`."""
    pairs: int
    control_passed: int
    treatment_passed: int
    control_pass_k: dict[int, float] = {}
    treatment_pass_k: dict[int, float] = {}
    pass_rate: Estimate
    tokens: Estimate | None = None
    """None where the agent does not report the figure."""
    dollars: Estimate | None = None
    seconds: Estimate | None = None
    summary: str = ""


class Experiment(Record):
    control: str
    margin: float
    arms: list[Arm] = []
    comparisons: list[Comparison] = []


class Gap(Record):
    """A figure's differences within pairs."""

    pairs: PositiveInt
    mean: Measured
    spread: Measured = 0

    @classmethod
    def of(cls, sample: Sample) -> "Gap":
        mean, spread = (float(f"{value:.6g}") for value in (sample.mean, sample.spread))
        return cls(pairs=sample.size, mean=mean, spread=spread)

    @property
    def sample(self) -> Sample:
        return Sample(self.pairs, self.mean, self.spread)


class Paired(Record):
    """All that is kept of some pairs of trials, in a baseline or the history. It can be summed."""

    verdict: str | None = None
    both: NonNegativeInt = 0
    wins: NonNegativeInt = 0
    losses: NonNegativeInt = 0
    neither: NonNegativeInt = 0
    gaps: dict[str, Gap] = {}

    @classmethod
    def of(cls, pairs: Iterable[tuple[Trial, Trial]]) -> "Paired":
        """Each pair is the control's trial and the treatment's."""
        trials = list(pairs)
        counts = Pairs.of((a.outcome == "pass", b.outcome == "pass") for a, b in trials)
        gaps = {}
        for name in COMPARED_FIGURES:
            values = [(getattr(a.figures, name), getattr(b.figures, name)) for a, b in trials]
            if known := [b - a for a, b in values if a is not None and b is not None]:
                gaps[name] = Gap.of(Sample.of(known))
        return cls(**counts._asdict(), gaps=gaps)

    @classmethod
    def sum(cls, parts: Sequence["Paired"]) -> "Paired":
        samples: dict[str, Sample] = {}
        for part in parts:
            for name, gap in part.gaps.items():
                samples[name] = samples[name].plus(gap.sample) if name in samples else gap.sample
        counts = Pairs().plus(*(part.pairs for part in parts))
        return cls(**counts._asdict(), gaps={name: Gap.of(each) for name, each in samples.items()})

    @property
    def pairs(self) -> Pairs:
        return Pairs(self.both, self.wins, self.losses, self.neither)


def arm_of(name: str, trials: Sequence[Trial]) -> Arm:
    passed = sum(trial.outcome == "pass" for trial in trials)
    return Arm(
        name=name,
        passed=passed,
        trials=len(trials),
        pass_k=pass_k(Tally(passed, len(trials))),
        mean=Figures.mean([trial.figures for trial in trials]),
        usage=TokenUse.of(trials),
    )


def comparison_of(
    treatment: str,
    paired: Paired,
    verdict: str | None,
    *,
    alpha: float = ALPHA,
    exact: bool = False,
) -> Comparison:
    """`exact` is for probes, whose pass rates have no sampling error."""
    pairs = paired.pairs
    low, high = (pairs.difference,) * 2 if exact else difference_interval(pairs, alpha)
    comparison = Comparison(
        treatment=treatment,
        verdict=verdict or NOT_YET_KNOWN,
        pairs=pairs.size,
        control_passed=pairs.control.passed,
        treatment_passed=pairs.treatment.passed,
        control_pass_k=pass_k(pairs.control),
        treatment_pass_k=pass_k(pairs.treatment),
        pass_rate=Estimate(difference=pairs.difference, interval=(round(low, 4), round(high, 4))),
    )
    for name in COMPARED_FIGURES:
        if gap := paired.gaps.get(name):
            setattr(comparison, name, Estimate(difference=gap.mean, interval=gap.sample.interval))
    comparison.summary = ", ".join(differences_in_words(comparison))
    return comparison


def verdict_in_words(verdict: str | None, margin: float) -> str:
    if verdict == "no-effect":
        return f"no effect (within {margin:g})"
    return (verdict or NOT_YET_KNOWN).replace("-", " ")


def differences_in_words(comparison: Comparison) -> list[str]:
    """Such as "pass rate +0.60 (+0.12 to +0.85)", for each figure that is known."""
    styles = {"pass_rate": "+z.2f", "tokens": "+z,.0f", "dollars": "+z.4f", "seconds": "+z.1f"}
    words = []
    for name, style in styles.items():
        if estimate := getattr(comparison, name):
            ends = " to ".join(format(end, style) for end in estimate.interval or ())
            difference = format(estimate.difference, style)
            words.append(f"{name.replace('_', ' ')} {difference}" + (f" ({ends})" if ends else ""))
    return words
