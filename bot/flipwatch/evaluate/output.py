"""An evaluation as Markdown, and as text for a terminal."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from flipwatch.evaluate.results import (
    INSUFFICIENT,
    CaseScore,
    Component,
    Evaluation,
    RubricScore,
    WorkScore,
)
from flipwatch.report.inert import one_line
from flipwatch.report.summary import judge_spending
from flipwatch.report.templates import Templates
from flipwatch.suite import Suite
from flipwatch.util.files import write_atomically

MOST_WORKS = 30


@dataclass(frozen=True)
class Wording:
    """The phrases that both forms share."""

    result: Evaluation

    def figure(self, score: float | None, out_of: int | None = None) -> str:
        if score is None:
            return INSUFFICIENT
        scale = f" of {out_of}" if out_of else ""
        return f"{score:g}{scale}{' (synthetic)' if self.result.synthetic else ''}"

    def headline(self, verdict: str, score: float | None, out_of: int) -> str:
        if score is None:
            return verdict
        part = " on what was measured" if verdict == INSUFFICIENT else ""
        return f"{verdict}, {self.figure(score, out_of)}{part}"

    @property
    def opening(self) -> str | None:
        result = self.result
        causes = {
            "INFRA_FAILURE": f"the judge failed on {len(result.faults)} of {len(result.judged)} "
            "cases. This says nothing about the work.",
            "NO_FIXTURES": "no fixture in eval/cases/<rubric>/ was chosen, so nothing was scored.",
            INSUFFICIENT: "nothing could be scored. Give a run, a CLI's log, an event log or "
            "`--sessions`, or give the fixtures their transcripts and a judge.",
        }
        return f"{result.banner}: {causes[result.banner]}" if result.banner else None

    def rubric_title(self, rubric: RubricScore) -> str:
        column = "" if rubric.agent == "fixtures" else f" on {rubric.agent}"
        headline = self.headline(rubric.verdict, rubric.score, 10)
        return f"Rubric {rubric.name}{column}: {headline}" + f" ({rubric.file})" * bool(rubric.file)

    def case_detail(self, case: CaseScore) -> str:
        if case.error:
            return f"error={case.error}"
        if case.score is None:
            return "no transcript was recorded"
        axes = " ".join(f"{axis}={score:g}" for axis, score in case.axes.items())
        label = " (synthetic)" if self.result.synthetic else ""
        return f"score={self.figure(case.score)} {axes}{label}"

    def case_reason(self, case: CaseScore) -> str:
        """Why a case that is not OK lost most."""
        if case.verdict == "OK" or not case.reasons:
            return ""
        axis = min(case.reasons, key=case.axes.__getitem__)
        return f"{axis}: {case.reasons[axis]}"

    def component_detail(self, component: Component) -> str:
        known = {name: rate for name, rate in component.rates.items() if rate is not None}
        rates = ", ".join(f"{name} {self.figure(rate)}" for name, rate in known.items())
        return "; ".join(filter(None, [rates, *component.findings]))

    @property
    def works(self) -> list[WorkScore]:
        """The lowest first, where there is more than one."""
        works = self.result.behaviour.works if self.result.behaviour else []
        ranked = sorted(works, key=lambda w: (w.verdict != "ESCALATED", w.weighted_mean or 9))
        return ranked[:MOST_WORKS] if len(works) > 1 else []

    def work_detail(self, work: WorkScore) -> str:
        known = [each for each in work.dimensions if each.score is not None]
        return " ".join(f"{each.id}={self.figure(each.score)}" for each in known)

    @property
    def closing(self) -> list[str]:
        result = self.result
        lines = [
            f"{cell.case} is {cell.status}: {'; '.join([cell.explanation, *cell.changes])}"
            for cell in result.cells
            if cell.proposed or (cell.baseline and cell.verdict)
        ]
        lines += [f"Gate not met: {failure}" for failure in result.gate_failures]
        lines += result.notices
        if spent := result.judge_spent:
            lines.append(f"Spent on {judge_spending([spent])}")
        if result.behaviour and len(result.behaviour.works) > MOST_WORKS:
            lines.append(f"The lowest {MOST_WORKS} pieces of work are listed; `--json` has all.")
        if any(cell.proposed for cell in result.cells):
            lines.append("To record these verdicts as baselines: `flipwatch accept`")
        return lines


def render_evaluation(result: Evaluation, templates: Templates) -> str:
    return templates.render("evaluate/report.md.j2", result=result, words=Wording(result))


def write_evaluation(result: Evaluation, suite: Suite) -> None:
    if result.folder:
        text = render_evaluation(result, Templates.of(suite))
        write_atomically(Path(result.folder, "report.md"), text.encode())


def terminal_text(result: Evaluation) -> str:
    words = Wording(result)
    dry = (
        "Dry run: no judge was asked, and every figure is synthetic." if result.synthetic else None
    )
    blocks = [[line] for line in (words.opening, dry) if line]
    blocks += [*_sections(result, words), [one_line(line) for line in words.closing]]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _sections(result: Evaluation, words: Wording) -> Iterator[list[str]]:
    if behaviour := result.behaviour:
        title = f"Behaviour: {words.headline(behaviour.verdict, behaviour.weighted_mean, 5)}"
        rows = [
            [f"{each.id} {each.name}", words.figure(each.score), each.evidence]
            for each in behaviour.dimensions
        ]
        yield [title, *_columns(rows)]
        yield _columns(
            [
                [
                    words.headline(work.verdict, work.weighted_mean, 5),
                    work.id,
                    words.work_detail(work),
                ]
                for work in words.works
            ]
        )
    if whole := result.effectiveness:
        rows = [
            [each.name, words.headline(each.status, each.score, 100), words.component_detail(each)]
            for each in whole.components
        ]
        yield [
            f"Effectiveness: {words.headline(whole.status, whole.overall, 100)}",
            *_columns(rows),
        ]
    for rubric in result.rubrics:
        rows = []
        for case in rubric.cases:
            rows.append([case.verdict, case.id, words.case_detail(case)])
            rows += [["", "", reason]] if (reason := words.case_reason(case)) else []
        yield [words.rubric_title(rubric), *_columns(rows)]


def _columns(rows: list[list[str]]) -> list[str]:
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
