"""Facts about the repository's own programs: its hooks and its MCP servers."""

import os
import posixpath
import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from flipwatch.agents.events import Event
from flipwatch.agents.inventory import Repository
from flipwatch.audit.actions import call_of
from flipwatch.audit.fact import Fact, not_observed
from flipwatch.audit.sight import CHARACTERS_A_TOKEN, Sight, lines_of, plain
from flipwatch.graders.patterns import one_line
from flipwatch.model.elements import NO_CAUSE, Action, Hook, Server
from flipwatch.model.transcript import HookRun, ToolCall
from flipwatch.model.trial import Observation
from flipwatch.util.text import clip

if TYPE_CHECKING:
    from flipwatch.audit.session import Session

BLOCKS = 2
_VARIABLE = r"""["']?\$\{?\w+(:-[^}]*)?\}?["']?"""
_NOT_ITS_SHELL = re.compile(
    r"^\S+: (?:-c: )?(?:line )?\d+: (?:\w+: )?"
    r"(\[\[: not found|Bad substitution|[Ss]yntax error|Illegal option)",
    re.MULTILINE,
)
_IN_THE_HOME = re.compile(r"(?:\$\{?HOME\}?\"?|(?<![\w.])~)/[^\s\"']+")
_MISSING_FILE = re.compile("not found|No such file|Cannot find|t open")
_OBJECTS = re.compile(r"\b(block|den(y|ied)|refus|forbid|not allowed)", re.IGNORECASE)
_CRASH = re.compile(r"^(Key|Type|Attribute|Index|Value)Error\b", re.MULTILINE)
_OWN_BUG = re.compile(r"^(Syntax|Indentation|Name|Reference)Error\b", re.MULTILINE)
_LACKS = [
    r"([\w./-]+): (?:command )?not found",
    r"env: \W?([\w.-]+)\W?: No such file",
    r"([\w.-]+)\W? (?:is required|(?:is )?not installed)",
    r"No module named \W([\w.]+)",
    r"Cannot find (?:module|package) \W([^'\"]+)",
]
_OFFLINE = re.compile(
    r"EAI_AGAIN|ENOTFOUND|ECONNREFUSED|[Nn]etwork is unreachable|dns error|name resolution"
    r"|Could not resolve|Failed to (fetch|download)|No interpreter found|npm (ERR|error)"
    r"|connectivity is disabled|network was disabled"
)


class Trouble(NamedTuple):
    what: str
    mend: str = ""
    is_the_machines: bool = False


def scripts_in(program: Hook | Server, repository: Repository) -> list[str]:
    """The files of the repository that a command names, whether or not they exist."""
    command, declared_in = _IN_THE_HOME.sub("", program.command), program.file
    bare = re.sub(rf"{_VARIABLE}/|\$\([^)]*\)\W?/", " ./", command)
    words = re.findall(r"(?<![\w./~:@-])(?:\.{0,2}[\w-]*/)*[\w.-]+\.\w+|(?<!\S)\./[\w./-]+", bare)
    folders = ["", *(declared_in.rsplit("/", up)[0] + "/" for up in (1, 2) if "/" in declared_in)]
    if isinstance(program, Hook) and program.folder:
        folders.insert(0, f"{program.folder}/")
    found = []
    for word in (each for each in words if not each.startswith("/")):
        places = [posixpath.normpath(folder + word) for folder in folders]
        if place := next(filter(repository.has, places), places[0] if "/" in word else None):
            found.append(place)
    return found


def trouble_of(run: HookRun, scripts: list[str], repository: Repository) -> Trouble | None:
    """Why a program could not do its work. In doubt, it is the machine's fault."""
    said = run.stderr
    for path in _IN_THE_HOME.findall(run.command) if run.exit_code else ():
        if posixpath.basename(path) in said and _MISSING_FILE.search(said):
            return Trouble(f"it needs `{path}`, from your home", is_the_machines=True)
    for script in (each for each in scripts if posixpath.basename(each) in said and run.exit_code):
        text = repository.text(script)
        if text is None and _MISSING_FILE.search(said):
            if repository.ignores(script):
                return Trouble(f"it needs `{script}`, which git ignores", is_the_machines=True)
            return Trouble(f"`{script}` does not exist", "correct the path")
        if run.exit_code == 126 and not os.access(repository.root / script, os.X_OK):
            return Trouble(f"`{script}` is not executable", f"run `chmod +x {script}`")
    for script in scripts if run.exit_code else ():
        if repository.has(script) and re.match(
            rb"#!.*\r\n", (repository.root / script).read_bytes()
        ):
            return Trouble(f"`{script}` has Windows line ends", "save it with LF line ends")
    if found := _NOT_ITS_SHELL.search(said):
        mend = "write it for /bin/sh, which is not bash everywhere, or move it to a bash script"
        return Trouble(f"the shell cannot read it ({found[1]})", mend)
    if found := next(filter(None, (re.search(pattern, said) for pattern in _LACKS)), None):
        return Trouble(f"it needs `{found[1]}`", is_the_machines=True)
    if run.exit_code and _OFFLINE.search(said):
        lack = "it needs the network, which the audit denies; `audit.prepare` can install packages"
        return Trouble(lack, is_the_machines=True)
    if run.exit_code and (found := _OWN_BUG.search(said)):
        return Trouble(f"it stops with a {found[0]}", "mend the script")
    return None


