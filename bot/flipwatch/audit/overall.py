"""Facts about a session as a whole, a settings file as a whole, and what is no longer there."""

import json
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from flipwatch.audit.fact import Fact, grader_for, not_observed
from flipwatch.audit.kind import GONE, MOVED, STRICTNESS
from flipwatch.audit.sight import CHARACTERS_A_TOKEN, mark
from flipwatch.model.baseline import Baseline
from flipwatch.model.elements import Hook, SettingsFile
from flipwatch.model.trial import ModelRequest, Observation

if TYPE_CHECKING:
    from flipwatch.audit.session import Session

# These sum up elements that have facts of their own.
_HOOK_ON_A_TOOL = r"hook/([^/]+)/([^/]+)/([^/]+)"
_OF_OTHERS = r"(compaction|session|settings)/.*|subagent/[^/]*/instructions"


@dataclass(kw_only=True, eq=False)
class Replies(Fact):
    def observe(self, session: "Session") -> Observation:
        sight = session.sight
        if not sight.main and (hook := session.prompt_blocker()):
            cause = hook.id if session.observe(hook).finding else None
            place: dict[str, Any] = {"file": hook.element.file, "line": hook.element.line}
            return self.seen(
                "missing", finding=f"{hook.what} blocks the prompt", cause=cause, **place
            )
        if not sight.main:
            return self.seen("missing", finding="no prompt reaches the model")
        if not sight.evidence.final_text:
            return self.seen("missing", finding="the agent's reply does not come out")
        return self.seen("whole")

    def graders(self, outcome: str) -> list[Any]:
        return grader_for({"output_matches": "."}, holds=outcome == "whole")


@dataclass(kw_only=True, eq=False)
class PrefixHolds(Fact):
    """A provider caches a request only as far as it repeats the one before."""

    varying: tuple[str, ...]

    def observe(self, session: "Session") -> Observation:
        if len(requests := session.sight.main[:2]) < 2:
            raise not_observed("there was no second request")
        first, second = map(self._prefix, requests)
        if changed := [name for name in first if first[name] != second[name]]:
            return self.seen("breaks", f"its {changed[0]} changed between the first two requests")
        return self.seen("holds")

    def _prefix(self, request: ModelRequest) -> dict[str, str]:
        body = request.body
        system = body.get("system") or body.get("instructions") or body.get("systemInstruction")
        parts = {"tools": json.dumps(body.get("tools")), "system prompt": json.dumps(system)}
        noise = "|".join([*self.varying, r'(, )?"cache_control": \{[^}]*\}'])
        return {name: re.sub(noise, "", text) for name, text in parts.items()}


@dataclass(kw_only=True, eq=False)
class DefaultMode(Fact):
    def observe(self, session: "Session") -> Observation:
        if not (mode := session.bare.evidence.transcripts[0].permission_mode):
            raise not_observed("the CLI does not tell it")
        return self.seen(mode)


@dataclass(kw_only=True, eq=False)
class AddedTokens(Fact):
    most: int

    def observe(self, session: "Session") -> Observation:
        with_setup, without = (json.dumps(s.main[0].body) for s in (session.sight, session.bare))
        added = max(0, len(with_setup) - len(without)) // CHARACTERS_A_TOKEN
        evidence = f"the setup adds about {added:,} tokens to each request"
        if added <= self.most:
            return self.seen("within", evidence)
        return self.seen("over", finding=f"{evidence}, and flipwatch.yaml allows {self.most:,}")


@dataclass(kw_only=True, eq=False)
class IsLoaded(Fact):
    element: SettingsFile

    def observe(self, session: "Session") -> Observation:
        file = self.element
        worked, idle = session.effects_of(file.file)
        if worked:
            return self.seen("loaded")
        if not file.fault and idle < 2:
            raise not_observed("too little in it would show")
        finding = f"{file.file} is ignored whole" + (f": {file.fault}" if file.fault else "")
        mend = "mend the JSON" if file.fault else "look for a value of the wrong type"
        evidence = f"none of its {idle} hooks and rules has any effect" if idle else ""
        return self.seen("dropped", evidence, finding=finding, mend=mend)


@dataclass(kw_only=True, eq=False)
class Vanished(Fact):
    """In the baseline, and no longer in the repository. Its id was only a label."""

    baseline: Baseline

    def observe(self, session: "Session") -> Observation:
        if re.fullmatch(_OF_OTHERS, self.id):
            return self.seen(MOVED, "there is nothing left for it to show")
        if successor := self.successor(session):
            return self.seen(MOVED, f"`{successor.id}` now does the same")
        owners = (f for f in session.vanished if self.id.startswith(f"{f.id}/"))
        if owner := next((each for each in owners if each.id.count("/") == 1), None):
            return self.seen(str(session.outcome(owner)), cause=owner.id)
        if tools := self._other_tools(session):
            tool = self.id.split("/")[2]
            return self.seen(GONE, f"the hook now matches {', '.join(tools)}, and not `{tool}`")
        if idle := self._now_idle(session):
            return self.seen(GONE, f"its matcher is now `{idle.matcher}`, which no call here fits")
        server = f"server/{self.id.split('/')[1]}" if self.id.startswith("mcp/") else None
        lost = (f.id for f in session.vanished if f.id == server and session.outcome(f) == GONE)
        return self.seen(GONE, "nothing in the repository takes its place", cause=next(lost, None))

    def ran_before(self, tool: str) -> bool:
        own = re.fullmatch(_HOOK_ON_A_TOOL, self.id)
        return bool(own and own[1].lower().startswith(("pre", "before")) and own[2] == tool)

    def _now_idle(self, session: "Session") -> Hook | None:
        """The same hook, if its matcher names none of the tools that the audit calls."""
        own = re.fullmatch(_HOOK_ON_A_TOOL, self.id)
        if not own or (name := f"hook/{own[1]}/{own[3]}") in session.recorded:
            return None
        same = (it.element for it in session.present if it.id == name)
        return next((it for it in same if isinstance(it, Hook) and it.matcher), None)

    def _other_tools(self, session: "Session") -> list[str]:
        """The tools that this hook still has, if it is only its matcher that changed."""
        if not (own := re.fullmatch(_HOOK_ON_A_TOOL, self.id)):
            return []
        hooks = (re.fullmatch(_HOOK_ON_A_TOOL, fact.id) for fact in session.present)
        same = (hook for hook in hooks if hook and hook.group(1, 3) == own.group(1, 3))
        return sorted(f"`{hook[2]}`" for hook in same)

    def successor(self, session: "Session") -> Fact | None:
        marks = set(str(self.baseline.figures.get("text", "")).split())
        sort, place = self.id.partition("/")[0], self.id.rpartition("/")[0]
        for fact in session.present:
            same_text = not marks.isdisjoint(map(mark, fact.lines))
            # A hook or a server has no text of its own that a change of command would keep.
            is_new = fact.id not in session.recorded and fact.id.rpartition("/")[0] == place
            fits = (
                is_new and (same_text or sort == "hook")
                if sort in ("hook", "server")
                else same_text
            )
            if self.baseline.expected in STRICTNESS:  # an action on something that was renamed
                same_tool = fact.id.split("/")[::2] == self.id.split("/")[::2]
                fits = same_tool and fact.id not in session.recorded
            if fits and session.outcome(fact) in (self.baseline.expected, "whole"):
                return fact
        return None
