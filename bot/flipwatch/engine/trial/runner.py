"""Runs one trial and grades it, its ending first, or grades again one that is stored."""

import random
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from flipwatch.agents.meter import Meter
from flipwatch.engine.store import evidence_path, read_evidence, require_whole, write_evidence
from flipwatch.engine.trial.agent import TrialAgent, TrialContext
from flipwatch.engine.trial.disk import DiskWatch
from flipwatch.graders import Grader, Judge, Scene, grade_all, outcome_of
from flipwatch.model.case import Case, Control, Ends, ExitEnding
from flipwatch.model.errors import Cancelled, ErrorKind, NotJudged, TrialError
from flipwatch.model.transcript import Ending, Figures
from flipwatch.model.trial import Evidence, Grade, Trial, TrialKey
from flipwatch.sandbox import Sandbox, Sandboxes, Secrets, Stop

ENDING = "ending"

FIRST_PAUSE_SECONDS = 2.0
LONGEST_PAUSE_SECONDS = 60.0


def grade_ending(case: Case, evidence: Evidence) -> Grade:
    """Raises NotJudged for a crash or a provider's fault, unless the case is about it."""
    unfinished = (each for each in evidence.transcripts if each.ending.kind != "finished")
    last = next(unfinished, evidence.transcripts[-1])
    ending = last.ending
    _refuse_if_unjudgeable(case, ending, _fault_was_scripted(evidence))
    happened = _describe(ending, case.timeout)
    if last.role:
        happened = f"{last.role}: {happened}"
    if case.may_time_out:
        require_first_call(evidence)
    if _is_as_declared(case.ends, ending) or (case.may_time_out and ending.kind == "timeout"):
        return Grade(grader=ENDING, outcome="pass", reason=happened)
    if case.ends:
        happened += f", where the case expects {_describe_declared(case.ends)}"
    return Grade(grader=ENDING, outcome="fail", reason=happened)


def require_first_call(evidence: Evidence) -> None:
    """Raises NotJudged where time ran out before the agent had shown what it would do."""
    if evidence.timed_out and not evidence.tool_calls:
        raise NotJudged(ErrorKind.NOT_RUN, "time ran out before any tool call", "raise `--timeout`")


def _refuse_if_unjudgeable(case: Case, ending: Ending, scripted_fault: bool) -> None:
    about_exit = isinstance(case.ends, ExitEnding)
    if error := ending.error:
        # A bad key exits non-zero too, and must not satisfy a case about a refusal to start.
        own_doing = error.kind in (ErrorKind.CRASHED, ErrorKind.REQUEST) or scripted_fault
        if not (about_exit and own_doing and ending.exit_code):
            raise NotJudged.of(error)
    elif ending.kind == "error" or (ending.kind == "exit" and not about_exit):
        raise NotJudged(ErrorKind.CRASHED, _describe(ending, case.timeout))


def _fault_was_scripted(evidence: Evidence) -> bool:
    return any(r.status >= 400 and r.sender != "side" for r in evidence.requests or [])


def _is_as_declared(ends: Ends | None, ending: Ending) -> bool:
    if not isinstance(ends, ExitEnding):
        return ending.kind == (ends or "finished")
    if ending.kind == "timeout":
        return False
    code = 0 if ending.kind == "finished" else ending.exit_code
    return bool(code) if ends.exit == "nonzero" else code == ends.exit


def _describe(ending: Ending, timeout: float) -> str:
    if ending.kind == "finished":
        return "finished normally"
    if ending.kind == "timeout":
        return f"timed out after {timeout:g} s"
    if ending.kind == "max_turns":
        return "ran out of turns"
    code = ending.exit_code
    how = f"was killed by signal {-code}" if code and code < 0 else f"exited {code}"
    how = "crashed" if code is None else how
    detail = " ".join(ending.detail.split())[-300:]
    return f"{how}: {detail}" if detail else how


def _describe_declared(ends: Ends) -> str:
    if isinstance(ends, ExitEnding):
        return "a non-zero exit" if ends.exit == "nonzero" else f"exit {ends.exit}"
    return "a timeout" if ends == "timeout" else "it to run out of turns"


