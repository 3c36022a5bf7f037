"""The decision for a live cell: run another trial, `same`, `suspect`, or `flipped`."""

from collections.abc import Iterator
from dataclasses import replace
from math import log

from flipwatch.stats.change import (
    BASELINE_TRIALS,
    LOWEST_ALARM_SCORE,
    RECENT_TRIALS,
    SUSPECT_SCORE,
    Watch,
    watch,
)
from flipwatch.stats.nights import Flip, Night, Question, Ruling, pool
from flipwatch.stats.rates import Tally, interval, total, verdict_of

# A typed `expected:` weighs as much as a recorded baseline.
TYPED = {"pass": Tally(10, 10), "flaky": Tally(5, 10), "fail": Tally(0, 10)}
# Going back to a known state is likelier than leaving one, and cries no wolf.
RECOVERY_SCORE = LOWEST_ALARM_SCORE + 1
# A cell has many graders, so one of them must look worse before it is worth more trials.
GRADER_SUSPECT_SCORE = 3.5
CORRECTION_Z = 1.64


def rule(question: Question) -> Ruling:
    if question.expected is None:
        return _gather(question)
    if question.standing:
        return _follow(question, question.standing, question.expected)
    return _compare(question, question.expected)


def _verdict(question: Question, start: int, grader: str | None = None) -> str:
    since = total(night.of(grader) for night in question.nights[start:])
    return verdict_of(since.rate, question.pass_rate)


def _too_few(question: Question, start: int) -> bool:
    return sum(night.tally.trials for night in question.nights[start:]) < BASELINE_TRIALS


def _flipped(question: Question, start: int, graders: tuple[str, ...] = ()) -> Ruling:
    flip = Flip(start, _verdict(question, start), graders)
    return Ruling("flipped", _too_few(question, start), start, flip)


def _compare(question: Question, expected: str) -> Ruling:
    runs = [night.tally for night in question.nights]
    if question.strict and expected == "pass":
        return _flipped(question, len(runs) - 1) if runs[-1].failed else Ruling("same")
    known = question.recorded.tally if question.recorded else TYPED[expected]
    whole = watch(known, runs, expected, question.pass_rate, question.alarm)
    if whole.state == "changed":
        return _flipped(question, whole.start)

    # In a passing cell, a grader cannot get worse without the cell getting worse.
    graders = dict(_watch_graders(question)) if expected != "pass" else {}
    if broken := {label: seen for label, seen in graders.items() if seen.state == "changed"}:
        clearest = max(broken.values(), key=lambda seen: seen.score)
        return _flipped(question, clearest.start, tuple(broken))
    if whole.state == "suspect":
        return Ruling("suspect", whole.wants_more, whole.start)
    if doubted := {label: seen for label, seen in graders.items() if seen.state == "suspect"}:
        first = next(iter(doubted.values()))
        return Ruling("suspect", first.wants_more, first.start, graders=tuple(doubted))
    return Ruling("same", mislabelled=_mislabelled(question, known, total(runs), whole))


def _mislabelled(question: Question, known: Tally, since: Tally, whole: Watch) -> bool:
    # A correction would bury a change whose evidence is still coming in.
    if whole.score > SUSPECT_SCORE and since.trials < RECENT_TRIALS:
        return False
    low, high = interval(known.plus(since), CORRECTION_Z)
    verdicts = {verdict_of(end, question.pass_rate) for end in (low, high)}
    return question.expected not in verdicts and verdicts != {"pass", "fail"}


