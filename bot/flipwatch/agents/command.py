"""An agent that is any program."""

from flipwatch.agents.adapter import LONGEST_ARGUMENT
from flipwatch.agents.agent import Agent, Ask, fill_in
from flipwatch.agents.credentials import guard_refreshed, log_in
from flipwatch.agents.ending import process_ending
from flipwatch.agents.home import OWN_FOLDER
from flipwatch.agents.roles import RoleReader
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.transcript import Transcript, Turn
from flipwatch.sandbox import Command, Sandbox


class CommandAgent(Agent):
    def _run(self, sandbox: Sandbox, ask: Ask) -> list[Transcript]:
        values = {
            "prompt": ask.prompt,
            "rules": ask.rules or "",
            "model": self.spec.model or "",
            "work": str(sandbox.cwd),
            "root": str(self._root),
        }
        template = [*(self.spec.command or []), *self.spec.args, *ask.options.args]
        own = self.spec.env | ask.options.env
        argv = [fill_in(argument, values) for argument in template]
        if any(len(argument.encode()) > LONGEST_ARGUMENT for argument in argv):
            message = "the prompt is too long for an argument; read $FLIPWATCH_PROMPT_FILE"
            raise NotJudged(ErrorKind.SETUP, message)
        env = {} if ask.port else log_in(self.spec, sandbox, self._root, self._secrets)
        env |= self._offered(sandbox, ask, values)
        reader = RoleReader(self.spec.model) if self.spec.events else None
        done = sandbox.run(
            Command(
                argv,
                env=env | {name: fill_in(value, values) for name, value in own.items()},
                cwd=sandbox.work if ask.options.directory == "missing" else sandbox.cwd,
                timeout=ask.timeout,
                network=ask.port is None,
                port=ask.port,
                mounts=self._mounts(),
                mount_root=any("{root}" in text for text in (*template, *own.values())),
                on_line=reader.feed if reader else None,
                log=ask.log,
            )
        )
        guard_refreshed(self.spec, sandbox, self._secrets)
        if reader:
            return reader.transcripts(process_ending(done), done.seconds)
        text = done.stdout.rstrip("\r\n")
        transcript = Transcript(
            turns=[Turn(text=text)],
            final_text=text,
            ending=process_ending(done),
            seconds=done.seconds,
            has_events=False,
            notes=["the output was too long, and its middle was left out"] * done.truncated,
        )
        return [transcript]

    def _offered(self, sandbox: Sandbox, ask: Ask, values: dict[str, str]) -> dict[str, str]:
        env = {"FLIPWATCH_FOLLOW_UP": "1"} if ask.resume else {}
        env |= {"FLIPWATCH_ENDPOINT": self.spec.endpoint} if self.spec.endpoint else {}
        for name in ("prompt", "rules", "model", "work"):
            variable, data = f"FLIPWATCH_{name.upper()}", values[name].encode()
            if len(data) <= LONGEST_ARGUMENT:
                env[variable] = values[name]
            else:
                sandbox.write_home(f"{OWN_FOLDER}/{name}", data)
                env[f"{variable}_FILE"] = str(sandbox.home / OWN_FOLDER / name)
        return env
