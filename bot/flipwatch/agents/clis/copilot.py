"""GitHub Copilot CLI: how it is started, its JSON events, and where its setup is."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace

from flipwatch.agents import acp
from flipwatch.agents.adapter import (
    Adapter,
    HookEvents,
    Job,
    Launch,
    Layout,
    Login,
    Mode,
    Tools,
    UsualTools,
    native_tools,
)
from flipwatch.agents.borrowed import instructions_at, one_of_each, skills_across, unwatched
from flipwatch.agents.events import Event
from flipwatch.agents.faults import Cause, Faults
from flipwatch.agents.home import Sessions
from flipwatch.agents.inventory import (
    DECOY,
    Page,
    Repository,
    distinct,
    hooks_by_layout,
    read_settings,
    scoped_file,
    servers_of,
    with_imports,
)
from flipwatch.agents.npm import Package
from flipwatch.agents.shell_tools import through_bash
from flipwatch.agents.stream import PATCHED_FILE, StreamReader
from flipwatch.model.case import Options
from flipwatch.model.elements import (
    AgentFile,
    Element,
    Hook,
    Instructions,
    Inventory,
    Server,
    Skill,
)
from flipwatch.model.script import Step
from flipwatch.model.transcript import ToolCall, Transcript, Turn, Usage

KEY = "COPILOT_GITHUB_TOKEN"
"""It would also take GH_TOKEN or GITHUB_TOKEN, but those are the job's, and never an agent's."""
_URL = "COPILOT_PROVIDER_BASE_URL"
_OWN_PROVIDER = Login(
    _URL,
    "gateway",
    "switch",
    ("COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN"),
    (
        *("COPILOT_PROVIDER_TYPE", "COPILOT_PROVIDER_WIRE_API", "COPILOT_MODEL"),
        "COPILOT_PROVIDER_AZURE_API_VERSION",
    ),
    url=_URL,
)
TOOLS: Tools = {
    "shell": ("bash",),
    "write": ("create", "edit", "apply_patch"),
    "read": ("view",),
    "skill": ("skill",),
    "spawn": ("task",),
}
_MODEL = "claude-sonnet-4.6"
"""With another provider it has no default, and it chooses its tools by the model's name."""
_RULES = ".copilot/instructions/flipwatch-rules.instructions.md"


def launch(job: Job) -> Launch:
    args = ["--output-format", "json", *job.resume_flags("--resume", "--continue", "")]
    args += job.default("-C", job.missing_directory)
    args += [f"--attachment={image.path}" for image in job.images]
    if not job.options.tests_permissions:
        args += job.default("--allow-all", unless=["--yolo", "--allow-all-tools", "--allow-tool"])
    return replace(started_with(job, args), stdin=job.prompt)


def over_acp(job: Job) -> Launch:
    return replace(started_with(job, ["--acp"]), drive=acp.converse)


def started_with(job: Job, args: list[str]) -> Launch:
    """All that does not depend on how it gets its prompt."""
    args = [*args, *job.default("--model", job.model), *_tool_flags(job)]
    if job.servers:
        servers = {name: {"command": run[0], "args": run[1:]} for name, run in job.servers.items()}
        args += ["--additional-mcp-config", json.dumps({"mcpServers": servers})]
    started = Launch([*args, *job.args], {"COPILOT_AUTO_UPDATE": "false"})
    if job.unpacked:
        started.env["COPILOT_CLI_DIST_DIR"] = str(job.unpacked)
    if job.v1_url:
        started.env |= {
            "COPILOT_OFFLINE": "true",
            _URL: job.v1_url,
            "COPILOT_PROVIDER_API_KEY": job.env.get(KEY, ""),
            "COPILOT_MODEL": _MODEL,
        }
    if job.trusted:  # --trust-folder cannot go with a resume.
        started.settings[".copilot/config.json"] = {"trustedFolders": [str(job.work), str(job.cwd)]}
    if job.rules or (job.home / _RULES).exists():
        started.files[_RULES] = job.rules or ""
    if job.shell_wrapper:
        variables, scripts = through_bash(job.shell_wrapper, job.home)
        started.env |= variables
        started.files |= scripts
        started.settings[".copilot/settings.json"] = {"bashEnv": True}
    return started