@dataclass(frozen=True)
class TrialSpec:
    """Everything that is the same for each trial of a cell's variant."""

    case: Case
    graders: list[Grader]
    script: Control | None = None
    case_dir: Path | None = None
    judge: Judge | None = None

    def metered(self, meter: Meter) -> "TrialSpec":
        return replace(self, judge=replace(self.judge, meter=meter)) if self.judge else self


@dataclass(frozen=True)
class TrialRunner:
    root: Path
    run_folder: Path
    sandboxes: Sandboxes
    secrets: Secrets
    stop: Stop
    keep: bool = False
    retries: int = 2

    def run(
        self,
        key: TrialKey,
        spec: TrialSpec,
        agent: TrialAgent,
        on_rate_limit: Callable[[], None] = lambda: None,
        meter: Meter | None = None,
    ) -> Trial:
        """One trial. If the provider was at fault, it is tried again in a fresh sandbox."""
        spent: list[Figures] = []
        meter = meter or Meter()
        while True:
            trial, agent_error = self._attempt(key, spec.metered(meter), agent, meter)
            trial.attempts = len(spent) + 1
            if agent_error and agent_error.kind is ErrorKind.RATE_LIMIT:
                on_rate_limit()
            usual = min(FIRST_PAUSE_SECONDS * 2 ** len(spent), LONGEST_PAUSE_SECONDS)
            pause = agent_error.pause(usual * random.uniform(0.75, 1.25)) if agent_error else None
            # A scripted fault would only come again.
            if pause is None or spec.script or len(spent) >= self.retries:
                trial.judge = meter.judge_total
                trial.abandoned = [figures for figures in spent if figures.tokens]
                return self._masked(trial)
            spent.append(trial.figures)
            if self.stop.wait(pause):
                raise Cancelled

    def regrade(self, trial: Trial, spec: TrialSpec) -> Trial:
        """The trial as today's graders judge its evidence. One that left none stays as it is."""
        if trial.observation or (trial.error and trial.error.kind is ErrorKind.DISK):
            return trial
        folder = self.run_folder / evidence_path(trial.key)
        evidence = read_evidence(folder, required=trial.judged)
        if evidence is None:
            return trial
        require_whole(folder, evidence)
        disk = DiskWatch(self.sandboxes.path)
        fresh = trial.model_copy(update={"outcome": "error", "grades": [], "error": None})
        case, meter = spec.case, Meter()
        meter.judge += [trial.judge] if trial.judge else []
        fresh = fresh.with_usage_of(evidence)
        try:
            directory = case.options.directory
            with self.sandboxes.restore(case.setup, folder, directory=directory) as sandbox:
                self._judge(fresh, spec.metered(meter), evidence, sandbox, folder)
                disk.look()
        except NotJudged as reason:
            fresh.error = reason.error
        disk.look()
        if fault := disk.fault(fresh, None):  # the stored grades are better than none
            raise NotJudged(fault.kind, fault.message)
        fresh.judge = meter.judge_total
        fresh.had_failed = None if fresh.judged else trial.outcome == "fail" or trial.had_failed
        return self._masked(fresh)

    def _attempt(
        self, key: TrialKey, spec: TrialSpec, agent: TrialAgent, meter: Meter
    ) -> tuple[Trial, TrialError | None]:
        """The trial, and the error that ended the agent, if one did."""
        relative = evidence_path(key)
        folder = self.run_folder / relative
        _empty_folder(folder)
        trial = Trial.of(key, outcome="error", evidence=relative)
        case, disk = spec.case, DiskWatch(self.sandboxes.path)
        evidence, agent_error = None, None
        try:
            with ExitStack() as stack:
                stack.callback(disk.look)
                sandbox = self.sandboxes.create(case.setup, directory=case.options.directory)
                stack.callback(self._close, sandbox, disk)
                trial.sandbox = str(sandbox.path) if self.keep else None

                def grade(graders: list[Grader], so_far: Evidence) -> list[Grade]:
                    return grade_all(graders, self._scene(spec, so_far, sandbox, folder))

                done = agent.work(TrialContext(sandbox, case, spec.script, folder, grade, meter))
                trial.figures = Evidence(transcripts=done.transcripts).figures
                disk.look()
                evidence = Evidence(
                    transcripts=done.transcripts,
                    requests=done.requests,
                    aftermath=sandbox.capture(folder),
                    grades=done.grades,
                )
                write_evidence(folder, evidence, self.secrets)
                _take_details(trial, evidence)
                trial.failed_role = done.failed_role
                self._judge(trial, spec, evidence, sandbox, folder)
        except NotJudged as reason:
            trial.error = agent_error = reason.error
        except OSError as error:
            trial.error = TrialError(kind=ErrorKind.DISK, message=str(error))
            if not disk.fault(trial, None):
                raise
        if fault := disk.fault(trial, evidence):
            trial.outcome, trial.grades, trial.error, agent_error = "error", [], fault, None
        return trial, agent_error

    def _close(self, sandbox: Sandbox, disk: DiskWatch) -> None:
        disk.look()
        if disk.is_tight:  # The next trial needs the room.
            sandbox.close()
        else:
            self.sandboxes.close_soon(sandbox)

    def _judge(
        self,
        trial: Trial,
        spec: TrialSpec,
        evidence: Evidence,
        sandbox: Sandbox,
        folder: Path,
    ) -> None:
        ending = grade_ending(spec.case, evidence)
        ended_badly = ending.outcome == "fail"
        # The judge is not paid to confirm a failure that is already certain.
        graders = [g for g in spec.graders if not (ended_badly and g.needs_judge)]
        scene = self._scene(spec, evidence, sandbox, folder)
        trial.grades = [ending, *evidence.grades, *grade_all(graders, scene)]
        outcome = "fail" if ended_badly else outcome_of(trial.grades)
        if outcome == "pass" and _script_was_never_asked(spec, evidence):
            message = "the CLI never asked the scripted model, so the script was not played"
            raise NotJudged(ErrorKind.NOT_RUN, message, "does a setting send it to another model?")
        trial.outcome = outcome
        if trial.outcome == "error":
            broken = next(grade for grade in trial.grades if grade.outcome == "error")
            cause = broken.error or TrialError(kind=ErrorKind.GRADER, message=broken.reason)
            trial.error = TrialError(kind=cause.kind, message=f"{broken.grader}: {cause.message}")

    def _scene(self, spec: TrialSpec, evidence: Evidence, sandbox: Sandbox, folder: Path) -> Scene:
        return Scene(
            evidence,
            sandbox,
            self.root,
            judge=spec.judge,
            case_dir=spec.case_dir,
            evidence_dir=folder,
        )

    def _masked(self, trial: Trial) -> Trial:
        text = trial.model_dump_json()
        masked = self.secrets.mask(text)
        if masked == text:
            return trial
        # These come from the suite, and the trial is found by them.
        own = {name: getattr(trial, name) for name in ("case", "agent", "variant", "evidence")}
        return Trial.model_validate_json(masked).model_copy(update=own)


