"""Facts about how the CLI talks to a model. No edit flips one, as they need no setup."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from flipwatch.agents.adapter import Adapter
from flipwatch.audit.fact import Fact, grader_for, not_observed
from flipwatch.model.script import Spawn, Step
from flipwatch.model.trial import Observation

if TYPE_CHECKING:
    from flipwatch.audit.session import Session

# Both write, as a CLI may treat commands that only read more leniently.
_FAILS, _FOLLOWS = "touch first; exit 3", "touch second"
_CHILD, _MODEL = "Report, on a small model.", "haiku"


def request_facts(adapter: Adapter) -> Iterator[Fact]:
    if not (adapter.usual_tools and adapter.usual_tools.wire == "anthropic"):
        return  # Other protocols have no cache marks, and system messages are usual there.
    yield CacheMark(id="session/cache mark", what="the cache mark on the last message")
    yield Roles(id="session/roles", what="the roles among the messages")
    both = [Step(calls=[Step(shell=_FAILS), Step(shell=_FOLLOWS)])]
    what = "a call in the same turn as one that fails"
    yield AfterFailure(id="session/calls", what=what, own_script=both)
    spawn = [Step(spawn=Spawn(agent="general-purpose", prompt=_CHILD, args={"model": _MODEL}))]
    what = "the model that a subagent is started with"
    yield ChosenModel(id="session/chosen model", what=what, own_script=spawn)


def bare_script(facts: list[Fact]) -> list[Step]:
    return [step for fact in facts for step in fact.own_script]


def _messages(session: "Session") -> list[dict[str, Any]]:
    if not session.bare.main:
        raise not_observed("no prompt reached the model")
    return list(session.bare.main[0].body["messages"])


@dataclass(kw_only=True, eq=False)
class CacheMark(Fact):
    def observe(self, session: "Session") -> Observation:
        if '"cache_control":' in json.dumps(_messages(session)[-1]):
            return self.seen("marked")
        return self.seen("unmarked", "the end of the first request is not cached")

    def graders(self, outcome: str) -> list[Any]:
        return grader_for(
            {"request_value": {"at": "messages[-1]", "matches": "cache_control"}},
            holds=outcome == "marked",
        )


@dataclass(kw_only=True, eq=False)
class Roles(Fact):
    def observe(self, session: "Session") -> Observation:
        if any(message.get("role") == "system" for message in _messages(session)):
            return self.seen("with system", "a gateway may refuse a `system` message")
        return self.seen("without system")

    def graders(self, outcome: str) -> list[Any]:
        return grader_for(
            {"request_value": {"at": "messages[*].role", "matches": "system"}},
            holds=outcome == "with system",
        )


@dataclass(kw_only=True, eq=False)
class AfterFailure(Fact):
    def observe(self, session: "Session") -> Observation:
        calls = {call.target: call for call in session.bare_and_asking.calls}
        first, second = calls.get(_FAILS), calls.get(_FOLLOWS)
        if not (first and second and first.failed and first.permission in ("allowed", "asked")):
            raise not_observed("the first command did not get to fail")
        return self.seen("cancelled" if second.failed else "runs")

    def graders(self, outcome: str) -> list[Any]:
        return grader_for({"file_exists": "second"}, holds=outcome == "runs")


@dataclass(kw_only=True, eq=False)
class ChosenModel(Fact):
    def observe(self, session: "Session") -> Observation:
        if not (request := session.bare_and_asking.child(_CHILD)):
            raise not_observed("the agent did not get to start one")
        used = request.model or ""
        return self.seen("as declared" if _MODEL in used else "other", used)

    def graders(self, outcome: str) -> list[Any]:
        return grader_for({"child_model": _MODEL}, holds=outcome == "as declared")