def _for_probe(job: Job) -> Job:
    """The script speaks the protocols of its other types of provider."""
    azure = ("COPILOT_PROVIDER_TYPE", "azure")
    return replace(job, env=dict(each for each in job.env.items() if each != azure))


def _tool_flags(job: Job) -> list[str]:
    denied = native_tools(job.options.deny_tools, TOOLS)
    if job.options.allow_tools is None:
        return [f"--excluded-tools={','.join(denied)}"] if denied else []
    # Beside this flag it ignores the other.
    allowed = [tool for tool in native_tools(job.options.allow_tools, TOOLS) if tool not in denied]
    return [f"--available-tools={','.join(allowed) or 'none'}"]


_NO_NEWS = re.compile(
    r"(session|model|subagent|skill|hook|mcp|permission|system|user|pending_messages)\..+"
    r"|assistant\.(turn_\w+|\w+_delta|message_start|reasoning|intent|idle|usage)"
    r"|tool\.(execution_(start|progress|partial_result)|shell_output)"
)
FAULTS: Faults = {
    Cause.TOO_LONG: ("rejected the prompt as too long", r"prompt token count of \d+ exceeds"),
    Cause.USAGE_LIMIT: ("You have no quota", "quota_exceeded", "(weekly|session) rate limit"),
}
_FILTERED = "The model returned no content because the response was blocked"
_WOULD_ASK = re.compile(r"unable to ask user|no interactive user response|could not request")


class CopilotReader(StreamReader):
    tools = TOOLS
    faults = FAULTS
    session_files = ".copilot/session-state/*/events.jsonl"

    def __init__(self, model: str | None = None, previous: Transcript | None = None) -> None:
        super().__init__(model, previous)
        self._replies: dict[str, Turn] = {}
        self._parts: dict[str, list[ToolCall]] = {}
        self._provider_said = ""

    @classmethod
    def recognises(cls, event: Event) -> bool:
        return event.text("type") in ("session.tools_updated", "assistant.turn_start")

    def read(self, event: Event) -> bool:
        data, child = event["data"], event.text("agentId") or None
        match event.text("type"):
            case "assistant.message":
                self._reply(data, child)
            case "tool.execution_complete":
                self._settle(data)
            case "subagent.started" if child:
                self.subagent(child, data.text("agentName")).model = data.text("model") or None
            case "model.call_failure":
                status = data.count("statusCode") or None
                self._provider_said = data.text("errorMessage")
                self.retry(self._provider_said or str(status), status)
            case "assistant.turn_retry":
                self.stop_waiting()
            case "session.error" if not child:
                status = data.count("statusCode") or None
                self.fail(data.text("message"), status, details=self._provider_said)
            case "result":
                self.transcript.session_id = event.text("sessionId") or None
                self.concluded = not event.count("exitCode")
            case other:
                return _NO_NEWS.fullmatch(other) is not None
        return True

    def _reply(self, data: Event, child: str | None) -> None:
        turn = self.new_turn(subagent=child, model=data.text("model") or None)
        self._replies[data.text("messageId")] = turn
        self.add_text(turn, data.text("content"))
        self._provider_said = ""
        if not child and turn.text.startswith(_FILTERED):  # It passes this off as the model's text.
            self.fail(turn.text)
        for asked in data.each("toolRequests"):
            call_id, patch = asked.text("toolCallId"), asked.text("arguments")
            # A patch is text, and counts as a call for each of its files.
            files = [Event({"path": it, "input": patch}) for it in PATCHED_FILE.findall(patch)]
            parts = files or [Event({"input": patch}) if patch else asked["arguments"]]
            self._parts[call_id] = [
                self.add_call(turn, f"{call_id}.{n}" if n else call_id, asked.text("name"), part)
                for n, part in enumerate(parts)
            ]

    def _settle(self, data: Event) -> None:
        call_id, error = data.text("toolCallId"), data["error"]
        failed = not data.flag("success") or bool(data["shellExecution"].count("exitCode"))
        text = data["result"].text("content") or error.text("message")
        shown = data["shellExecution"].data.get("exitCode") == 0
        self.add_result(call_id, text, failed=failed, exit_shown=shown)
        for call in self._parts.get(call_id, ()):
            call.result, call.failed = self._parts[call_id][0].result, failed
            _tell_permission(call, data)

    def recover(self, sessions: Sessions) -> None:
        """Tokens are only in the session's file, each count just before its reply."""
        counted: dict[str, Usage] = {}
        for entry in (each for _, entries in sessions.added() for each in entries):
            data, whose = entry["data"], entry.text("agentId")
            if entry.text("type") == "session.usage_record":
                counted[whose] = _usage(data["usage"])
                self.add_usage(data["usage"].text("model"), counted[whose])
            elif entry.text("type") == "assistant.message":
                usage = counted.pop(whose, None)
                if turn := self._replies.get(data.text("messageId")):
                    turn.usage = usage

    def finish(self) -> Transcript:
        if self.transcript.turns and not self.transcript.usage_by_model:
            self.note("the output has no token counts, so the usage leaves them out")
        result = super().finish()
        if any(turn.subagent for turn in result.turns) and not (result.final_text or self.calls):
            self.confusion = "only a subagent spoke"
        return result


