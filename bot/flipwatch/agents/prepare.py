"""From an agent's entry in flipwatch.yaml to something that can be asked."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path

from flipwatch.agents.adapter import RESUME_WHILE_TALKING
from flipwatch.agents.agent import Agent, fill_in
from flipwatch.agents.chat import ChatAgent
from flipwatch.agents.cli_agent import CliAgent
from flipwatch.agents.clis import CLIS, adapter_of
from flipwatch.agents.command import AcpAgent, CommandAgent, acp_adapter
from flipwatch.agents.credentials import guard_secrets
from flipwatch.agents.install import Releases, printed_by
from flipwatch.agents.prices import Prices
from flipwatch.model.agent import AgentSpec
from flipwatch.model.case import Options
from flipwatch.model.errors import NotJudged, UsageError, suggestion
from flipwatch.model.script import Step
from flipwatch.model.transcript import Price
from flipwatch.sandbox.secrets import Secrets, mask_message

_ONLY_FOR_CLIS = (
    *("max_turns", "allow_tools", "deny_tools", "untrusted", "images", "subfolder"),
    "first_release",
)
_ONLY_IF_OFFERED = (
    *("permission_mode", "on_ask", "plugins", "mcp_servers", "record_hooks", "dry_shell"),
    *("command", "compact", "resume: latest", "resume: fork"),
)
_NOT_FOR_CHAT = ("images", "args", "directory: missing", "first_release")


def prepare(
    name: str,
    spec: AgentSpec,
    *,
    root: Path,
    releases: Releases,
    prices: Mapping[str, Price] | None = None,
    secrets: Secrets,
) -> Agent:
    """Make an agent ready, installing its release if need be. Close it to let the release go."""
    if spec.team:
        raise UsageError(f"`{name}` is a team, and only a single agent can be used here")
    if spec.cli and spec.cli not in CLIS:
        raise UsageError(f"unknown CLI `{spec.cli}`{suggestion(spec.cli, CLIS)}")
    root = root.resolve()
    form: type[Agent] = CliAgent if spec.cli else ChatAgent if spec.chat else CommandAgent
    if spec.mode == "acp":
        form = CliAgent if spec.cli else AcpAgent
        import_module("flipwatch.agents.acp_client")  # or its time would count as a trial's
    agent = form(name, spec, root, Prices(prices), secrets)
    guard_secrets(spec, root, secrets)
    try:
        if spec.version_command:
            values = {"root": str(root), "model": spec.model or ""}
            argv = [fill_in(argument, values) for argument in spec.version_command]
            agent.version = secrets.mask(printed_by(argv, root)) or None
        if isinstance(agent, CliAgent):
            agent.locate(releases)
    except NotJudged as fault:
        # It quotes a command line, or npm with its registry's URL.
        fault.cause, fault.error.message = map(mask_message, (fault.cause, fault.error.message))
        raise
    return agent


def unsupported(
    spec: AgentSpec,
    options: Options,
    rules: str | None = None,
    script: list[Step] | None = None,
    needs: Iterable[str] = (),
) -> str | None:
    """Why an agent cannot run a case with these options and graders' needs. It installs nothing."""
    used = [*options.model_dump(exclude_defaults=True), f"directory: {options.directory}"]
    used += [f"resume: {options.resume}"]
    used += ["rules"] if rules else []
    used += [step.action for step in script or ()]
    used += [f"on_ask: {options.on_ask}", *needs]
    talks = options.tests_permissions or any(step.message for step in script or ())
    used += [RESUME_WHILE_TALKING] if talks and options.resume != "id" else []
    if "screen" in used and not (spec.team or (spec.cli and "screen" in adapter_of(spec).offers)):
        return "only an agent with `mode: terminal` has a screen to grade"
    if spec.cli or spec.mode == "acp":
        adapter = adapter_of(spec) if spec.cli else acp_adapter(spec)
        tools = [*(options.allow_tools or []), *options.deny_tools]
        used += [f"tool: {name}" for name in tools]
        lacking = (key for key in _ONLY_IF_OFFERED if key not in adapter.offers)
        who = adapter.title + ("" if spec.mode == "headless" else f" in the mode `{spec.mode}`")
        refused = {**dict.fromkeys(lacking, "flipwatch has no way to ask it"), **adapter.refuses}
        refused |= adapter.refuses_headless if spec.mode == "headless" else {}
    elif spec.chat:
        who, refused = (
            "a `chat` agent",
            dict.fromkeys(_NOT_FOR_CHAT + _ONLY_IF_OFFERED, "it only sends text"),
        )
    elif spec.command:
        who, refused = (
            "a `command` agent",
            dict.fromkeys(_ONLY_FOR_CLIS + _ONLY_IF_OFFERED, "that needs a `cli`"),
        )
    else:
        return None
    return next(
        (f"{who} cannot do `{key}`: {refused[key]}" for key in used if key in refused), None
    )


def is_litter(path: str) -> bool:
    """Whether a CLI leaves this in /tmp by itself. Any agent may be a wrapper around one."""
    return any((path + "/").startswith(adapter.litter) for adapter in CLIS.at_hand().values())
