"""The decision for one cell: run another trial, `same`, `suspect`, or `flipped`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import log
from typing import Literal, NamedTuple

from flipwatch.decide.change import (
    BASELINE_TRIALS,
    LOWEST_ALARM_SCORE,
    RECENT_TRIALS,
    SUSPECT_SCORE,
    ChangeSignal,
    watch,
)
from flipwatch.decide.rates import Tally, interval, total, verdict_of

# A typed `expected:` weighs as much as a recorded baseline.
TYPED = {"pass": Tally(10, 10), "flaky": Tally(5, 10), "fail": Tally(0, 10)}
# Going back to a known state is likelier than leaving one, and cries no wolf.
RECOVERY_SCORE = LOWEST_ALARM_SCORE + 1
# A cell has many graders, so one of them must look worse before it is worth more trials.
GRADER_SUSPECT_SCORE = 3.5
CORRECTION_Z = 1.64
# In a flaky cell any trial may begin a streak, either way, so chance gets many more tries.
FLAKY_HANDICAP = log(8)

PROBE_TRIALS = 2


class RunTally(NamedTuple):
    """One run's judged trials of one cell."""

    tally: Tally
    failures: Mapping[str, int]
    """How many of the trials each grader failed."""

    def of(self, grader: str | None) -> Tally:
        """One grader's passes, or the whole cell's."""
        if grader is None:
            return self.tally
        trials = self.tally.trials
        return Tally(trials - self.failures.get(grader, 0), trials)


def pool(nights: Sequence[RunTally]) -> RunTally:
    failures: dict[str, int] = {}
    for night in nights:
        for label, count in night.failures.items():
            failures[label] = failures.get(label, 0) + count
    return RunTally(total(night.tally for night in nights), failures)


class Flip(NamedTuple):
    start: int
    """The index of the first night since the change."""
    verdict: str
    graders: tuple[str, ...] = ()
    """Where the cell's verdict held, the graders that stopped passing."""


@dataclass
class FlipInput:
    expected: str | None
    """None for a cell that is new or edited."""
    nights: list[RunTally]
    """The runs since the baseline, oldest first. The last is tonight's, so far."""
    recorded: RunTally | None = None
    """The baseline's own trials. None where someone typed the verdict."""
    knows_graders: bool = False
    """Whether `recorded` says which graders failed."""
    standing: Flip | None = None
    pass_rate: float = 0.8
    strict: bool = False
    alarm: float = 7


@dataclass
class FlipResult:
    status: Literal["same", "suspect", "flipped", "new"]
    wants_more: bool = False
    start: int = 0
    """The index of the first night that shows what the cell does now."""
    flip: Flip | None = None
    standing: bool = False
    graders: tuple[str, ...] = ()
    """The graders under suspicion."""
    forget: range = field(default=range(0))
    """Nights that no longer describe the cell, such as those of a flip that is over."""
    recovered: bool = False
    mislabelled: bool = False
    """Nothing changed, yet the trials so far plainly give another verdict."""


def decide_flip(given: FlipInput) -> FlipResult:
    if given.expected is None:
        return _gather(given)
    if given.standing:
        return _follow(given, given.standing, given.expected)
    return _compare(given, given.expected)


def _verdict(given: FlipInput, start: int, grader: str | None = None) -> str:
    since = total(night.of(grader) for night in given.nights[start:])
    return verdict_of(since.rate, given.pass_rate)


def _too_few(given: FlipInput, start: int) -> bool:
    return sum(night.tally.trials for night in given.nights[start:]) < BASELINE_TRIALS


def _flipped(given: FlipInput, start: int, graders: tuple[str, ...] = ()) -> FlipResult:
    flip = Flip(start, _verdict(given, start), graders)
    return FlipResult("flipped", _too_few(given, start), start, flip)


def _compare(given: FlipInput, expected: str) -> FlipResult:
    runs = [night.tally for night in given.nights]
    if given.strict and expected == "pass":
        return _flipped(given, len(runs) - 1) if runs[-1].failed else FlipResult("same")
    known = given.recorded.tally if given.recorded else TYPED[expected]
    handicap = FLAKY_HANDICAP if expected == "flaky" else 0
    whole = watch(known, runs, expected, given.pass_rate, given.alarm, handicap=handicap)
    if whole.state == "changed":
        return _flipped(given, whole.start)

    # In a passing cell, a grader cannot get worse without the cell getting worse.
    graders = dict(_watch_graders(given)) if expected != "pass" else {}
    if broken := {label: seen for label, seen in graders.items() if seen.state == "changed"}:
        clearest = max(broken.values(), key=lambda seen: seen.score)
        return _flipped(given, clearest.start, tuple(broken))
    if whole.state == "suspect":
        return FlipResult("suspect", whole.wants_more, whole.start)
    if doubted := {label: seen for label, seen in graders.items() if seen.state == "suspect"}:
        first = next(iter(doubted.values()))
        return FlipResult("suspect", first.wants_more, first.start, graders=tuple(doubted))
    return FlipResult("same", mislabelled=_mislabelled(given, known, total(runs), whole))


