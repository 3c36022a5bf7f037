"""A finished run as a benchmark or a trigger report, and as an iteration of the workspace."""

import os
from pathlib import Path

from flipwatch.engine.skill.benchmark import benchmark_of
from flipwatch.engine.skill.outcome import SkillTrials, run_of
from flipwatch.engine.skill.results import Benchmark, GradedRun, Metadata, RunKey, Skipped, Triggers
from flipwatch.engine.skill.staging import AGAINST, STAGE
from flipwatch.engine.skill.study import SkillEval, SkillEvals
from flipwatch.engine.skill.triggers import summary_of
from flipwatch.engine.skill.workspace import Iteration, read_iteration
from flipwatch.engine.skill.writing import iteration_for, write_run
from flipwatch.engine.store import Run
from flipwatch.suite.skills_cases import OLD, WITH, WITHOUT
from flipwatch.suite.triggers import UNSEEN


def result_of(
    skill_evals: SkillEvals, run: Run, workspace: Path, *, sees_tools: bool
) -> Benchmark | Triggers:
    outcome, skill = SkillTrials(run), skill_evals.skill
    skipped = list(filter(None, map(outcome.skipped, skill_evals.items)))
    ran = [item for item in skill_evals.items if not outcome.skipped(item)]
    queries = [
        outcome.query(item, skill.name)
        for item in ran
        if item.eval.should_trigger is not None and sees_tools
    ]
    if not sees_tools:
        asking = (item for item in ran if item.eval.should_trigger is not None)
        skipped += [Skipped(eval_id=item.eval.id, reason=UNSEEN) for item in asking]
    triggers = Triggers(
        skill_name=skill.name,
        description=skill.description,
        run=run.manifest.id,
        results=queries,
        summary=summary_of(queries),
    )
    if not any(item.graders for item in skill_evals.items):
        return triggers.model_copy(update={"skipped": skipped})
    against = run.folder / STAGE / AGAINST
    cells = list(outcome.cells.values())
    metadata = Metadata(
        skill_name=skill.name,
        timestamp=f"{run.manifest.started:%Y-%m-%dT%H:%M:%SZ}",
        executor_model=next((cell.model for cell in cells if cell.model), None),
        agent=next((cell.agent for cell in cells), None),
        version=next((cell.version for cell in cells if cell.version), None),
        against=os.fsdecode(against.read_bytes()) if against.exists() else None,
        run=run.manifest.id,
    )
    arms = (WITH, OLD if metadata.against else WITHOUT)
    iteration = _iteration([item for item in ran if item.graders], arms, outcome, run, workspace)
    benchmark = benchmark_of(iteration, metadata)
    benchmark.skipped, benchmark.triggers = skipped, triggers if queries else None
    return benchmark


def _iteration(
    items: list[SkillEval], arms: tuple[str, str], outcome: SkillTrials, run: Run, workspace: Path
) -> Iteration:
    """A run in which nothing was judged leaves the workspace as it was."""
    iteration = Iteration()
    if any(outcome.cells[item.case_id].trials for item in items):
        iteration.folder = iteration_for(workspace, run.manifest.id)
    # The viewer sorts the ids, and cannot compare a number with a text.
    mixed = len({type(item.eval.id) for item in items}) > 1
    for item in items:
        eval_id = str(item.eval.id) if mixed else item.eval.id
        name = item.eval.name or f"eval-{item.eval.slug}"
        for arm in arms:
            for number, slot in enumerate(outcome.slots(item, arm), 1):
                key = RunKey(eval_id=eval_id, eval_name=name, configuration=arm, run_number=number)
                if isinstance(done := run_of(item, key, slot), GradedRun):
                    iteration.runs.append(done)
                else:
                    iteration.unjudged.append(done)
                if iteration.folder:
                    folder = run.evidence_folder(slot.trial) if slot.trial else None
                    write_run(iteration.folder, item.eval, done, slot.evidence, folder)
    if iteration.folder:
        iteration.feedback = read_iteration(iteration.folder).feedback
    return iteration
