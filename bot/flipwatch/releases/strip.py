"""Where a timeline's marks and labels go on a row of the page, so that none hides another."""

from dataclasses import dataclass

from flipwatch.releases.measurement import Measurement
from flipwatch.releases.sweep import Shift, Timeline, TimelineRow

WIDTH = 800
MARK_WIDTH = 11
LETTER_WIDTH = 7


@dataclass(frozen=True)
class Mark:
    point: Measurement
    x: float
    width: float


class Strip:
    def __init__(self, timeline: Timeline) -> None:
        step = WIDTH / max(len(timeline.releases), 1)
        self.at = {each: round((n + 0.5) * step, 1) for n, each in enumerate(timeline.releases)}

    def marks(self, row: TimelineRow) -> list[Mark]:
        """The ends of a change and the gaps are always drawn, and the others where they fit."""
        points = [each for each in row.points if each.version in self.at]
        ends = {end for shift in row.shifts for end in (shift.last_unchanged, shift.changed_by)}
        needed = [each for each in points if each.version in ends or not each.verdict]
        width = min(MARK_WIDTH, WIDTH / max(len(needed), 1))
        places = _spread([self.at[each.version] for each in needed], width)
        marks = [Mark(point, x, width) for point, x in zip(needed, places, strict=True)]
        # The newest release matters most.
        for point in reversed(points):
            new = Mark(point, self.at[point.version], width)
            if all(self._leaves_room(each, new) for each in marks):
                marks.append(new)
        return sorted(marks, key=lambda mark: mark.x)

    def _leaves_room(self, mark: Mark, new: Mark) -> bool:
        """A mark that was moved aside must still stand in the order of the releases."""
        side = new.x - self.at[mark.point.version]
        return (new.x - mark.x) * side > 0 and abs(new.x - mark.x) >= mark.width

    def labels(self, row: TimelineRow) -> list[tuple[Shift, float]]:
        """Each change, over its first changed mark or as near as the others allow."""
        marks = {mark.point.version: mark.x for mark in self.marks(row)}
        shifts = [shift for shift in row.shifts if shift.changed_by in marks]
        width = LETTER_WIDTH * (max((len(each.changed_by) for each in shifts), default=0) + 2)
        places = _spread([marks[each.changed_by] for each in shifts], width)
        return list(zip(shifts, places, strict=True))


def _spread(wanted: list[float], gap: float) -> list[float]:
    """Places in the same order, at least `gap` apart, and none beyond the right edge."""
    places = list(wanted)
    for index in range(1, len(places)):
        places[index] = max(places[index], places[index - 1] + gap)
    edge: float = WIDTH
    for index in reversed(range(len(places))):
        places[index] = min(places[index], edge)
        edge = places[index] - gap
    return [round(each, 1) for each in places]