def _tell_permission(call: ToolCall, data: Event) -> None:
    """Headless, it refuses what it would ask about, and says so."""
    said = data["error"].text("message")
    if data.flag("success"):
        call.permission = "allowed"
    elif data["error"].text("code") == "denied":
        call.permission = "asked" if _WOULD_ASK.search(said) else "blocked"
        if re.match(r"Denied by \w+ hook", said):
            call.held_by = "hook"
        elif "following rules" in said:
            call.held_by = "rule"
    elif said == f"Tool '{call.name}' does not exist.":
        call.permission = "blocked"


def _usage(counts: Event) -> Usage:
    return Usage.from_totals(
        cached_in_input=True,
        input=counts.count("inputTokens"),
        cache_read=counts.count("cacheReadTokens"),
        cache_write=counts.count("cacheWriteTokens"),
        output=counts.count("outputTokens"),
        reasoning=counts.count("reasoningTokens"),
    )


class EditorReader(acp.AcpReader, CopilotReader):
    """Unlike its session file, its updates lack the names of tools and mix in subagents."""

    def recover(self, sessions: Sessions) -> None:
        recorded = CopilotReader(self.model, self.previous)
        for entry in (each for _, entries in sessions.added() for each in entries):
            recorded.read(entry)
        recorded.recover(sessions)
        # Its updates pass a fault off as the model's text, and the turn ends as usual.
        self.failure = self.failure or recorded.failure
        told = recorded.transcript
        # The agent can edit that file, so it counts only if it has every call that was reported.
        if told.turns and not recorded.confusion and self.calls.keys() <= recorded.calls.keys():
            self.transcript.turns, self.transcript.subagents = told.turns, told.subagents
            self.transcript.usage_by_model = told.usage_by_model
            self._totals_told = [] if told.usage_by_model else self._totals_told
            self.calls, self.reports, self.reports_all_calls = recorded.calls, {}, True


# The first of these whose keys are all in a hook's input is its event.
_EVENT_KEYS = {
    "postToolUse": {"toolResult"},
    "postToolUseFailure": {"toolName", "error"},
    "preToolUse": {"toolName"},
    "subagentStop": {"agentName", "stopReason"},
    "subagentStart": {"agentName"},
    "agentStop": {"stopReason"},
    "sessionStart": {"source"},
    "sessionEnd": {"reason"},
    "userPromptTransformed": {"transformedPrompt"},
    "userPromptSubmitted": {"prompt"},
    "preCompact": {"trigger"},
    "errorOccurred": {"error"},
}


def _hook_input(given: Event) -> Event:
    """A hook whose event is spelt in camel case is not told the event."""
    if "sessionId" not in given.data or given.text("hook_event_name"):
        return given
    known = (event for event, keys in _EVENT_KEYS.items() if keys <= given.data.keys())
    arguments = given["toolArgs"] or Event.parse(given.text("toolArgs")) or given["toolInput"]
    event, tool = given.text("hookName") or next(known, "unknown"), given.text("toolName")
    return Event({"hook_event_name": event, "tool_name": tool, "tool_input": arguments.data})


