"""Claude Code's `stream-json` output."""

import re
import time

from flipwatch.agents.adapter import (
    Tools,
)
from flipwatch.agents.events import Event, anthropic_usage, usage_by_model
from flipwatch.agents.faults import Cause, Faults, provider_error
from flipwatch.agents.home import Sessions
from flipwatch.agents.stream import StreamReader, insert_child_turns
from flipwatch.model.transcript import ToolCall, Transcript, Turn, Usage

TOOLS: Tools = {
    "shell": ("Bash",),
    "write": ("Write", "Edit", "MultiEdit", "NotebookEdit"),
    "read": ("Read",),
    "skill": ("Skill",),
    "spawn": ("Agent", "Task"),
}
KNOWN_TOOLS = (
    r"Agent|AskUserQuestion|Bash\w*|(Multi|Notebook)?(Edit|Read)|E(nter|xit)\w+|Glob|Grep|Kill\w+"
    r"|LSP?|Monitor|PowerShell|SendMessage|Skill|SlashCommand|T(ask|eam|odo|ool)\w*|Web\w+|Write"
    r"|Cron\w+|\w+Mcp\w+|mcp__.*"
)
FAULTS: Faults = {
    Cause.TOO_LONG: ("conversation too long", "(image|pdf) (was |is )?too large"),
    Cause.REFUSED: ("anthropic.com/legal/aup", "violate our usage policy"),
    Cause.USAGE_LIMIT: (r"You've hit your [\w ']*limit", "You're out of (extra )?usage"),
    Cause.BAD_KEY: ("run /login", "OAuth token (revoked|has expired)"),
    Cause.NO_MODEL: ("issue with the selected model",),
}
NO_MODEL = "<synthetic>"
_PASSED_OVER = (
    "stream_event",
    "tool_progress",
    "tool_use_summary",
    "control_cancel_request",
)

_REFUSED = re.compile(
    r"denied by (your )?permission|Permission to .* has been denied|No such tool available"
    r"|blocked by a deny rule|is disabled for this session"
    # Early releases leave what a hook stopped out of `permission_denials`.
    r"|^PreToolUse:\S+ hook error|^\S+ operation blocked by hook",
    re.DOTALL,
)
_BY_HOOK = re.compile(r"hook (error|blocked|denied)|(blocked|denied) by .*hook", re.IGNORECASE)
_NOT_A_CALL = re.compile(r"<tool_use_error>|^Agent type .* not found")
_DENIES = re.compile(r'"permissionDecision":\s*"deny"|"decision":\s*"block"')
_UNANSWERED = re.compile(r"requires? approval|requested permissions|haven't granted")
_STILL_RUNNING = re.compile(r"Command (running in|.{0,80}(moved to the|manually)) background")


def shows_exit(text: str, outcome: Event) -> bool:
    """It reports no error for a command that it left running, or for a 1 from `test` or `diff`."""
    signs = ("backgroundTaskId", "interrupted", "returnCodeInterpretation")
    return not (_STILL_RUNNING.match(text) or any(map(outcome.data.get, signs)))


