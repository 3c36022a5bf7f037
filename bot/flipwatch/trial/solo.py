"""One agent, given a prompt and then its follow-ups."""

from dataclasses import dataclass

from flipwatch.agents import Agent
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.trial.asking import Asker
from flipwatch.trial.stage import Performance, Stage


@dataclass(frozen=True)
class Solo:
    agent: Agent

    @property
    def version(self) -> str | None:
        return self.agent.version

    def perform(self, stage: Stage) -> Performance:
        if isinstance(stage.script, dict):
            names = ", ".join(stage.script)
            raise NotJudged(
                ErrorKind.SCRIPT, f"it has scripts for {names}, and none for this trial"
            )
        with Asker(stage) as asker:
            for index, prompt in enumerate([stage.case.prompt, *stage.case.options.follow_ups]):
                if asker.ask(self.agent, prompt, resume=index > 0).ending.kind != "finished":
                    break
        return Performance(asker.transcripts, asker.requests)
