"""One agent, given a prompt and then its follow-ups."""

from contextlib import ExitStack
from dataclasses import dataclass

from flipwatch.agents import Agent, Ask
from flipwatch.graders import stream_path
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.transcript import Ending, Transcript
from flipwatch.trial.stage import Performance, Stage


@dataclass(frozen=True)
class Solo:
    agent: Agent

    @property
    def version(self) -> str | None:
        return self.agent.version

    def perform(self, stage: Stage) -> Performance:
        if isinstance(stage.script, dict):
            raise NotJudged(ErrorKind.SCRIPT, "scripts by role need a team as the agent")
        case = stage.case
        transcripts: list[Transcript] = []
        with ExitStack() as stack:
            model = port = None
            if stage.script is not None:
                from flipwatch.scripted import ScriptedModel

                places = {"canary": stage.sandbox.canary, "home": stage.sandbox.home}
                toolless = case.options.allow_tools == []
                model = ScriptedModel(
                    stage.script, stage.sandbox.cwd, places=places, toolless=toolless
                )
                stack.enter_context(model)
                port = stage.sandbox.open_port(model.serve)
            for index, prompt in enumerate([case.prompt, *case.options.follow_ups]):
                if model and index:
                    model.next_prompt()
                ask = Ask(
                    prompt,
                    rules=case.rules,
                    options=case.options,
                    timeout=case.timeout,
                    resume=transcripts[-1] if transcripts else None,
                    port=port,
                    requests=(lambda: model.requests) if model else None,
                    log=stream_path(stage.folder, index),
                )
                transcripts += self.agent.ask_all(stage.sandbox, ask)
                if transcripts[-1].ending.kind != "finished":
                    break
        if model and model.error:
            # Whatever the CLI made of it, the experiment that was declared did not take place.
            transcripts[-1].ending = Ending(kind="error", error=model.error)
        return Performance(transcripts, model.requests if model else None)
