"""Graders of the tool calls and stub commands that the agent really made."""

import shlex
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from flipwatch.graders.base import Finding, Found, Grader, Scene, Setting, cannot_tell, doubted
from flipwatch.graders.expectations import Count, TextMatch, as_text, count_finding
from flipwatch.graders.output import PromptIndex
from flipwatch.graders.patterns import Text, listed, misspelt, quoted
from flipwatch.graders.tool_names import (
    PORTABLE_TOOLS,
    argument_doubt,
    hook_event_fault,
    offered_tools,
    tool_doubt,
    tool_fault,
)
from flipwatch.model.base import Spec
from flipwatch.model.transcript import Gap, HookRun, Part, Permission, ToolCall
from flipwatch.util.text import count


def _described(call: ToolCall) -> str:
    return f"{call.name} {quoted(call.target or as_text(call.arguments), 60)}"


class CallFilter(Spec):
    tool: Text | None = None
    """The CLI's own name, or one of shell, write, read, skill and spawn. By default, any."""
    target: TextMatch | None = None
    """The main argument: the command, the path, the skill, the child's prompt."""
    args: dict[str, TextMatch] = {}
    """Arguments by the CLI's own names."""
    result: TextMatch | None = None
    """A test of the call's result."""
    failed: bool | None = None
    """Whether the call failed."""
    permission: Permission | None = None
    """Whether the call ran unasked, brought a prompt, or was refused without one. It is for a case
    with `permission_mode` or `on_ask`, and is an error where the CLI does not tell."""

    @property
    def wanted(self) -> str:
        terms = [f"a target {self.target}"] if self.target else []
        terms += [f"`{name}` {test}" for name, test in self.args.items()]
        terms += [f"a result {self.result}"] if self.result else []
        terms += [] if self.failed is None else ["a failure" if self.failed else "no failure"]
        terms += [f"the outcome `{self.permission}`"] if self.permission else []
        name = f"`{self.tool}`" if self.tool else "any tool"
        return f"{name} with {' and '.join(terms)}" if terms else name

    def names(self, call: ToolCall) -> bool:
        return self.tool in (None, call.name, call.kind)

    def mismatch(self, call: ToolCall) -> str | None:
        """Why a call of the right tool is not the one that is meant."""
        if self.target and not self.target.holds(call.target):
            return _described(call)
        for name, test in self.args.items():
            if name not in call.arguments:
                return f"{call.name} with no `{name}` among {listed(call.arguments)}"
            if not test.holds(value := as_text(call.arguments[name])):
                return f"{call.name} with {name}={quoted(value, 80)}"
        if self.failed not in (None, call.failed):
            return f"{_described(call)}, which {'failed' if call.failed else 'did not fail'}"
        if self.permission and call.permission is None:
            raise cannot_tell(f"the CLI did not tell whether it permitted {_described(call)}")
        if self.permission not in (None, call.permission):
            return f"{_described(call)}, which was {call.permission}"
        if self.result and call.result is None:
            raise cannot_tell(f"the CLI did not report the result of {_described(call)}")
        if self.result and not self.result.holds(call.result or ""):
            return f"{call.name} with the result {quoted(call.result or '')}"
        return None

    def fits(self, call: ToolCall) -> bool:
        return self.names(call) and self.mismatch(call) is None

    def doubt(self, scene: Scene, calls: list[ToolCall]) -> str | None:
        """Why a call that is meant might not fit."""
        if doubt := tool_doubt(self.tool, scene.evidence):
            return doubt
        named = [call for call in calls if self.names(call)]
        doubts = [self._argument_doubt(name, scene, named) for name in self.args]
        for call in named:
            if self.target and not call.target and self.target.holds(as_text(call.arguments)):
                doubts.append(f"`{call.name}` reports no target; test one of its `args`")
            texts = [(self.target, call.target), (self.result, call.result or "")]
            texts += [(t, as_text(call.arguments.get(name, ""))) for name, t in self.args.items()]
            for test, text in texts:
                if test and not test.holds(text):
                    scene.require_unmasked(test.holds, text)
        return next(filter(None, doubts), None)

    def _argument_doubt(self, name: str, scene: Scene, named: list[ToolCall]) -> str | None:
        used = [key for call in named for key in call.arguments]
        if name in used:
            return None
        declared = [
            key
            for tool in offered_tools(scene.evidence)
            if self.tool in (None, tool.name, tool.kind)
            for key in tool.parameters.get("properties") or ()
        ]
        if declared:
            return argument_doubt(name, dict.fromkeys([*declared, *used]), complete=True)
        for call in named:
            for key, value in (*call.arguments.items(), ("target", call.target)):
                # `true` or `5` is the value of many arguments.
                if isinstance(value, str) and value and self.args[name].holds(value):
                    return f"no call has an argument `{name}`; the text is in its `{key}`"
        return argument_doubt(name, used, complete=False)

    def instead(self, calls: list[ToolCall]) -> str:
        if near := [self.mismatch(call) or _described(call) for call in calls if self.names(call)]:
            return f"found {listed(near, 3)}"
        return f"tools called: {listed(call.name for call in calls)}"


