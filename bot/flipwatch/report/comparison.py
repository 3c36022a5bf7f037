"""A comparison of two agents, on the terminal."""

from flipwatch.engine.kinds.ab_figures import differences_in_words, verdict_in_words
from flipwatch.model.experiment import AgentComparison, CaseComparison
from flipwatch.model.words import count
from flipwatch.report.console import show, show_table


def print_comparison(result: AgentComparison) -> None:
    if not result.cases:
        show("NO_FIXTURES: no case runs on either agent")
        return
    control, treatment = (arm.name for arm in result.arms)
    show_table([["case", control, treatment, ""], *map(_row, result.cases)])
    show()
    show(f"{treatment} against {control}: {verdict_in_words(result.verdict, result.margin)}")
    for comparison in result.comparisons:
        for words in differences_in_words(comparison):
            show(words, indent=2)
        show(f"from {count(comparison.pairs, 'pair')}, with 95% intervals", indent=2)


def _row(case: CaseComparison) -> list[str]:
    passes = (case.control_passed, case.treatment_passed)
    skipped = f"skipped: {case.skipped}" if case.skipped else ""
    remark = f"error: {case.error}" if case.error else skipped
    return [case.case, *(f"{n}/{case.pairs}" if case.pairs else "-" for n in passes), remark]