class ClaudeReader(StreamReader):
    tools = TOOLS
    faults = FAULTS
    session_files = ".claude/projects/**/*.jsonl"

    def __init__(self, model: str | None = None, previous: Transcript | None = None) -> None:
        super().__init__(model, previous)
        self._turns: dict[str, Turn] = {}
        self._children: dict[str, str] = {}
        """The id of the call that spawned each child, by the child's own id."""
        self._main_usage = Usage()
        self._complaint = ""
        self._limit_ends = 0
        self._in_background = False
        self._prompts: dict[str, Event] = {}
        self._denied: set[str] = set()

    @classmethod
    def recognises(cls, event: Event) -> bool:
        kind = event.text("type")
        return (kind in ("system", "result") and "subtype" in event.data) or (
            kind == "assistant" and bool(event["message"])
        )

    def read(self, event: Event) -> bool:
        self.transcript.session_id = event.text("session_id") or self.transcript.session_id
        match event.text("type"):
            case "system":
                self._system(event)
            case "assistant":
                self._assistant(event, event.text("parent_tool_use_id") or None)
            case "user":
                self._user(event)
            case "result":
                self._result(event)
            case "rate_limit_event":
                limit = event["rate_limit_info"]
                holds = limit.text("status") == "rejected" and not limit.flag("isUsingOverage")
                self._limit_ends = limit.count("resetsAt") if holds else 0
            case "control_request":
                self._prompts[self._call_asked_about(event["request"])] = event["request"]
            case other:
                return other in _PASSED_OVER
        return True

    def is_over(self) -> bool:
        # A child in the background wakes its parent again, after a `result`.
        return super().is_over() and not self._in_background

    def _call_asked_about(self, request: Event) -> str:
        """Early releases do not name the call."""
        waiting = (call for call in self.calls.values() if call.result is None)
        alike = (call.id for call in waiting if call.arguments == request["input"].data)
        return request.text("tool_use_id") or next(alike, "")

    def _tell_permission(self, call: ToolCall) -> None:
        text = call.result or ""
        if prompt := self._prompts.get(call.id):
            call.permission = "asked"
            reason = prompt.text("decision_reason_type")
            call.held_by = "rule" if reason == "rule" else "hook" if reason == "hook" else None
        elif call.failed and self._hook_denied(call):
            call.permission, call.held_by = "blocked", "hook"
        elif call.failed and call.id in self._denied and _UNANSWERED.search(text):
            call.permission = "asked"
        elif call.failed and (call.id in self._denied or _REFUSED.search(text[:300])):
            call.permission, call.held_by = "blocked", "hook" if _BY_HOOK.search(text) else "rule"
        elif call.result is not None and not (call.failed and _NOT_A_CALL.search(text)):
            call.permission = "allowed"

    def _hook_denied(self, call: ToolCall) -> bool:
        """Some releases pass on only the hook's own reason, as if the call had gone wrong."""
        runs = (run for run in self.transcript.hooks or () if run.call == call.id)
        return any(run.event == "PreToolUse" and _DENIES.search(run.stdout) for run in runs)

    def _system(self, event: Event) -> None:
        match event.text("subtype"):
            case "init" if not self.transcript.turns:
                self.model = event.text("model") or self.model
                self.transcript.tools = event.texts("tools") or None
                self.transcript.permission_mode = event.text("permissionMode") or None
            case "api_retry":
                status = event.count("error_status") or None
                cause = f"{event.text('error')}, status {status}" if status else "connection failed"
                delay = event.amount("retry_delay_ms") / 1000
                self.retry(f"it was retrying: {cause}", status, delay)
            case "task_started":
                self._children[event.text("task_id")] = event.text("tool_use_id")

    def _assistant(self, event: Event, child: str | None) -> None:
        message = event["message"]
        if message.text("model") == NO_MODEL:
            if child is None:
                self._complaint = (
                    f"{message.content('content')} [{event.text('error')}]".removesuffix(" []")
                )
            return
        # Each block of a reply comes as an event of its own.
        turn = self._turns.get(message.text("id"))
        if turn is None:
            turn = self.new_turn(model=message.text("model") or None, subagent=child)
            turn.early_usage = anthropic_usage(message["usage"])
            self._turns[message.text("id") or str(len(self._turns))] = turn
            self._complaint = ""
        self.add_text(turn, message.content("content"), "\n")
        for block in message.each("content"):
            if block.text("type").endswith("tool_use") and block.text("id") not in self.calls:
                call = self.add_call(turn, block.text("id"), block.text("name"), block["input"])
                if call.kind == "spawn":
                    self.subagent(call.id, block["input"].text("subagent_type"))

    def _user(self, event: Event) -> None:
        outcome = event["tool_use_result"]
        self._in_background |= outcome.flag("isAsync")
        for block in event["message"].each("content"):
            if block.text("type") == "tool_result":
                call_id = block.text("tool_use_id")
                text = block.content("content")
                shown = shows_exit(text, outcome)
                self.add_result(call_id, text, failed=block.flag("is_error"), exit_shown=shown)
                if outcome.text("agentId"):
                    self._children[outcome.text("agentId")] = call_id
                    self.subagent(call_id).model = outcome.text("resolvedModel") or None

    def _result(self, event: Event) -> None:
        self._main_usage += anthropic_usage(event["usage"])
        self.transcript.session_usage = usage_by_model(event["modelUsage"])
        self.transcript.session_dollars = event.amount("total_cost_usd")
        self.transcript.seconds += event.count("duration_ms") / 1000
        self._denied |= {each.text("tool_use_id") for each in event.each("permission_denials")}
        subtype = event.text("subtype")
        if subtype == "error_max_turns":
            self.out_of_turns = True
        elif event.flag("is_error") or subtype.startswith("error"):
            # A provider's fault has the subtype `success`.
            reason = self._complaint or event.text("result") or " ".join(event.texts("errors"))
            self.fail(
                reason or subtype,
                event.count("api_error_status") or None,
                details=f"stop_reason: {event.text('stop_reason')}",
                retry_after=max(0, self._limit_ends - time.time()) or None,
            )
        elif self._complaint and provider_error(self._complaint, own=FAULTS):
            self.fail(self._complaint)
        else:
            self.concluded = True
            self.declined = event.data.get("num_turns") == 0
            self.transcript.final_text = event.text("result")
            self.gave_final_text = "result" in event.data

    def recover(self, sessions: Sessions) -> None:
        """The stream has a turn's usage only as it stood at the start, and not all of a child."""
        for _, entries in sessions.added():
            for entry in entries:
                message = entry["message"]
                if entry.text("type") != "assistant" or message.text("model") == NO_MODEL:
                    continue
                child = self._children.get(entry.text("agentId"))
                if child and message.text("id") not in self._turns:
                    self._child_reply(message, child)
                if turn := self._turns.get(message.text("id")):
                    turn.usage = anthropic_usage(message["usage"])
                    self.add_text(turn, "" if turn.text else message.content("content"))

    def _child_reply(self, message: Event, child: str) -> None:
        turn = Turn(model=message.text("model") or None)
        self._turns[message.text("id")] = turn
        insert_child_turns(self.transcript, child, [turn], self.calls.get(child))

    def finish(self) -> Transcript:
        totals = self.transcript.session_usage
        earlier = self.previous.session_usage
        since = {model: usage - earlier.get(model, Usage()) for model, usage in totals.items()}
        # Later releases count on across a resume; earlier ones start again from zero.
        counts_on = not (self._main_usage - sum(since.values(), Usage())).total
        for model, usage in (since if counts_on else totals).items():
            self.add_usage(model.removesuffix("[1m]"), usage)
        paid_before = self.previous.session_dollars if counts_on else 0
        self.transcript.stated_dollars = max(0, self.transcript.session_dollars - paid_before)
        if not totals:
            self.add_usage(self.model, self._main_usage)
        for call in self.calls.values():
            self._tell_permission(call)
        refused = {call.id for call in self.calls.values() if call.failed}
        started = {turn.subagent for turn in self.transcript.turns}
        children = self.transcript.subagents
        children[:] = [
            child for child in children if child.id in started or child.id not in refused
        ]
        transcript = super().finish()
        last_turns = {turn.subagent: turn for turn in transcript.turns}
        for child in children:
            # Early releases record a child's last reply nowhere, and part of a sum would mislead.
            if child.id in last_turns and last_turns[child.id].tool_calls:
                child.usage = None
        return transcript