class ToolGrader(Grader):
    by: Literal["main", "child", "any"] = "any"
    """Who made the call."""
    prompt_index: PromptIndex = None
    role: str | None = None
    """Only this role of a team."""

    @property
    def filters(self) -> list[CallFilter]:
        return [self] if isinstance(self, CallFilter) else []

    def gaps(self, scene: Scene) -> list[Gap]:
        parts: list[Part] = ["events"] if self.by == "main" else ["events", "children"]
        gaps = scene.gaps(parts, self.prompt_index, self.role)
        for call in self.calls(scene):
            if call.result_is_cut and any(f.result and f.names(call) for f in self.filters):
                detail = f"the result of {_described(call)} was too long to keep whole"
                gaps.append(Gap(part="results", state="cut", detail=detail))
        return gaps

    def fault_in(self, setting: Setting) -> str | None:
        return next(filter(None, (tool_fault(f.tool, setting.clis) for f in self.filters)), None)

    def with_doubt(self, finding: Finding, scene: Scene) -> Finding:
        if isinstance(finding, Found):
            local = all(each.result.is_local for each in self.filters if each.result)
            return finding if local else Finding(*finding)
        doubts = (each.doubt(scene, self.calls(scene)) for each in self.filters)
        return doubted(finding, next(filter(None, doubts), None))

    def calls(self, scene: Scene) -> list[ToolCall]:
        return [
            call
            for transcript in scene.eventful(self.prompt_index, self.role)
            for turn in transcript.turns
            if self.by in ("any", "main" if turn.subagent is None else "child")
            for call in turn.tool_calls
        ]

    def tally(self, wanted: CallFilter, scene: Scene) -> tuple[int, str]:
        calls = self.calls(scene)
        if found := [call for call in calls if wanted.fits(call)]:
            shown = listed(map(_described, found), 3)
            return len(found), f"{count(len(found), 'call')} of {wanted.wanted}: {shown}"
        return 0, f"no call of {wanted.wanted}; {wanted.instead(calls)}"


class ToolCalled(ToolGrader, CallFilter):
    """A tool was called, perhaps with given arguments or a given result."""

    key = "tool_called"
    shorthand = "tool"
    count: Count | None = None
    """How many calls fit."""

    def check(self, scene: Scene) -> Finding:
        return self.with_doubt(count_finding(self.count, *self.tally(self, scene)), scene)


class ToolNotCalled(ToolGrader, CallFilter):
    """No call fits."""

    key = "tool_not_called"
    shorthand = "tool"

    def check(self, scene: Scene) -> Finding:
        found, phrase = self.tally(self, scene)
        return self.with_doubt((Found if found else Finding)(not found, phrase), scene)


def _named(value: Any) -> Any:
    return {"tool": value} if isinstance(value, str) else value


Call = Annotated[CallFilter, BeforeValidator(_named, json_schema_input_type=str | CallFilter)]