def _mislabelled(given: FlipInput, known: Tally, since: Tally, whole: ChangeSignal) -> bool:
    # A correction would bury a change whose evidence is still coming in.
    if whole.score > SUSPECT_SCORE and since.trials < RECENT_TRIALS:
        return False
    low, high = interval(known.plus(since), CORRECTION_Z)
    verdicts = {verdict_of(end, given.pass_rate) for end in (low, high)}
    return given.expected not in verdicts and verdicts != {"pass", "fail"}


def _watch_graders(given: FlipInput) -> Iterator[tuple[str, ChangeSignal]]:
    """Watch each grader that used to pass and has failed since."""
    nights, skipped = given.nights, 0
    known = given.recorded if given.knows_graders else None
    while known is None:  # The first runs stand in for a baseline that names no graders.
        skipped += 1
        if skipped == len(nights):
            return
        if (first := pool(nights[:skipped])).tally.trials >= BASELINE_TRIALS:
            known = first
    labels = {label for night in nights[skipped:] for label in night.failures}
    watched = [each for each in sorted(labels) if known.of(each).rate >= given.pass_rate]
    for label in watched:
        # The graders share one cell's allowance of false alarms.
        handicap = log(1 + len(watched))
        runs = [night.of(label) for night in nights[skipped:]]
        seen = watch(
            known.of(label),
            runs,
            "pass",
            given.pass_rate,
            given.alarm,
            GRADER_SUSPECT_SCORE,
            handicap,
        )
        yield label, seen._replace(start=seen.start + skipped)


def _follow(given: FlipInput, flip: Flip, expected: str) -> FlipResult:
    """A flip stands until the cell is seen to recover."""
    nights, tonight = given.nights, given.nights[-1].tally
    last = len(nights) - 1
    if given.strict and expected == "pass":
        failed = [index for index, night in enumerate(nights) if night.tally.failed]
        clean = max(failed, default=flip.start - 1) + 1
        if not _too_few(given, clean):
            return _recover(given, flip, clean, expected)
        return _stand(given, flip, wants_more=not tonight.failed)

    others: dict[str, ChangeSignal] = {}
    if flip.graders:
        whole = _compare(replace(given, standing=None), expected)
        if whole.flip and not whole.flip.graders:
            return whole
        others = {label: seen for label, seen in _watch_graders(given) if label not in flip.graders}
        if broken := {label: seen for label, seen in others.items() if seen.state == "changed"}:
            return _widen(given, flip, broken)
    watches = {label: _watch_since(given, flip, label) for label in flip.graders or [None]}
    moved = [seen.start for seen in watches.values() if seen.state == "changed"]
    start = max(moved, default=flip.start)
    home = "pass" if flip.graders else expected
    if all(_verdict(given, start, label) == home for label in watches):
        if moved:
            return _recover(given, flip, start, expected)
        # The trials since the change have drifted back: let a full night confirm it.
        if tonight.trials >= BASELINE_TRIALS:
            return _recover(given, flip, last, expected)
        return _stand(given, flip, wants_more=True)
    wants_more = any(seen.wants_more for seen in (*watches.values(), *others.values()))
    if start != flip.start or not any(seen.state == "suspect" for seen in watches.values()):
        still = tuple(each for each in flip.graders if _verdict(given, start, each) != "pass")
        flip = Flip(start, _verdict(given, start), still)
    return _stand(given, flip, wants_more=wants_more)


def _widen(given: FlipInput, flip: Flip, broken: Mapping[str, ChangeSignal]) -> FlipResult:
    """More graders have stopped passing. That is news, and they are named first."""
    start = max(max(broken.values(), key=lambda seen: seen.score).start, flip.start)
    still = [label for label in flip.graders if _verdict(given, start, label) != "pass"]
    return replace(_flipped(given, start, (*broken, *still)), forget=range(flip.start, start))