def _watch_graders(question: Question) -> Iterator[tuple[str, Watch]]:
    """Watch each grader that used to pass and has failed since."""
    nights, skipped = question.nights, 0
    known = question.recorded if question.knows_graders else None
    while known is None:  # The first runs stand in for a baseline that names no graders.
        skipped += 1
        if skipped == len(nights):
            return
        if (first := pool(nights[:skipped])).tally.trials >= BASELINE_TRIALS:
            known = first
    labels = {label for night in nights[skipped:] for label in night.failures}
    watched = [each for each in sorted(labels) if known.of(each).rate >= question.pass_rate]
    for label in watched:
        # The graders share one cell's allowance of false alarms.
        handicap = log(1 + len(watched))
        runs = [night.of(label) for night in nights[skipped:]]
        seen = watch(
            known.of(label),
            runs,
            "pass",
            question.pass_rate,
            question.alarm,
            GRADER_SUSPECT_SCORE,
            handicap,
        )
        yield label, seen._replace(start=seen.start + skipped)


def _follow(question: Question, flip: Flip, expected: str) -> Ruling:
    """A flip stands until the cell is seen to recover."""
    nights, tonight = question.nights, question.nights[-1].tally
    last = len(nights) - 1
    if question.strict and expected == "pass":
        failed = [index for index, night in enumerate(nights) if night.tally.failed]
        clean = max(failed, default=flip.start - 1) + 1
        if not _too_few(question, clean):
            return _recover(question, flip, clean, expected)
        return _stand(question, flip, wants_more=not tonight.failed)

    if flip.graders:
        whole = _compare(replace(question, standing=None), expected)
        if whole.flip and not whole.flip.graders:
            return whole
    watches = {label: _watch_since(question, flip, label) for label in flip.graders or [None]}
    moved = [seen.start for seen in watches.values() if seen.state == "changed"]
    start = max(moved, default=flip.start)
    home = "pass" if flip.graders else expected
    if all(_verdict(question, start, label) == home for label in watches):
        if moved:
            return _recover(question, flip, start, expected)
        # The trials since the change have drifted back: let a full night confirm it.
        if tonight.trials >= BASELINE_TRIALS:
            return _recover(question, flip, last, expected)
        return _stand(question, flip, wants_more=True)
    wants_more = any(seen.wants_more for seen in watches.values())
    if start != flip.start or not any(seen.state == "suspect" for seen in watches.values()):
        still = tuple(each for each in flip.graders if _verdict(question, start, each) != "pass")
        flip = Flip(start, _verdict(question, start), still)
    return _stand(question, flip, wants_more=wants_more)


def _watch_since(question: Question, flip: Flip, grader: str | None) -> Watch:
    runs = [night.of(grader) for night in question.nights[flip.start :]]
    if len(runs) == 1:
        return Watch("calm")
    verdict = verdict_of(total(runs[:-1]).rate, question.pass_rate)
    seen = watch(Tally(), runs, verdict, question.pass_rate, RECOVERY_SCORE)
    return seen._replace(start=seen.start + flip.start)


def _stand(question: Question, flip: Flip, *, wants_more: bool) -> Ruling:
    wants_more = wants_more or _too_few(question, flip.start)
    forget = range(question.standing.start, flip.start) if question.standing else range(0)
    return Ruling("flipped", wants_more, flip.start, flip, standing=True, forget=forget)


def _recover(question: Question, flip: Flip, start: int, expected: str) -> Ruling:
    over = range(flip.start, start)
    nights: list[Night] = [*question.nights[: over.start], *question.nights[over.stop :]]
    afresh = _compare(replace(question, nights=nights, standing=None), expected)
    if afresh.flip:  # Back to its verdict, but with other graders failing.
        return replace(_flipped(question, start, afresh.flip.graders), forget=over)
    return Ruling("same", _too_few(question, start), forget=over, recovered=True)


def _gather(question: Question) -> Ruling:
    """With nothing to compare with, pool enough trials of what the cell does now."""
    last = len(question.nights) - 1
    if not last:
        return Ruling("new", _too_few(question, 0))
    seen = _watch_since(question, Flip(0, ""), None)
    start = 0 if seen.state == "calm" else seen.start
    if seen.state == "suspect":
        if seen.wants_more:
            return Ruling("new", wants_more=True, start=start)
        start = last
    return Ruling("new", _too_few(question, start), start, forget=range(start))
