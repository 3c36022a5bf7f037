"""What was understood of an evals file."""

from typing import Any

from flipwatch.engine.skill.results import SKILL_FORMAT
from flipwatch.report import figures
from flipwatch.report.console import Styled, show
from flipwatch.report.inert import clip, one_line
from flipwatch.suite.evals import NOTHING_TO_GRADE, Eval, EvalsFile


def _is_gradable(item: Eval) -> bool:
    return bool(item.all_checks) or item.should_trigger is not None


def listing(file: EvalsFile) -> dict[str, Any]:
    evals = [
        {
            "id": item.id,
            "name": item.name,
            "prompt": item.prompt,
            "expected_output": item.expected_output,
            "checks": [check.text for check in item.checks],
            "other_checks": [check.text for check in item.other_checks],
            "judged": [check.text for check in item.all_checks if check.needs_judge],
            "files": [each.path for each in item.files],
            "should_trigger": item.should_trigger,
            "gradable": _is_gradable(item),
        }
        for item in file.evals
    ]
    return {"format": SKILL_FORMAT, "skill_name": file.skill_name or None, "evals": evals}


def print_listing(file: EvalsFile) -> None:
    for item in file.evals:
        title = one_line(f"{item.id} {item.name}")
        show(Styled(title, "bold"), f": {clip(one_line(item.prompt), 100)}")
        for each in item.files:
            show(f"input    {one_line(each.path)}", indent=2)
        for check in item.checks + item.other_checks:
            show(f"{'judge' if check.needs_judge else 'plain':9}{one_line(check.text)}", indent=2)
        if item.should_trigger is not None:
            show(f"trigger  should {'' if item.should_trigger else 'not '}load the skill", indent=2)
        if not _is_gradable(item):
            show(Styled(NOTHING_TO_GRADE, "yellow"), indent=2)
    checks = sum(len(item.checks + item.other_checks) for item in file.evals)
    show(f"\n{figures.count(len(file.evals), 'eval')}, {figures.count(checks, 'check')}")
