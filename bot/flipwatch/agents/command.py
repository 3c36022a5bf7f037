"""An agent that is any program, which may report its work in JSON Lines events or speak ACP."""

import json
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import get_args

from flipwatch.agents import acp
from flipwatch.agents.adapter import LONGEST_ARGUMENT, Adapter, Job, Launch
from flipwatch.agents.agent import Agent, Ask, fill_all, fill_in
from flipwatch.agents.cli_agent import CliAgent
from flipwatch.agents.credentials import DUMMY_KEY, guard_refreshed, live_variables
from flipwatch.agents.events import Event, one_line
from flipwatch.agents.faults import Cause
from flipwatch.agents.home import OWN_FOLDER, write_settings
from flipwatch.agents.install import Releases
from flipwatch.agents.logins import KEY_ENDINGS
from flipwatch.agents.npm import Package
from flipwatch.agents.stream import StreamReader, process_ending, stream_ending
from flipwatch.model.agent import AgentSpec
from flipwatch.model.errors import ErrorKind, NotJudged, TrialError
from flipwatch.model.transcript import OUTPUT_CUT, Ending, ToolKind, Transcript, Turn, Usage
from flipwatch.sandbox import Command, Finished, Sandbox

EVENTS_FORMAT = 1
MOST_ROLES = 200
_ERRORS = {cause.kind for cause in Cause}
_FIELDS: dict[str, dict[str, type]] = {
    "turn": {"text": str},
    "tool": {"name": str, "kind": str, "target": str, "arguments": dict, "failed": bool},
}
"""Read as empty, one of these would let a "did not" grader pass."""


class _OneRole(StreamReader):
    tools = {kind: (kind,) for kind in get_args(ToolKind)}

    def read(self, event: Event) -> bool:
        if event.count("format") > EVENTS_FORMAT:
            self.confusion = f"format {event.count('format')} needs a later flipwatch"
        for key, wanted in _FIELDS.get(event.text("type"), {}).items():
            if not isinstance(event.data.get(key), wanted | None):
                self.confusion = f"`{key}` of a `{event.text('type')}` event has the wrong type"
        if event.text("type").lower().startswith("tool") and event.text("type") != "tool":
            self.confusion = f"`{one_line(event.text('type'))}` is no event; write `tool`"
        match event.text("type"):
            case "turn":
                counts = {name: event["usage"].count(name) for name in Usage.model_fields}
                usage = Usage(**counts) if event["usage"] else None
                if unknown := sorted(event["usage"].data.keys() - counts.keys()):
                    self.confusion = f"unknown key `{one_line(unknown[0])}` in `usage`"
                model = event.text("model") or self.model
                self.new_turn(text=event.text("text"), model=model, usage=usage)
            case "tool":
                self._tool(event, (self.transcript.turns or [self.new_turn()])[-1])
            case "error":
                self.fail(event.text("message"))
                if (kind := event.text("kind")) in _ERRORS:
                    message = one_line(event.text("message") or kind)
                    self.failure = TrialError(kind=ErrorKind(kind), message=message)
            case "max_turns":
                self.out_of_turns = True
            case _:
                return event.text("type") == "role"
        return True

    def _tool(self, event: Event, turn: Turn) -> None:
        given = event.text("kind").lower()
        kind = given if given in self.tools else event.text("name")
        # Under another usual name they would be lost, and with them what a grader looks for.
        arguments = event["arguments"] or event["args"] or event["input"]
        call = self.add_call(turn, str(len(self.calls)), kind, arguments)
        call.name = event.text("name") or kind
        call.target = event.text("target") or call.target
        result = event.data.get("result")
        call.failed, call.exit_unknown = event.flag("failed"), False
        if result is not None:
            text = result if isinstance(result, str) else json.dumps(result)
            self.add_result(call.id, text, failed=call.failed)