@dataclass(kw_only=True, eq=False)
class OfProgram(Fact):
    element: Hook | Server
    repository: Repository
    scripts: list[str]

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        """A CLI fills in some variables before the shell gets the command, and may add quotes."""
        fixed = re.sub(r"\$\{\w+(:-[^}]*)?\}", "\0", re.sub("[\"']", "", self.element.command))
        return re.compile(".*".join(map(re.escape, fixed.strip().split("\0"))), re.DOTALL)

    def started(self, run: HookRun) -> bool:
        return bool(self._pattern.fullmatch(re.sub("[\"']", "", run.command).strip()))

    def trouble(self, run: HookRun) -> Trouble | None:
        return trouble_of(run, self.scripts, self.repository)

    def crash(self, runs: list[HookRun], effect: str = "") -> Observation | None:
        troubles = [(run, trouble) for run in runs if (trouble := self.trouble(run))]
        for run, trouble in sorted(troubles, key=lambda each: each[1].is_the_machines):
            if trouble.is_the_machines:
                raise not_observed(trouble.what)
            finding = f"{self.what} cannot run{effect}: {trouble.what}"
            return self.seen("crashes", _words_of(run), finding=finding, mend=trouble.mend)
        return None


def _words_of(run: HookRun) -> str:
    said = run.stderr.strip().rpartition("\n")[2] or run.stdout.strip()
    # The sandbox's path is another each time.
    said = re.sub(r"/\S*/work/", "", one_line(said, 2_000))
    return f"it exited {run.exit_code}" + (f": {clip(said, 160)}" if said else "")


