"""An agent that is one request to a model endpoint."""

import time
from concurrent.futures import Future, wait
from threading import Thread

from flipwatch.agents.agent import Agent, Ask
from flipwatch.agents.clis import CLIS
from flipwatch.agents.endpoint import Completion, Unusable, complete, guard_endpoint
from flipwatch.agents.events import other_model_notes
from flipwatch.model.agent import Endpoint
from flipwatch.model.errors import Cancelled, ErrorKind, NotJudged, TrialError
from flipwatch.model.transcript import REPLY_CUT, Ending, Transcript, Turn
from flipwatch.sandbox import Sandbox
from flipwatch.util.text import to_text

_STOP_CHECK_SECONDS = 0.1


class ChatAgent(Agent):
    def _run(self, sandbox: Sandbox, ask: Ask) -> list[Transcript]:
        endpoint = self.spec.chat or Endpoint()
        guard_endpoint(endpoint, self._secrets)
        conversation = [*(ask.resume.conversation if ask.resume else []), ask.prompt]
        started = time.monotonic()
        try:
            reply, ending = self._complete(sandbox, ask, endpoint, conversation), Ending()
        except Unusable as fault:
            reply, ending = fault.reply, Ending(kind="error", error=fault.error)
        text, model = self._secrets.mask(reply.text), reply.model or self.spec.model
        if not text.strip() and not (reply.cut_short or ending.error):
            empty = TrialError(kind=ErrorKind.UNREADABLE, message="the model's reply is empty")
            ending = Ending(kind="error", error=empty)
        transcript = Transcript(
            turns=[Turn(text=text, usage=reply.usage, model=model)],
            final_text=text,
            ending=ending,
            model=model,
            usage=reply.usage,
            usage_by_model={model: reply.usage} if model and reply.usage else {},
            seconds=time.monotonic() - started,
            conversation=[*conversation, text],
        )
        if reply.cut_short:
            transcript.notes.append(REPLY_CUT)
            transcript.add_gap(["output"], "cut", REPLY_CUT)
        transcript.notes += other_model_notes(transcript, self.spec.model)
        return [transcript]

    def _complete(
        self, sandbox: Sandbox, ask: Ask, endpoint: Endpoint, conversation: list[str]
    ) -> Completion:
        """Ask from another thread, so that a stop or a trickling reply cannot hold this one."""
        system = system_prompt(sandbox, ask.rules)
        reply: Future[Completion] = Future()

        def request() -> None:
            try:
                model = self.spec.model
                reply.set_result(
                    complete(endpoint, model, system, conversation, timeout=ask.timeout)
                )
            except Exception as error:
                reply.set_exception(error)

        deadline = time.monotonic() + ask.timeout
        Thread(target=request, daemon=True).start()
        while not wait([reply], _STOP_CHECK_SECONDS).done:
            if sandbox.stop.is_set():
                raise Cancelled
            if time.monotonic() > deadline:
                raise NotJudged(ErrorKind.PROVIDER_DOWN, f"no reply in {ask.timeout:g} s")
        return reply.result()


def system_prompt(sandbox: Sandbox, rules: str | None) -> str:
    """A chat has no tools to read with, so it is handed the instructions and skills."""
    names = sorted({name for adapter in CLIS.values() for name in adapter.layout.instruction_files})
    names = [name for name in names if "/" not in name]  # One in a folder is for its own CLI.
    skills = sorted(str(path.relative_to(sandbox.cwd)) for path in sandbox.cwd.rglob("SKILL.md"))
    files = [sandbox.read(name) or b"" for name in names + skills]
    texts = [rules or "", *map(to_text, files)]
    # One skill may be installed in several CLIs' folders.
    distinct = dict.fromkeys(text.replace("\r\n", "\n").strip() for text in texts)
    return "\n\n".join(filter(None, distinct))