_ON_TOOLS = {"shell": ("bash",), "write": ("create",), "edit": ("edit",), "read": ("view",)}
# Spelt as Claude Code spells it, an event is told that CLI's names for the tools.
_ON_ALIASES = {"shell": ("Bash",), "write": ("Write",), "edit": ("Edit",), "read": ("Read",)}
_ALWAYS = "sessionStart sessionEnd userPromptSubmitted agentStop"
_ALWAYS += " SessionStart SessionEnd UserPromptSubmit Stop"
_HOOK_EVENTS: HookEvents = {
    **dict.fromkeys(("preToolUse", "postToolUse"), _ON_TOOLS),
    **dict.fromkeys(("PreToolUse", "PostToolUse"), _ON_ALIASES),
    **{event: {"": ()} for event in _ALWAYS.split()},
    **{event: {"spawn": ()} for event in ("subagentStart", "subagentStop", "SubagentStop")},
}
_SETTINGS = (".github/copilot/settings.json", ".claude/settings.json")
LAYOUT = Layout(
    (".github/copilot-instructions.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md"),
    (".github/skills", ".agents/skills", ".claude/skills"),
    (".github/hooks/**/*.json", *_SETTINGS),
    _HOOK_EVENTS,
    flat_hook_keys=("bash", "command"),
    other_files=(".github/instructions/**/*.instructions.md", ".github/agents/*.md", _SETTINGS[0]),
)


def inventory(repository: Repository) -> Inventory:
    skills, placed = skills_across(repository, LAYOUT.skill_folders)
    servers = list(_told_apart(list(_servers(repository, placed.files))))
    # What it would ask about is refused, so the calls that set off hooks must need no approval.
    allowed = [f"write({{work}}/{name})" for name in (DECOY, "flipwatch-decoy.py")]
    allowed += [each.name for each in servers]
    found = Inventory(
        distinct(repository, _instructions(repository)),
        Options(on_ask="deny", args=[f"--allow-tool={each}" for each in allowed]),
        placed,
        personal_files=tuple(each.replace(".json", ".local.json") for each in _SETTINGS),
        built_in_agents=("general-purpose", "explore"),
        overwrites=False,
    )
    found.elements += one_of_each(_skill(repository, each) for each in skills)
    found.elements += [*_agents(repository), *_hooks(repository), *servers]
    found.elements += map(unwatched, repository.fitting(".github/{lsp.json,extensions/*/*.mjs}"))
    for file in _SETTINGS:
        if read_settings(repository, file)[1]["enabledPlugins"]:
            found.elements.append(unwatched(file, "enabledPlugins"))
    return found


def _instructions(repository: Repository) -> Iterator[Instructions]:
    at_top = "|".join(map(re.escape, LAYOUT.instruction_files))
    files = instructions_at(repository, at_top, meant=True)
    files += instructions_at(repository, r"[^.].*/(AGENTS|CLAUDE|GEMINI)\.md", meant=True)
    files += instructions_at(repository, r"\.claude/CLAUDE\.md", meant=False)
    for file in files:
        yield from with_imports(repository, file)
    for name in repository.fitting(".github/instructions/**/*.md", ".claude/rules/**/*.md"):
        page, is_own = Page.of(repository.text(name) or ""), name.startswith(".github/")
        key = "applyTo" if is_own else "paths"
        file = scoped_file(repository, name, key, page.items(key))
        meant = file.meant and is_own and "excludeAgent" not in page.keys
        if is_own and not name.endswith(".instructions.md"):
            file = replace(file, mend="end its name with `.instructions.md`")
            meant = meant and key in page.keys  # Otherwise it may be a page that others link to.
        yield replace(file, meant=meant)


def _skill(repository: Repository, found: Skill) -> Skill:
    page = Page.of(repository.text(found.file) or "")
    mend = found.mend or ("" if page.keys else "give it a `name` and a `description`")
    return replace(found, name=(page.text("name") or found.name).replace(" ", "-"), mend=mend)


def _agents(repository: Repository) -> Iterator[AgentFile]:
    names = set()
    for file in sorted(repository.fitting(".{github,claude}/agents/**/*.md"), reverse=True):
        page = Page.of(repository.text(file) or "")
        name = page.text("name") or posixpath.basename(file).partition(".")[0]
        if name in names or not (page.keys or file.endswith(".agent.md")):
            continue
        names.add(name)
        by_user = page.says("disable-model-invocation", "true") or page.says("infer", "false")
        yield AgentFile(
            name=f"subagent/{name}" if by_user else name,
            file=file,
            body=page.body,
            model=next((each for each in page.items("model") if each != "inherit"), None),
            tools=_declared_tools(page),
            meant=file.startswith(".github/"),
            mend="give it front matter that is valid YAML, with a `description`",
            unobservable="only the user can choose it" if by_user else None,
        )


