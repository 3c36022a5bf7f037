"""An agent that is one of the CLIs in the table."""

import re
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from flipwatch.agents.adapter import Adapter, Image, Job
from flipwatch.agents.agent import Agent, Ask, fill_in
from flipwatch.agents.clis import CLIS, adapter_of
from flipwatch.agents.credentials import DUMMY_KEY, guard_refreshed, live_variables
from flipwatch.agents.home import Sessions, own_settings, write_settings
from flipwatch.agents.install import Releases, find_program, version_key, version_of
from flipwatch.agents.logins import choose_login, stand_in_key
from flipwatch.agents.npm import Package
from flipwatch.agents.packed import unpacked
from flipwatch.agents.shell_tools import record_hook_runs, write_server, write_wrapper
from flipwatch.agents.stream import (
    StreamReader,
    process_ending,
    scripted_fault,
    scripted_waits,
    stream_ending,
    throttling,
)
from flipwatch.model.agent import AgentSpec
from flipwatch.model.case import Options
from flipwatch.model.errors import ErrorKind, NotJudged, TrialError
from flipwatch.model.transcript import Ending, Transcript
from flipwatch.model.trial import ModelRequest
from flipwatch.sandbox import Command, Sandbox
from flipwatch.sandbox.machine import PROXIES

_LARGEST_IMAGE = 20_000_000
_CANNOT_START = (126, 127)


def package_of(spec: AgentSpec) -> Package:
    """The npm package of an agent that has a `cli`."""
    package = CLIS[str(spec.cli)].package
    return replace(package, name=spec.package or package.name)


class CliAgent(Agent):
    program: Path
    bridge: Path | None = None

    @property
    def adapter(self) -> Adapter:
        return adapter_of(self.spec)

    @property
    def converses(self) -> bool:
        return "conversation" in self.adapter.offers

    def locate(self, releases: Releases) -> None:
        """Lease the release, or else find the program on this machine."""
        package = package_of(self.spec)
        if wanted := self.spec.release:
            release = self._held.enter_context(releases.install(package, wanted))
            self.program, self.version = release.program, release.version
        else:
            self.program = find_program(package.command, self.spec.path, self._root)
            self.version = self.version or version_of(self.program)
        if bridge := self.adapter.bridge:
            lease = releases.install(bridge.package, bridge.version)
            self.bridge = self._held.enter_context(lease).program

    def _run(self, sandbox: Sandbox, ask: Ask) -> list[Transcript]:
        job = self._job(sandbox, ask)
        job = self.adapter.for_probe(job) if job.scripted else job
        launch = self.adapter.launch(job)
        for secret in () if ask.port else launch.secrets:
            self._secrets.add(secret)
        keep = bool(ask.options.first_release)
        for relative, defaults in launch.settings.items():
            forced = launch.forced.get(relative)
            write_settings(sandbox, relative, defaults, keep=keep, forced=forced)
        for relative, text in launch.files.items():
            sandbox.write_home(relative, text.encode())
        new_reader = partial(self.adapter.reader, self.spec.model, ask.resume)
        reader = new_reader()
        sessions = Sessions(sandbox, reader.session_files, self._secrets)
        earlier = len(ask.requests()) if ask.requests else 0

        def requests() -> list[ModelRequest]:
            return ask.requests()[earlier:] if ask.requests else []

        drive = launch.drive
        over_budget = ask.meter.watch(
            lambda: reader.transcript.turns, self._prices, self.spec.model
        )
        command = Command(
            [launch.program or str(self.program), *launch.args],
            programs=[str(self.program), str(self.bridge)] if self.bridge else (),
            env=launch.env | job.env | _scripted_route(job, launch.env),
            cwd=sandbox.work if job.missing_directory else job.cwd,
            interactive=drive is not None,
            stdin=None if drive or launch.stdin is None else launch.stdin.encode(),
            timeout=ask.timeout,
            network=ask.port is None,
            port=ask.port,
            mounts=self._mounts(),
            on_line=reader.feed,
            on_stderr=reader.hear,
            until=lambda: reader.is_looping or bool(over_budget and over_budget()),
            log=ask.log,
        )
        terminal = None
        if launch.ui:
            from flipwatch.agents.terminal import Terminal

            scripted = requests if ask.port else None
            terminal = Terminal(launch.ui, job, sessions, new_reader, self._secrets, scripted)
            command = terminal.hosting(command)
        with sandbox.start(command) as running:
            if terminal:
                terminal.drive(running)
            elif drive:
                drive(job, running, reader)
            done = running.wait()
        if ask.port is None:
            guard_refreshed(self.spec, sandbox, self._secrets, ask.log)
        reader.exited(done.exit_code)
        reader.take_losses(done)
        reader.recover(sessions)
        process = terminal.conclude(reader, done) if terminal else process_ending(done)
        if job.shell_wrapper:
            record_hook_runs(sandbox, reader.transcript, self.adapter.hook_input)
        transcript = reader.finish()
        if terminal:
            terminal.tell_asks(transcript)
        # Text that came in pieces can hold a secret that no single line did.
        transcript.final_text = self._secrets.mask(transcript.final_text)
        for turn in transcript.turns:
            turn.text = self._secrets.mask(turn.text)
        if reader.refused and not (ask.port or reader.failure):
            reader.failure = TrialError(
                kind=ErrorKind.REQUEST, message="the agent refused to go on"
            )
        seen = scripted_fault(requests()) if ask.port else None
        if done.timed_out and ask.port:
            seen = seen or throttling(scripted_waits(requests()), ask.timeout)
        elif done.timed_out:
            seen = throttling(reader.waits, ask.timeout) or _silence(reader, ask.timeout)
        transcript.ending = stream_ending(reader, process, seen or _not_started(reader, process))
        transcript.seconds = done.seconds
        return [transcript]

    def _job(self, sandbox: Sandbox, ask: Ask) -> Job:
        if ask.resume and not ask.resume.session_id:
            raise NotJudged(ErrorKind.UNREADABLE, "the last prompt left no session to resume")
        url, env = self._access(ask)
        places = {"work": str(sandbox.cwd), "home": str(sandbox.home)}
        env |= {name: fill_in(env[name], places) for name in ask.options.env if name in env}
        options, pattern = ask.options, self.adapter.agent_commands
        wrapped = options.record_hooks or options.dry_shell
        return Job(
            prompt=ask.prompt,
            cwd=starting_folder(sandbox, options),
            work=sandbox.work,
            home=sandbox.home,
            version=version_key(self.version or ""),
            rules=ask.rules or None,
            options=ask.options,
            model=self.spec.model,
            url=url,
            session=ask.resume.session_id if ask.resume else None,
            images=[] if ask.resume else [_image(sandbox, path) for path in ask.options.images],
            args=[fill_in(argument, places) for argument in self.spec.args + ask.options.args],
            env=env,
            read_settings=partial(own_settings, sandbox),
            messages=ask.messages,
            before_message=ask.before_message,
            before_refusal=ask.before_refusal,
            servers={
                name: write_server(sandbox, name, stub)
                for name, stub in options.mcp_servers.items()
            },
            shell_wrapper=write_wrapper(sandbox, pattern, dry=options.dry_shell)
            if wrapped
            else None,
            read_work=sandbox.read,
            unpacked=unpacked(self.program),
            program=self.program,
            bridge=self.bridge,
            scripted=ask.port is not None,
        )

    def _access(self, ask: Ask) -> tuple[str | None, dict[str, str]]:
        """Where the model is, and the agent's and the case's variables, the keys among them."""
        spec, usual = self._spec_for(ask), self.adapter.key_variables
        if ask.port:
            env = {name: value for name, value in spec.env.items() if not self._routes(name)}
            # The case's key is part of its experiment. One in the agent's `env` is a real one.
            own = {name: ask.options.env[name] for name in usual if name in ask.options.env}
            env |= dict.fromkeys(usual[:1], DUMMY_KEY) | own
            return f"http://127.0.0.1:{ask.port.number}", env
        env = live_variables(spec, self._secrets)
        if not spec.endpoint:
            return None, env
        url, login = spec.endpoint.rstrip("/"), choose_login(spec).login
        if login and login.form == "switch":
            env |= {login.url: url} if login.url else {}
        elif not (login and login.form == "file") and not any(map(env.get, usual)):
            key = stand_in_key(spec, env)
            if key or not spec.pass_files:
                env |= dict.fromkeys(usual[:1], env[key] if key else DUMMY_KEY)
        return url, env

    def _routes(self, variable: str) -> bool:
        """Whether it chooses a login, or where requests go."""
        adapter = self.adapter
        of_logins = (name for each in adapter.all_logins for name in (each.name, each.url))
        listed = variable in (*of_logins, *adapter.secret_variables, *PROXIES)
        return listed or re.fullmatch(adapter.route_variables, variable) is not None