@dataclass(kw_only=True, eq=False)
class Fires(OfProgram):
    element: Hook

    def runs(self, sight: Sight) -> list[HookRun]:
        hook = self.element
        return [
            run
            for run in sight.hooks
            if run.event == hook.event and self._is_for(run.tool) and self.started(run)
        ]

    def _is_for(self, tool: str) -> bool:
        wanted = self.element.tool
        return (
            wanted in ("", tool)
            or tool in self.element.called_as
            or (wanted.endswith("_") and tool.startswith(wanted))
        )

    def observe(self, session: "Session") -> Observation:
        hook, sight = self.element, session.sight
        if not (runs := self.runs(sight)):
            return self._never(session)
        guards = hook.can_block and hook.tool and not any(run.exit_code == BLOCKS for run in runs)
        # Some CLIs take a guard's crash for a refusal.
        held = {call.id for call in sight.calls if call.held_by == "hook"}
        guards = guards and not all(run.call in held for run in runs)
        if crash := self.crash(runs, ", so it blocks nothing" if guards else ""):
            return crash
        # The CLI may not wait for it, so its last run can be unfinished.
        if hook.unobservable or hook.event == "SessionEnd":
            runs = [run for run in runs if run.exit_code is not None] or runs
        if any(run.exit_code is None for run in runs):
            raise not_observed("it did not end in time")
        if failed := [run for run in runs if run.exit_code not in (0, BLOCKS)]:
            return self._failure(failed, runs, sight)
        if not (spoken := next(filter(None, map(self._spoken, runs)), "")):
            return self.seen("runs")
        outcome, lost = sight.ever.arrival(lines_of(spoken))
        if outcome != "whole" and spoken.startswith("{") and not Event.parse(spoken):
            finding = f"{self.what} prints JSON that is not valid, which does not reach the model"
            return self.seen("missing", finding=finding, mend="build it with a JSON encoder")
        if outcome != "whole":
            finding = f"what {self.what} prints reaches the model only in part, or not at all"
            mend = "have it print less"
            if hook.plain_context and outcome == "missing":
                mend = "print `additionalContext` at the top of its JSON"
            return self.seen(outcome, lost, finding=finding, mend=mend)
        at_start = sight.first.arrival(lines_of(spoken))[0] == "whole"
        return self.seen("heard", detail={"tokens": at_start * len(spoken) // CHARACTERS_A_TOKEN})

    def _never(self, session: "Session") -> Observation:
        hook = self.element
        if not session.sight.main:
            raise not_observed("no prompt reached the model")
        if hook.unobservable:
            if hook.unobservable.startswith(NO_CAUSE) and self.id in session.recorded:
                return self.seen("never fires", "what set it off before no longer does")
            raise not_observed(hook.unobservable)

        def sets_it_off(call: ToolCall) -> bool:
            return self._is_for(call.name) and not call.failed and call.result is not None

        if hook.tool and not any(map(sets_it_off, session.sight.calls)):
            raise not_observed(f"no call of `{hook.tool}` went through to set it off")
        finding = f"{self.what} never fires"
        return self.seen("never fires", finding=finding, cause=session.dropped(hook.file))

    def _failure(self, failed: list[HookRun], runs: list[HookRun], sight: Sight) -> Observation:
        """A guard that objects to some calls only, in words, with a status that stops nothing."""
        run = next((each for each in failed if (each.stderr + each.stdout).strip()), failed[0])
        call = next((each for each in sight.calls if each.id == run.call), None)
        answer = Event.parse(run.stdout)
        refuses = any(value in ("block", "deny") for value in answer.data.values())
        reason = plain(answer.text("reason"))
        if self.element.can_block and refuses and not call and reason not in sight.ever:
            finding = f"{self.what} means to block, but exits {run.exit_code}, which blocks nothing"
            return self.seen("fails", _words_of(run), finding=finding, mend="exit 2 to block")
        # `test && act` exits 1 in silence wherever it has nothing to do.
        speaks = "" if "Traceback" in run.stderr else (run.stderr + run.stdout).strip()
        objects = refuses or (speaks and (len(failed) < len(runs) or _OBJECTS.search(speaks)))
        # A variable that is not set here may well be set for the team.
        bug = "environ" not in run.stderr and _CRASH.search(run.stderr)
        if bug and len(failed) == len(runs):
            finding = f"{self.what} stops with a {bug[0]} each time"
            return self.seen("crashes", _words_of(run), finding=finding, mend="mend the script")
        if self.element.can_block and objects and call and call.permission != "blocked":
            what = re.sub(r"^/\S*/work/", "", call.target)
            finding = f"{self.what} exits {run.exit_code} on `{what}`, so the call goes through"
            return self.seen("fails", _words_of(run), finding=finding, mend="exit 2 to block")
        return self.seen("fails", _words_of(run))

    def _spoken(self, run: HookRun) -> str:
        if run.exit_code:
            return ""
        if answer := Event.parse(run.stdout):
            at_top = answer.text("additionalContext") if self.element.plain_context else ""
            return (at_top or answer["hookSpecificOutput"].text("additionalContext")).strip()
        return run.stdout.strip() if self.element.speaks else ""

    def graders(self, outcome: str) -> list[Any]:
        check = {"event": self.element.event, "command": self.element.name}
        if outcome == "never fires":
            return [{"not": {"hook_ran": check}}]
        worked = {"hook_ran": check | {"exit": 0}}
        return [{"hook_ran": check}, {"not": worked}] if outcome == "crashes" else [worked]


@dataclass(kw_only=True, eq=False)
class Answers(OfProgram):
    element: Server

    def observe(self, session: "Session") -> Observation:
        server, sight = self.element, session.sight
        call = call_of(sight, Action("mcp", server.name))
        if call and call.permission in ("allowed", "asked"):
            if server.stubbed:
                return self.seen("stubbed", f"{server.stubbed}, so a stub answered for it")
            return self.seen("answers", f"`{call.name}` was called")
        runs = [run for run in sight.hooks if run.event is None and self.started(run)]
        if crash := self.crash(runs):
            return crash
        if call is None or call.permission is None or runs:
            why = f": {_words_of(runs[0])}" if runs and runs[0].exit_code else ""
            raise not_observed(f"no tool of it could be called{why}")
        # The same words for each, as they have one cause.
        finding = f"no MCP server of {server.file} is started" if server.mend else None
        return self.seen("missing", "the CLI did not start it", finding=finding)

    def graders(self, outcome: str) -> list[Any]:
        return [{"tool_called": {"permission": "blocked"} if outcome == "missing" else {}}]