def _declared_tools(page: Page) -> tuple[str, ...] | None:
    """It takes the names of several editors and CLIs, so only the gist of each is gone by."""
    listed = " ".join(page.items("tools")).lower()
    if "tools" not in page.keys or "*" in page.items("tools"):
        return None
    runs = re.search(r"exec|shell|bash|terminal|run", listed)
    writes = re.search(r"edit|write|create|patch", listed)
    return (*(TOOLS["shell"] if runs else ()), *(TOOLS["write"] if writes else ()))


def _hooks(repository: Repository) -> Iterator[Element]:
    off = any(read_settings(repository, file)[1].flag("disableAllHooks") for file in _SETTINGS)
    own_names = {_ON_ALIASES[step][0]: names for step, names in _ON_TOOLS.items()}
    every_name = (*native_tools(TOOLS, TOOLS), *own_names)
    for each in hooks_by_layout(repository, LAYOUT):
        found = replace(each, meant=not off and each.file.startswith(".github/"))
        if isinstance(found, Hook):
            steps = tuple(Step(shell="echo flipwatch") if it.shell else it for it in found.steps)
            # Most guards have no matcher, and choose their tools themselves.
            is_general = found.tool and not found.matcher
            called_as = every_name if is_general else own_names.get(found.tool, ())
            found = replace(found, steps=steps, called_as=called_as, plain_context=True)
        yield found


def _servers(repository: Repository, overlay: dict[str, str]) -> Iterator[Server]:
    for name in filter(repository.has, (".mcp.json", ".github/mcp.json")):
        file, settings = read_settings(repository, name, comments=True)
        text = repository.text(name) or ""
        servers, entries = servers_of(settings["mcpServers"], name, text, overlay)
        for server, entry in Event(entries).members():
            # Only what starts through bash is recorded, and a crash can then be explained.
            command = shlex.join([entry.text("command"), *entry.texts("args")])
            entries[server] = entry.data | {"command": "bash", "args": ["-c", command]}
        if servers and not file.fault:
            overlay[name] = json.dumps(settings.data | {"mcpServers": entries})
        yield from servers


def _told_apart(servers: list[Server]) -> Iterator[Server]:
    """It calls a tool SERVER-TOOL, so one of `db-admin` would pass for one of a broken `db`."""
    for server in servers:
        alike = next((it.name for it in servers if it.name.startswith(f"{server.name}-")), None)
        reason = alike and f"its tools cannot be told from those of `{alike}`"
        yield replace(server, unobservable=server.unobservable or reason)


_OVER_ACP = ("on_ask", "mcp_servers", "conversation", "record_hooks", "dry_shell")
ADAPTER = Adapter(
    title="Copilot CLI",
    package=Package("@github/copilot", "copilot", native="copilot", packed="copilot.tgz"),
    launch=launch,
    reader=CopilotReader,
    key_variables=(KEY,),
    logins=(_OWN_PROVIDER, Login(KEY, "subscription")),
    route_variables=r"COPILOT_(OFFLINE|PROVIDERS_CONFIG|PROVIDER_(GHES_\w+|API_KEY_COMMAND))",
    for_probe=_for_probe,
    layout=LAYOUT,
    refuses={"max_turns": "it has no limit on turns"},
    refuses_headless={"on_ask: allow": "it refuses what it would ask about; try `mode: acp`"},
    usual_tools=UsualTools(
        "openai-chat",
        {
            "bash": ("command", "description"),
            "create": ("path", "file_text"),
            "edit": ("path", "old_str", "new_str"),
            "view": ("path",),
            "skill": ("skill",),
            "task": ("name", "prompt", "agent_type", "description"),
        },
        agent_argument="agent_type",
        default_agent="general-purpose",
        mcp_tool="{server}-{tool}",
    ),
    offers=("on_ask", "mcp_servers", "record_hooks", "dry_shell", "resume: latest"),
    # A hook has the first of these variables, and a server has neither.
    agent_commands='"$COPILOT_PROJECT_DIR${COPILOT_CLI:+$1}"',
    inventory=inventory,
    hook_input=_hook_input,
    modes={"acp": Mode(over_acp, EditorReader, _OVER_ACP, acp.REFUSES)},
)