def _scripted_route(job: Job, env: dict[str, str]) -> dict[str, str]:
    """The launch's variables that lead to the scripted model, which nothing outranks."""
    return {name: value for name, value in env.items() if job.scripted and str(job.url) in value}


def starting_folder(sandbox: Sandbox, options: Options) -> Path:
    folder = sandbox.cwd / (options.subfolder or "")
    if options.subfolder and not folder.is_dir():
        cause = f"the subfolder `{options.subfolder}` is not in work/; add it to `setup`"
        raise NotJudged(ErrorKind.SETUP, cause)
    return folder


def _image(sandbox: Sandbox, relative: str) -> Image:
    data = sandbox.read(relative, _LARGEST_IMAGE)
    if not data:
        raise NotJudged(
            ErrorKind.SETUP, f"the image `{relative}` is not in work/; add it to `setup`"
        )
    return Image(sandbox.cwd / relative, data)


def _silence(reader: StreamReader, timeout: float) -> TrialError | None:
    """Several CLIs say nothing while they wait for a provider that never answers.

    An agent that ran out of time in the middle of its work has a tool running, or spoke lately.
    """
    quiet = time.monotonic() - reader.last_heard if reader.transcript.turns else timeout
    if reader.waiting_on or reader.is_busy() or quiet < timeout / 2:
        return None
    return TrialError(kind=ErrorKind.PROVIDER_DOWN, message=f"no model replied for {quiet:.0f} s")


def _not_started(reader: StreamReader, process: Ending) -> TrialError | None:
    if process.exit_code not in _CANNOT_START or reader.transcript.turns:
        return None
    return TrialError(kind=ErrorKind.NOT_INSTALLED, message=f"cannot start: {process.detail}")