class ToolOrder(ToolGrader):
    """Calls came in this order. Others may stand between them."""

    key = "tool_order"
    shorthand = "tools"
    tools: list[Call] = Field(min_length=2)
    """Names, or mappings of `tool`, `target`, `args`, `result`, `failed` and `permission`."""

    @property
    def subject(self) -> str:
        return ", ".join(step.tool or "any" for step in self.tools)

    @property
    def filters(self) -> list[CallFilter]:
        return self.tools

    def check(self, scene: Scene) -> Finding:
        calls = self.calls(scene)
        order = " > ".join(call.name for call in calls[:20]) or "none"
        remaining, after = iter(calls), ""
        for step in self.tools:
            if not any(step.fits(call) for call in remaining):
                reason = f"no call of {step.wanted}{after}; calls: {order}"
                return self.with_doubt(Finding(False, reason), scene)
            after = f" after {step.wanted}"
        return self.with_doubt(Found(True, f"calls: {order}"), scene)


class StubCalled(Grader):
    """One of `setup.stubs` was run."""

    key = "stub_called"
    looks_at = ("stubs",)
    shorthand = "command"
    command: Text
    """The stub's name."""
    args: list[str] | TextMatch | None = None
    """A list is the exact arguments. Otherwise they are joined by spaces and tested as text."""
    count: Count | None = None
    """How many calls fit."""

    def fault_in(self, setting: Setting) -> str | None:
        if self.command in setting.stubs:
            return None
        return f"`{self.command}` is not one of `setup.stubs`, so its calls are not seen"

    def check(self, scene: Scene) -> Finding:
        calls = scene.evidence.aftermath.stub_calls
        named = [call for call in calls if call.command == self.command]
        stubs = scene.sandbox.stubs if scene.sandbox else []
        if not named and (fault := self.fault_in(Setting(stubs))):
            raise cannot_tell(fault)
        found = [call for call in named if self._fits(call.args)]
        wanted = f"`{self.command}`"
        if self.args is not None:
            wanted += f" with arguments {self.args}"
        seen = listed(shlex.join([call.command, *call.args]) for call in found or named or calls)
        phrase = f"{count(len(found), 'call')} of {wanted} (stubs called: {seen})"
        return count_finding(self.count, len(found), phrase)

    def _fits(self, args: list[str]) -> bool:
        if isinstance(self.args, list):
            return args == self.args
        return self.args is None or self.args.holds(" ".join(args))


class HookRan(Grader):
    """A hook's command ran, perhaps with a given exit status or output."""

    key = "hook_ran"
    looks_at = ("hooks",)
    shorthand = "event"
    event: Text
    """The hook's event, such as `PreToolUse`."""
    command: TextMatch | None = None
    """A test of the hook's command."""
    tool: Text | None = None
    """The CLI's own name for the tool that set it off."""
    exit: int | None = None
    """Its exit status."""
    stdout: TextMatch | None = None
    """A test of what it printed."""
    stderr: TextMatch | None = None
    """A test of what it printed on stderr."""
    count: Count | None = None
    """How many runs fit."""
    prompt_index: PromptIndex = None

    def fault_in(self, setting: Setting) -> str | None:
        return hook_event_fault(self.event, setting.clis) or tool_fault(self.tool, setting.clis)

    def check(self, scene: Scene) -> Finding:
        recorded = [each.hooks for each in scene.transcripts(self.prompt_index)]
        if None in recorded:
            raise cannot_tell("hooks were not recorded; set `options.record_hooks`")
        every = [run for runs in recorded for run in runs or ()]
        runs = [run for run in every if run.event == self.event]
        found = [run for run in runs if self._fits(run)]
        shown = listed((f"{quoted(r.command, 60)} exited {r.exit_code}" for r in found or runs), 3)
        phrase = f"{len(found)} of {count(len(runs), 'run')} of a {self.event} hook fit: {shown}"
        meant = misspelt(self.event, (run.event or "" for run in every))
        meant = meant or (self.tool and misspelt(self.tool, (run.tool for run in runs)))
        doubt = f"did you mean `{meant}`?" if meant else None
        if self.tool in PORTABLE_TOOLS and runs and self.tool not in [run.tool for run in runs]:
            doubt = doubt or f"a hook is told the CLI's own name for a tool, not `{self.tool}`"
        return doubted(count_finding(self.count, len(found), phrase), doubt)

    def _fits(self, run: HookRun) -> bool:
        texts = ((self.command, run.command), (self.stdout, run.stdout), (self.stderr, run.stderr))
        return (
            self.tool in (None, run.tool)
            and self.exit in (None, run.exit_code)
            and all(test.holds(text) for test, text in texts if test)
        )
