"""The kinds of baseline. Each owns its verdicts, figures and decision."""

from flipwatch.engine.cell import CellKind
from flipwatch.model.case import Case


def kind_for(case: Case) -> CellKind:
    if case.variants:
        from flipwatch.engine.kinds.ab import AbKind

        return AbKind()
    from flipwatch.engine.kinds.rate import RateKind

    return RateKind()