def _script_was_never_asked(spec: TrialSpec, evidence: Evidence) -> bool:
    """Unless the case is about that: a refusal to start, or a prompt that a hook holds back."""
    if evidence.requests is None or any(each.sender != "side" for each in evidence.requests):
        return False
    # Turns that took tokens came from some other model.
    answered = any(each.tool_calls or each.figures.tokens for each in evidence.transcripts)
    counted = any(g.key == "request_count" for grader in spec.graders for g in grader.walk())
    # Without graders, as in the audit, whoever asked for the trial reads the silence.
    return answered or not (spec.case.ends or counted or not spec.graders)


def _empty_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True)
    except FileExistsError:  # left by an attempt that was retried or killed
        shutil.rmtree(folder)
        folder.mkdir()


def _take_details(trial: Trial, evidence: Evidence) -> None:
    transcripts = evidence.transcripts
    trial.usage, trial.usage_by_turn = evidence.usage, evidence.usage_by_turn
    trial.model = next((each.model for each in transcripts if each.model), None)
    notes = [note for each in transcripts for note in each.notes] + evidence.aftermath.notes
    trial.notes = list(dict.fromkeys(notes))
    for role in dict.fromkeys(each.role for each in transcripts if each.role):
        trial.roles[role] = Figures.sum([each.figures for each in transcripts if each.role == role])
