"""Grok Build's `streaming-json` output, which marks no child, and the same over ACP."""

import re
from itertools import groupby, zip_longest

from flipwatch.agents.acp import AcpReader
from flipwatch.agents.adapter import (
    Tools,
)
from flipwatch.agents.events import Event, anthropic_usage, usage_by_model
from flipwatch.agents.home import Sessions
from flipwatch.model.transcript import ToolCall, Transcript, Turn, Usage

TOOLS: Tools = {
    "shell": ("run_terminal_command",),
    "write": ("write", "search_replace"),
    "read": ("read_file",),
    "spawn": ("spawn_subagent",),
}

_REFUSED = re.compile(r"Tool `[^`]*` was not executed: [Dd]enied by (permission|prompt) policy")
_BY_HOOK = "Hook denied"
_TICKS_IN_A_DOLLAR = 10**10


class GrokReader(AcpReader):
    tools = TOOLS
    reports_all_calls = True
    sees_images = True
    session_files = ".grok/sessions/*/*/updates.jsonl"

    def __init__(self, model: str | None = None, previous: Transcript | None = None) -> None:
        super().__init__(model, previous)
        self._awaited: list[str] = []
        """The spawn calls that have not returned. Until they do, a child is speaking."""
        self._totals: dict[str, Usage] = {}
        self._reasoning = 0
        self._ticks: list[int] = []

    @classmethod
    def recognises(cls, event: Event) -> bool:
        return event.text("type") in ("available_commands", "tool_call_update") or (
            event.text("type") == "end" and "stopReason" in event.data
        )

    def read(self, event: Event) -> bool:
        if "jsonrpc" in event.data:
            return self.read_message(event)
        match event.text("type"):
            case "text":
                self.add_text(self.turn(), event.text("data"))
            case "thought":
                self.turn()
            case "usage":
                self._end_turn(event)
            case "tool_call" | "tool_call_update":
                self.read_call(event)
            case "max_turns_reached":
                self.out_of_turns = True
            case "error":
                self.fail(event.text("message"))
            case "end":
                self._end(event)
            case other:
                return other in ("available_commands", "plan")
        return True

    def read_update(self, update: Event) -> bool:
        if update.text("sessionUpdate") != "response_completed":
            return super().read_update(update)
        self._end_turn(update)
        return True

    def read_answer(self, result: Event) -> None:
        super().read_answer(result)
        if usage := result["_meta"]["usage"]:
            self._ticks.append(usage.count("costUsdTicks"))
            dollars = sum(self._ticks) / _TICKS_IN_A_DOLLAR
            self.transcript.stated_dollars = dollars if all(self._ticks) else None
        self.model = result["models"].text("currentModelId") or self.model

    def read_call(self, update: Event) -> None:
        call_id = update.text("toolCallId")
        is_new = self.starts_anew(update)
        if is_new and update.text("status") in ("completed", "failed"):
            self.confusion = "a tool's result came without its call"
        # Later updates give the arguments as it has parsed them, and not as the model sent them.
        super().read_call(update if is_new else Event(update.data | {"rawInput": None}))
        if is_new and (call := self.calls.get(call_id)) and call.kind == "spawn":
            self._awaited.append(call_id)

    def name_of(self, report: Event) -> str:
        return report.text("toolName") or report.text("title")

    def turn(self) -> Turn:
        child = next(reversed(self._awaited), None)
        self.open_turn = self.open_turn or self.new_turn(subagent=child)
        return self.open_turn

    def turn_for_call(self) -> Turn:
        """A reply's calls come after its end."""
        return (self.transcript.turns or [self.turn()])[-1]

    def _end_turn(self, event: Event) -> None:
        self.turn().usage, self.open_turn = anthropic_usage(event["usage"]), None

    def settle(self, call: ToolCall, report: Event) -> None:
        super().settle(call, report)
        call_id, output, text = call.id, report["rawOutput"], call.result or ""
        if answer := output["output"].text("OkayOutput"):  # from an MCP server
            self.add_result(call_id, answer, failed=call.failed, exit_shown=not call.exit_unknown)
        if not self.over_acp or call_id in self.prompted:
            call.permission = None
        elif output or not call.failed:
            call.permission = "allowed"
        elif text.startswith(_BY_HOOK):
            call.permission, call.held_by = "blocked", "hook"
        elif _REFUSED.match(text):
            call.permission, call.held_by = "blocked", "rule"
        if call_id in self._awaited:
            self._awaited.remove(call_id)
        if child := output.text("subagent_id"):
            self.subagent(child, output.text("subagent_type"))
            for turn in self.transcript.turns:
                turn.subagent = child if turn.subagent == call_id else turn.subagent

    def _end(self, event: Event) -> None:
        self.transcript.session_id = event.text("sessionId") or None
        self._totals = usage_by_model(event["modelUsage"])
        self.transcript.stated_dollars = event.amount("total_cost_usd")
        self._reasoning = event["usage"].count("reasoning_tokens")
        if self.model not in self._totals:
            self.model = next(iter(self._totals), self.model)
        self.concluded = True
        if event.text("stopReason").lower() == "cancelled" and not self.out_of_turns:
            self.note("Grok Build cancelled the turn, as it does when a tool is not approved")

    def recover(self, sessions: Sessions) -> None:
        """Each session's own file tells whose a turn was, even among children that overlap."""
        threads: dict[str, list[Event]] = {}
        for path, entries in sessions.added():
            threads[path.parent.name] = [entry["params"]["update"] for entry in entries]
            self._read_retries([entry["params"] for entry in entries])
        main = self.transcript.session_id
        if len(threads) < 2 or main not in threads:
            return
        owners: dict[str, str] = {}
        for thread, updates in sorted(threads.items(), key=lambda item: item[0] == main):
            owners |= dict.fromkeys((update.text("toolCallId") for update in updates), thread)
            owners |= dict.fromkeys(_messages(updates), thread)
            if thread != main:
                self._describe_child(thread, updates)
        models = {child.id: child.model for child in self.transcript.subagents}
        for turn in self.transcript.turns:
            key = turn.tool_calls[0].id if turn.tool_calls else turn.text
            if key and key in owners:
                turn.subagent = None if owners[key] == main else owners[key]
                turn.model = models.get(owners[key])
        self.transcript.final_text = next(reversed(_messages(threads[main])), "")

    def _read_retries(self, notices: list[Event]) -> None:
        """Its output is silent about them. A wait lasts until the session's next entry."""
        for notice, following in zip_longest(notices, notices[1:]):
            update = notice["update"]
            if (update.text("sessionUpdate"), update.text("type")) != ("retry_state", "retrying"):
                continue
            if following is None:
                self.retry(update.text("reason"))
            else:
                start, end = (it["_meta"].count("agentTimestampMs") for it in (notice, following))
                waited = max(0, end - start) / 1000 if start else 0
                self.retry(update.text("reason"), seconds=waited)
                self.stop_waiting()

    def _describe_child(self, thread: str, updates: list[Event]) -> None:
        child = self.subagent(thread)
        for update in updates:
            child.model = child.model or update["_meta"].text("modelId") or None
            for model, counts in update["usage"]["modelUsage"].members():
                usage = Usage.from_totals(
                    cached_in_input=True,
                    input=counts.count("inputTokens"),
                    cache_read=counts.count("cachedReadTokens"),
                    cache_write=counts.count("cacheCreationTokens"),
                    output=counts.count("outputTokens"),
                    reasoning=counts.count("reasoningTokens"),
                )
                child.model, child.usage = model, Usage.sum([child.usage, usage])

    def finish(self) -> Transcript:
        # The totals by model have the reasoning in their output.
        reasoning = dict.fromkeys(self._totals, 0)
        for child in self.transcript.subagents:
            if child.model in reasoning and child.usage:
                reasoning[child.model] += child.usage.reasoning
        if self.model in reasoning:
            reasoning[self.model] += max(0, self._reasoning - sum(reasoning.values()))
        for model, usage in self._totals.items():
            moved = min(reasoning[model], usage.output)
            self.add_usage(model, usage - Usage(output=moved) + Usage(reasoning=moved))
        return super().finish()


def _messages(updates: list[Event]) -> list[str]:
    runs = groupby(updates, lambda update: update.text("sessionUpdate") == "agent_message_chunk")
    return ["".join(chunk["content"].text("text") for chunk in run) for said, run in runs if said]