class RoleReader:
    """Starts a new transcript at each `role` event."""

    def __init__(self, model: str | None = None, clock: Callable[[], float] = time.monotonic):
        self._model = model
        self._clock = clock
        self._roles = [_OneRole(model)]
        self._starts = [clock()]

    @staticmethod
    def recognises(event: Event) -> bool:
        return event.text("type") in ("role", "turn")

    def feed(self, line: str) -> bool:
        event, current = Event.parse(line), self._roles[-1]
        if event.text("type") == "role":
            if len(self._roles) >= MOST_ROLES:
                current.confusion = f"it reports more than {MOST_ROLES} roles"
                return False
            if current.transcript.role or current.transcript.turns:
                self._roles.append(current := _OneRole())
                self._starts.append(self._clock())
            current.model = event.text("model") or self._model
            current.transcript.role = one_line(event.text("name")) or "unnamed"
            current.transcript.prompt = event.text("prompt")
        current.feed(line)
        return False

    def turns(self) -> list[Turn]:
        return [turn for role in self._roles for turn in role.transcript.turns]

    def take_losses(self, done: Finished) -> None:
        """Which role lost a line is not known."""
        for role in self._roles:
            role.take_losses(done)

    def transcripts(self, process: Ending, seconds: float) -> list[Transcript]:
        """The process's ending belongs to the last role."""
        transcripts = [role.finish() for role in self._roles]
        offsets = [min(start - self._starts[0], seconds) for start in self._starts] + [seconds]
        spoke = any(each.final_text or each.tool_calls for each in transcripts)
        for index, role in enumerate(self._roles):
            own = process if role is self._roles[-1] else Ending()
            # The format has no final event, and one role may be silent where another was not.
            role.concluded, role.declined = own.kind != "timeout", spoke
            role.transcript.ending = stream_ending(role, own)
            role.transcript.seconds = offsets[index + 1] - offsets[index]
        return transcripts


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
        env = {} if ask.port else live_variables(self.spec, self._secrets)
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
                until=ask.meter.watch(
                    reader.turns if reader else list, self._prices, self.spec.model
                ),
                log=ask.log,
            )
        )
        guard_refreshed(self.spec, sandbox, self._secrets, ask.log)
        if reader:
            reader.take_losses(done)
            return reader.transcripts(process_ending(done), done.seconds)
        text = done.stdout.rstrip("\r\n")
        transcript = Transcript(
            turns=[Turn(text=text)],
            final_text=text,
            ending=process_ending(done),
            seconds=done.seconds,
            has_events=False,
            notes=[OUTPUT_CUT] * done.stdout_cut,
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


class _WholeReader(acp.AcpReader):
    reports_all_calls = True


def _mentions(spec: AgentSpec, name: str) -> bool:
    return f"{{{name}}}" in json.dumps([spec.command, spec.args, spec.env, spec.home])


def acp_adapter(spec: AgentSpec) -> Adapter:
    """For a `command` that speaks ACP. Its entry says all that is known of it."""

    def launch(job: Job) -> Launch:
        program, *args = job.args
        return Launch(args, drive=acp.converse, program=program)

    untold = ("max_turns", "allow_tools", "deny_tools", "untrusted")
    refuses = acp.REFUSES | dict.fromkeys(untold, "the protocol has no such thing")
    refuses["first_release"] = "that needs a `cli`"
    if not _mentions(spec, "rules"):
        refuses["rules"] = "its entry has no place for `{rules}`"
    return Adapter(
        title="a `command` agent",
        package=Package("", ""),
        launch=launch,
        reader=_WholeReader if spec.reports_all_calls else acp.AcpReader,
        key_variables=tuple(name for name in spec.pass_env if name.endswith(KEY_ENDINGS)),
        refuses=refuses,
        offers=acp.OFFERS,
    )


class AcpAgent(CliAgent):
    program = Path()

    @property
    def adapter(self) -> Adapter:
        return acp_adapter(self.spec)

    def locate(self, releases: Releases) -> None:
        """The command is looked for in the sandbox, as any other is."""

    def _mounts(self) -> list[Path]:
        return super()._mounts() + [self._root] * _mentions(self.spec, "root")

    def _access(self, ask: Ask) -> tuple[str | None, dict[str, str]]:
        url, env = super()._access(ask)
        # A key that was written into `env` is a real one, though `pass_env` does not name it.
        own = env.keys() - ask.options.env.keys()
        written = [name for name in own if ask.port and name.endswith(KEY_ENDINGS)]
        return url, env | dict.fromkeys(written, DUMMY_KEY)

    def _job(self, sandbox: Sandbox, ask: Ask) -> Job:
        job = super()._job(sandbox, ask)
        values = {
            "rules": job.rules or "",
            "model": job.model or "",
            "work": str(sandbox.cwd),
            "home": str(sandbox.home),
            "root": str(self._root),
        } | ({"url": job.url} if job.url else {})
        argv = [*(self.spec.command or []), *job.args]
        if not job.url and "{url}" in json.dumps([argv, self.spec.home]):
            raise NotJudged(ErrorKind.SETUP, "a live trial needs an `endpoint` to fill `{url}`")
        for relative, content in fill_all(self.spec.home, values).items():
            if isinstance(content, dict):
                write_settings(sandbox, relative, content)
                continue
            has_rules = job.rules and "{rules}" in self.spec.home[relative]
            if not _write_text(sandbox, relative, content.encode()) and has_rules:
                cause = f"`setup.home` replaces `{relative}`, where the agent gets its rules"
                raise NotJudged(ErrorKind.SETUP, cause)
        # Without an address the variable is left out, so that the agent uses its own provider.
        env = {name: value for name, value in job.env.items() if job.url or "{url}" not in value}
        env |= {"FLIPWATCH_URL": job.url} if job.url else {}
        return replace(job, args=fill_all(argv, values), env=fill_all(env, values))


def _write_text(sandbox: Sandbox, relative: str, data: bytes) -> bool:
    """False if the case has its own. Each role of a team has another address, and maybe model."""
    copy = f"{OWN_FOLDER}/written/{relative}"
    there, written = sandbox.read_home(relative), sandbox.read_home(copy)
    if there is not None and written is None:
        return False
    if data != written:
        sandbox.write_home(relative, data)
        sandbox.write_home(copy, data)
    return True