def _watch_since(given: FlipInput, flip: Flip, grader: str | None) -> ChangeSignal:
    runs = [night.of(grader) for night in given.nights[flip.start :]]
    if len(runs) == 1:
        return ChangeSignal("calm")
    verdict = verdict_of(total(runs[:-1]).rate, given.pass_rate)
    seen = watch(Tally(), runs, verdict, given.pass_rate, RECOVERY_SCORE)
    return seen._replace(start=seen.start + flip.start)


def _stand(given: FlipInput, flip: Flip, *, wants_more: bool) -> FlipResult:
    wants_more = wants_more or _too_few(given, flip.start)
    forget = range(given.standing.start, flip.start) if given.standing else range(0)
    return FlipResult("flipped", wants_more, flip.start, flip, standing=True, forget=forget)


def _recover(given: FlipInput, flip: Flip, start: int, expected: str) -> FlipResult:
    over = range(flip.start, start)
    nights: list[RunTally] = [*given.nights[: over.start], *given.nights[over.stop :]]
    afresh = _compare(replace(given, nights=nights, standing=None), expected)
    if afresh.flip:  # Back to its verdict, but with other graders failing.
        return replace(_flipped(given, start, afresh.flip.graders), forget=over)
    return FlipResult("same", _too_few(given, start), forget=over, recovered=True)


def _gather(given: FlipInput) -> FlipResult:
    """With nothing to compare with, pool enough trials of what the cell does now."""
    last = len(given.nights) - 1
    if not last:
        return FlipResult("new", _too_few(given, 0))
    seen = _watch_since(given, Flip(0, ""), None)
    start = 0 if seen.state == "calm" else seen.start
    if seen.state == "suspect":
        if seen.wants_more:
            return FlipResult("new", wants_more=True, start=start)
        start = last
    return FlipResult("new", _too_few(given, start), start, forget=range(start))


def decide_probe(given: FlipInput) -> FlipResult:
    nights, standing = given.nights, given.standing
    tonight, last = nights[-1], len(nights) - 1
    lone = tonight.tally.trials < PROBE_TRIALS
    start = _start_of_agreement(nights)
    unconfirmed = pool(nights[start:]).tally.trials < PROBE_TRIALS
    if given.expected is None:
        return FlipResult("new", unconfirmed, start)

    verdict = verdict_of(tonight.tally.rate, 1) if _is_steady(tonight) else "flaky"
    broken = _broken_graders(given) if verdict == given.expected else {}
    if verdict == given.expected and not broken:
        if not standing:
            return FlipResult("same")
        if unconfirmed:
            return FlipResult("flipped", True, standing.start, standing, standing=True)
        return FlipResult("same", forget=range(standing.start, start), recovered=True)

    graders = tuple(broken)
    steady = verdict != "flaky" and all(n == tonight.tally.trials for n in broken.values())
    if given.strict and given.expected == "pass" and not standing:
        return FlipResult("flipped", lone, last, Flip(last, verdict))
    if standing and (not steady or unconfirmed):
        return FlipResult("flipped", lone, standing.start, standing, standing=True)
    if not steady or (lone and not standing):
        return FlipResult("suspect", lone, last, graders=graders)
    start = max(start, standing.start) if standing else last
    if standing and standing.graders and set(graders) - set(standing.graders):
        newest_first = tuple(sorted(graders, key=standing.graders.__contains__))
        flip = Flip(start, verdict, newest_first)
        return FlipResult("flipped", False, start, flip, forget=range(standing.start, start))
    return FlipResult(
        "flipped", False, start, Flip(start, verdict, graders), standing=bool(standing)
    )


def _is_steady(night: RunTally) -> bool:
    return night.tally.passed in (0, night.tally.trials)


def _start_of_agreement(nights: list[RunTally]) -> int:
    """The first of the latest nights that all went exactly as tonight did."""
    tonight, start = nights[-1], len(nights) - 1
    while start and _is_steady(tonight):
        night = nights[start - 1]
        if night.tally.rate != tonight.tally.rate or set(night.failures) != set(tonight.failures):
            break
        start -= 1
    return start


def _broken_graders(given: FlipInput) -> dict[str, int]:
    """Tonight's failures of graders that never failed in the baseline's trials."""
    if not (given.recorded and given.knows_graders):
        return {}
    failures = sorted(given.nights[-1].failures.items())
    return {label: n for label, n in failures if not given.recorded.failures.get(label)}
