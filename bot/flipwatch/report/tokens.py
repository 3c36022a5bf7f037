"""Tokens by class and by turn, as every form of a report shows them."""

from collections import Counter
from dataclasses import dataclass

from flipwatch.model.report import CellResult
from flipwatch.model.transcript import Usage
from flipwatch.model.trial import TokenUse, TurnUse
from flipwatch.report import figures
from flipwatch.util.text import count

CLASSES = tuple(Usage.model_fields)
HEADINGS = [*(name.replace("_", " ") for name in CLASSES), "cached"]
NONE_REPORTED = "-"
LEGEND = "Cached is the share of the prompt read from the cache. A dash means none was reported."


@dataclass(frozen=True)
class Line:
    label: str
    usage: Usage | None
    columns: list[str]
    """One for each of `HEADINGS`."""


def uses_of(cell: CellResult) -> dict[str, TokenUse]:
    """Each arm's under its name, or else the cell's own under none. Unknown ones are left out."""
    if arms := cell.detail.get("arms"):
        known = (arm for arm in arms if arm.get("usage"))
        return {arm["name"]: TokenUse.model_validate(arm["usage"]) for arm in known}
    return {"": cell.usage} if cell.usage else {}


def columns(usage: Usage | None, whole: Usage) -> list[str]:
    """A class that is empty in the whole trial may be one that the agent does not tell apart."""
    if usage is None:
        return [figures.UNKNOWN] * len(HEADINGS)
    counts = [
        figures.tokens(number) if number or getattr(whole, name) else NONE_REPORTED
        for name, number in usage
    ]
    return [*counts, _cached(usage, whole)]


def _sent(usage: Usage) -> int:
    return usage.input + usage.cache_read + usage.cache_write


def _cached(usage: Usage, whole: Usage) -> str:
    if not (_sent(usage) and (whole.cache_read or whole.cache_write)):
        return NONE_REPORTED
    return figures.share(usage.cache_read, _sent(usage))


def lines(use: TokenUse, most: int | None = None) -> list[Line]:
    """One for each turn, up to `most` and then one for the rest, and one for the whole trial."""
    turns = use.by_turn
    parts: list[tuple[str, Usage | None]] = []
    for number, turn in enumerate(turns[:most], 1):
        some = f" ({turn.trials} of {turns[0].trials} trials)" * (turn.trials < turns[0].trials)
        parts.append((f"turn {number}{some}", turn.by_class))
    # Means add up only if every trial took every turn.
    known = [turn.by_class for turn in turns if turn.by_class and turn.trials == turns[0].trials]
    adds_up = len(known) == len(turns)
    if later := turns[len(parts) :]:
        parts.append((count(len(later), "more turn"), _mean_of_sum(later)))
    elsewhere = use.by_class - sum(known, Usage())
    # Rounding the means leaves up to a token for each turn.
    if turns and adds_up and max(number for _, number in elsewhere) > len(turns):
        parts.append(("subagents and other", elsewhere))
    parts.append(("all" if turns else "all (no turn is reported)", use.by_class))
    return [Line(label, usage, columns(usage, use.by_class)) for label, usage in parts]


def _mean_of_sum(turns: list[TurnUse]) -> Usage | None:
    """What these turns took together, in the trials that reached the first of them."""
    totals: Counter[str] = Counter()
    for turn in turns:
        if turn.by_class is None:
            return None
        totals.update({name: number * turn.trials for name, number in turn.by_class})
    return Usage(**{name: round(total / turns[0].trials) for name, total in totals.items()})


def by_turn(use: TokenUse, most: int = 6) -> str:
    """The first turns' prompts on one line, with their cached share: `5,000 (0%), 5,200 (96%)`."""
    words = []
    for usage in (turn.by_class for turn in use.by_turn[:most]):
        cached = _cached(usage, use.by_class) if usage else NONE_REPORTED
        size = figures.tokens(_sent(usage) if usage else None)
        words.append(size if cached == NONE_REPORTED else f"{size} ({cached})")
    if rest := len(use.by_turn) - len(words):
        words.append(f"{rest} more")
    return ", ".join(words) or figures.UNKNOWN


def overview(cells: list[CellResult]) -> list[list[str]]:
    """A row for each cell or arm whose tokens are known. Those that were paid for come first."""
    return [
        [
            f"{cell.case}{f' [{arm}]' if arm else ''} on {cell.agent}",
            *columns(use.by_class, use.by_class),
            by_turn(use),
        ]
        for cell in sorted(cells, key=lambda each: each.probe)
        for arm, use in uses_of(cell).items()
    ]
