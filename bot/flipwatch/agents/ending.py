"""How a run ended, from what its events said and what its process did."""

from flipwatch.agents.faults import kind_of_status, provider_error
from flipwatch.agents.stream import StreamReader
from flipwatch.model.errors import ErrorKind, TrialError
from flipwatch.model.script import ModelRequest
from flipwatch.model.transcript import Ending
from flipwatch.sandbox import Finished

DETAIL_LIMIT = 1_000


def process_ending(done: Finished) -> Ending:
    """What the process alone shows. One that was ended for lingering has no status of its own."""
    detail = done.stderr.strip()[-DETAIL_LIMIT:]
    if done.lingered:
        return Ending()
    if done.timed_out:
        return Ending(kind="timeout", detail=detail)
    if done.exit_code:
        return Ending(kind="exit", exit_code=done.exit_code, detail=detail)
    return Ending(exit_code=0)


def stream_ending(reader: StreamReader, process: Ending, seen: TrialError | None = None) -> Ending:
    """`seen` is a fault of the provider that shows outside the stream. Call after `finish`."""

    def error(cause: TrialError) -> Ending:
        return process.model_copy(update={"kind": "error", "error": cause})

    failure, transcript = reader.failure, reader.transcript
    if failure and failure.kind != ErrorKind.CRASHED:
        return error(failure)
    if not (reader.concluded or reader.out_of_turns):
        early = process.kind == "exit" and not transcript.turns
        cause = seen or reader.waiting_on or (provider_error(process.detail) if early else None)
        if cause:
            return error(cause)
    if failure and process.kind == "exit":
        return process.model_copy(update={"detail": failure.message})
    if failure:
        return error(failure)
    if reader.out_of_turns:
        ending = process.model_copy(update={"kind": "max_turns"})
    elif process.kind == "timeout" and reader.concluded:
        ending = Ending()
    else:
        ending = process
    if problem := reader.confusion or (ending.kind == "finished" and _gap(reader)):
        message = f"cannot understand the agent's output: {problem}"
        return error(TrialError(kind=ErrorKind.UNREADABLE, message=message))
    return ending


def scripted_fault(requests: list[ModelRequest]) -> TrialError | None:
    """The fault that the scripted model last gave, if it has not answered since."""
    status = next((each.status for each in requests[::-1] if each.sender != "side"), None)
    kind = kind_of_status(status)
    return TrialError(kind=kind, message=f"the model answered {status}") if kind else None


def _gap(reader: StreamReader) -> str | None:
    transcript = reader.transcript
    if not reader.concluded:
        return "it has no final event"
    if not (transcript.final_text or transcript.tool_calls or reader.declined):
        return "it has no text and no tool call"
    return None
