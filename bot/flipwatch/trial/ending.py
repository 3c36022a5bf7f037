"""How a trial ended, judged before anything that it did."""

from flipwatch.model.case import Case, Ends, ExitEnding
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.evidence import Evidence
from flipwatch.model.grade import Grade
from flipwatch.model.transcript import Ending
from flipwatch.model.trial import Trial

ENDING = "ending"
_TIMED_OUT = "timed out after"


def grade_ending(case: Case, evidence: Evidence) -> Grade:
    """Raises NotJudged for a crash or a provider's fault, unless the case is about it."""
    unfinished = (each for each in evidence.transcripts if each.ending.kind != "finished")
    last = next(unfinished, evidence.transcripts[-1])
    ending = last.ending
    _refuse_if_unjudgeable(case, ending, _fault_was_scripted(evidence))
    happened = _describe(ending, case.timeout)
    if last.role:
        happened = f"{last.role}: {happened}"
    if _is_as_declared(case.ends, ending):
        return Grade(grader=ENDING, outcome="pass", reason=happened)
    if case.ends:
        happened += f", where the case expects {_describe_declared(case.ends)}"
    return Grade(grader=ENDING, outcome="fail", reason=happened)


def timed_out(trial: Trial) -> bool:
    return any(grade.grader == ENDING and _TIMED_OUT in grade.reason for grade in trial.grades)


def _refuse_if_unjudgeable(case: Case, ending: Ending, scripted_fault: bool) -> None:
    about_exit = isinstance(case.ends, ExitEnding)
    if error := ending.error:
        # A bad key exits non-zero too, and must not satisfy a case about a refusal to start.
        own_doing = error.kind is ErrorKind.CRASHED or scripted_fault
        if not (about_exit and own_doing and ending.exit_code):
            raise NotJudged(error.kind, error.message)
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
        return f"{_TIMED_OUT} {timeout:g} s"
    if ending.kind == "max_turns":
        return "ran out of turns"
    code = ending.exit_code
    how = f"was killed by signal {-code}" if code and code < 0 else f"exited {code}"
    detail = " ".join(ending.detail.split())[-300:]
    return f"{how}: {detail}" if detail else how


def _describe_declared(ends: Ends) -> str:
    if isinstance(ends, ExitEnding):
        return "a non-zero exit" if ends.exit == "nonzero" else f"exit {ends.exit}"
    return "a timeout" if ends == "timeout" else "it to run out of turns"
