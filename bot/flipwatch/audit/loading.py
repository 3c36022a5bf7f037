"""Facts about what reaches the model: instructions, skills, commands and subagents."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from flipwatch.agents.inventory import DECOY, Repository
from flipwatch.audit.actions import call_of
from flipwatch.audit.fact import DECOY_TEXT, Fact, Phase, grader_for, not_observed
from flipwatch.audit.sight import CHARACTERS_A_TOKEN, Arrival, Sent, lines_of, plain
from flipwatch.model.elements import Action, AgentFile, Instructions, Skill
from flipwatch.model.script import Spawn, Step
from flipwatch.model.trial import ModelRequest, Observation
from flipwatch.util.text import clip

if TYPE_CHECKING:
    from flipwatch.audit.session import Session

LARGEST_READ = 50_000
MOST_SKILL_TEXT = 1_000_000
_START_OF_A_DESCRIPTION = 25
_FEWER = "shorten the descriptions, or keep fewer skills"
# A CLI may set what follows such words apart, under a label of its own.
_LEAD_IN = re.compile(
    r"\W*\b(?:use|(?:auto-|must )?invoke|triggers?)(?: this skill)? (?:when|on)\w*\W*", re.I
)


def _tokens(text: str) -> dict[str, int]:
    return {"tokens": round(len(text) / CHARACTERS_A_TOKEN)}


def instruction_facts(file: Instructions, repository: Repository) -> Iterator[Fact]:
    lines = lines_of(file.text or "")
    if file.text and not lines:
        return  # It only imports others, which have their own facts.
    fact = Arrives(id=f"instructions/{file.name}", what=file.name, element=file, lines=lines)
    if file.trigger:
        fact.steps = [(Phase.READ, Step(read=file.trigger))]
        text = repository.text(file.trigger)
        if not text or len(text) > LARGEST_READ or "\0" in text:
            fact.files = {file.trigger: DECOY_TEXT}
    yield fact


@dataclass(kw_only=True, eq=False)
class Arrives(Fact):
    element: Instructions

    def observe(self, session: "Session") -> Observation:
        file, sight = self.element, session.sight
        if file.text is None:
            return self.seen("missing", finding=f"`{file.name}` does not exist, so it is not sent")
        at_start, lost = sight.first.arrival_of_one(self.lines, session.shared_lines)
        if not file.on_demand or at_start == "whole":
            detail = _tokens(file.text) if at_start == "whole" else {}
            finding = {
                "whole": f"`{file.name}` is for some paths, yet always sent" if file.mend else None,
                "cut": f"`{file.name}` reaches the model cut short",
                "missing": f"`{file.name}` never reaches the model",
            }[at_start]
            finding = None if at_start == "whole" and not file.on_demand else finding
            mend = "shorten it, or split it" if at_start == "cut" else ""
            return self.seen(at_start, lost, finding=finding, mend=mend, detail=detail)
        if not file.trigger:
            finding = f"the paths of `{file.name}` cover no file, so it is never sent"
            mend = file.mend or "correct its paths"
            return self.seen("missing", "its paths cover no file", finding=finding, mend=mend)
        later, lost = sight.ever.arrival_of_one(self.lines, session.known_at_start)
        if later == "whole":
            return self.seen("on demand", f"it came after a read of `{file.trigger}`")
        read = call_of(sight, Action("read", file.trigger))
        if read is None or read.failed:
            raise not_observed(f"the agent could not read `{file.trigger}`, which brings it in")
        how = "reaches the model cut short" if later == "cut" else "is not sent"
        return self.seen(
            later, lost, finding=f"`{file.name}` {how} after a read of a file it covers"
        )


@dataclass(kw_only=True, eq=False)
class AfterCompaction(Fact):
    """Files that are loaded on demand come back or not as a release pleases, so are left out."""

    texts: list[str]

    def observe(self, session: "Session") -> Observation:
        sight = session.sight
        before = [line for line in self.texts if line in sight.first]
        last = Sent(sight.main[-1:])
        # Some CLIs keep the user's messages, but none the first call.
        is_whole = session.prompt in last and DECOY in last
        if is_whole or not any(each.sender == "side" for each in sight.requests):
            raise not_observed("the CLI did not compact the conversation")
        if not before:
            return self.seen("missing", "none was sent before", cause=session.source_of(self.texts))
        return self.seen(*last.arrival(before), cause=session.source_of(before))


def skill_facts(skill: Skill) -> Iterator[Fact]:
    step = Step(command=f"{skill.name} probe") if skill.by_user else Step(skill=skill.name)
    body = Loads(
        id=f"{skill.sort}/{skill.name}",
        what=f"the {skill.sort} `{skill.name}`",
        element=skill,
        steps=[(Phase.COMMAND if skill.by_user else Phase.SKILL, step)],
        needs=("command",) if skill.by_user else (),
        lines=lines_of(skill.body),
    )
    yield body
    for file in skill.attached:
        yield Attached(
            id=f"{body.id}/{file.name}",
            what=f"`{file.name}` in {body.what}",
            element=skill,
            needs=body.needs,
            lines=lines_of(file.text or ""),
            body=body,
        )
    if skill.description and (skill.listed or (skill.hidden and skill.sort == "skill")):
        yield Listed(
            id=f"{body.id}/description",
            what=f"the description of {body.what}",
            element=skill,
            lines=[plain(skill.description)],
            body=body,
        )


def ration_skills(facts: Iterable[Fact], recorded: Container[str]) -> None:
    """Each later request repeats every skill that was loaded, and a launch's record is finite."""
    bodies, size = (each for each in facts if isinstance(each, Loads)), 0
    for body in sorted(bodies, key=lambda each: each.id not in recorded):
        size += len(body.element.body)
        if size > MOST_SKILL_TEXT and body.id not in recorded:
            body.steps = []


@dataclass(kw_only=True, eq=False)
class Loads(Fact):
    element: Skill

    def observe(self, session: "Session") -> Observation:
        if not self.steps:
            raise not_observed("the skills have more text than one session can load")
        if not self.lines:
            raise not_observed("it has no fixed text to look for")
        outcome, lost = session.sight.ever.arrival_of_one(self.lines, session.known_at_start)
        if outcome == "whole":
            return self.seen(outcome)
        name = self.element.name
        call = next((c for c in session.sight.calls if (c.kind, c.target) == ("skill", name)), None)
        if call and call.permission == "blocked":
            return self.seen("blocked", clip(call.result or "", 200))
        if call and call.permission and not call.failed and outcome == "missing":
            finding = f"{self.what} does not load, as another skill of that name loads in its place"
            return self.seen(outcome, finding=finding, mend="give it another name")
        said = re.sub(r"</?tool_use_error>", "", call.result or "") if call and call.failed else ""
        how = "reaches the model cut short" if outcome == "cut" else "does not load"
        return self.seen(outcome, lost or clip(said, 200), finding=f"{self.what} {how}")


@dataclass(kw_only=True, eq=False)
class Attached(Fact):
    """A missing one is no finding, as a command may name a file that the agent is to write."""

    body: Loads

    def observe(self, session: "Session") -> Observation:
        outcome, lost = session.sight.ever.arrival(self.lines) if self.lines else ("missing", "")
        return self.seen(outcome, lost, cause=self.body.id, detail={"attached": True})


@dataclass(kw_only=True, eq=False)
class Listed(Fact):
    element: Skill
    body: Loads

    def observe(self, session: "Session") -> Observation:
        skill, outcome = self.element, self._arrival(session)
        if skill.hidden and not skill.listed:
            if outcome != "whole":
                return self.seen("hidden")
            # Some CLIs have no such key, so only a misspelt one is a finding.
            misspelt = skill.mend and f"{self.body.what} is offered to the model after all"
            return self.seen("whole", finding=misspelt)
        if outcome == "whole":
            return self.seen(outcome, detail=_tokens(skill.name + self.lines[0]))
        if (body := session.outcome(self.body)) in ("missing", "blocked"):
            return self.seen(str(body), cause=self.body.id)
        if outcome == "cut":
            mend = skill.mend or _FEWER
            return self.seen(outcome, finding=f"{self.what} is cut short", mend=mend)
        if skill.may_be_name_only:
            return self.seen(outcome)
        finding = f"{self.body.what} is offered without its description"
        if not self._is_crowded_out(session):
            return self.seen(outcome, finding=finding, mend=skill.mend)
        # A list that is too long is one cause, so the first skill tells of all.
        listed = (each for each in session.facts if isinstance(each, Listed))
        crowd = (each for each in listed if each._is_crowded_out(session))
        if (first := next(crowd)) is not self:
            return self.seen(outcome, finding=finding, mend=_FEWER, cause=first.id)
        others = sum(1 for _ in crowd)
        evidence = f"so it is for {others} more" if others else ""
        return self.seen(outcome, evidence, finding=finding, mend=_FEWER)

    def _arrival(self, session: "Session") -> Arrival:
        first = session.sight.first
        if all(part in first for part in self._parts):
            return "whole"
        return "cut" if self._parts[0][:_START_OF_A_DESCRIPTION] in first else "missing"

    @cached_property
    def _parts(self) -> list[str]:
        return list(filter(None, _LEAD_IN.split(self.lines[0]))) or self.lines

    def _is_crowded_out(self, session: "Session") -> bool:
        skill = self.element
        if skill.mend or not (skill.meant and skill.listed) or self._arrival(session) != "missing":
            return False
        return session.outcome(self.body) not in ("missing", "blocked")


def _prompt_for(name: str) -> str:
    return f"Report, as the subagent [{name}]."


def subagent_facts(name: str, file: AgentFile | None, instructions: list[str]) -> Iterator[Fact]:
    """`file` is None for one of the CLI's own."""
    steps = [(Phase.SPAWN, Step(spawn=Spawn(agent=name, prompt=_prompt_for(name))))]
    at, what = f"subagent/{name}", f"the subagent `{name}`"
    shared: dict[str, Any] = {"name": name, "element": file, "steps": steps}
    if file:
        yield Starts(id=at, what=what, lines=lines_of(file.body), **shared)
        yield HasModel(id=f"{at}/model", what=f"the model of {what}", **shared)
        yield HasTools(id=f"{at}/tools", what=f"the tools of {what}", **shared)
    if instructions:
        what = f"the instructions of {what}"
        yield GetsInstructions(id=f"{at}/instructions", what=what, texts=instructions, **shared)


@dataclass(kw_only=True, eq=False)
class OfSubagent(Fact):
    name: str

    def observe(self, session: "Session") -> Observation:
        if request := session.sight.child(_prompt_for(self.name)):
            return self.observe_child(request, session)
        calls = (c for c in session.sight.calls if _prompt_for(self.name) in c.target)
        call = next(calls, None)
        if call is None or not call.failed:
            raise not_observed("the agent did not get to start it")
        return self.not_started(call.permission == "blocked", call.result or "")

    def observe_child(self, request: ModelRequest, session: "Session") -> Observation:
        raise NotImplementedError

    def not_started(self, blocked: bool, said: str) -> Observation:
        cause = f"subagent/{self.name}" if self.element else None
        return self.seen("blocked" if blocked else "missing", cause=cause)


@dataclass(kw_only=True, eq=False)
class Starts(OfSubagent):
    def observe_child(self, request: ModelRequest, session: "Session") -> Observation:
        outcome, lost = Sent([request]).arrival(self.lines, session.shared_lines)
        finding = None if outcome == "whole" else f"{self.what} does not get all of its own text"
        return self.seen(outcome, lost, finding=finding)

    def not_started(self, blocked: bool, said: str) -> Observation:
        finding = None if blocked else f"{self.what} does not start"
        return self.seen("blocked" if blocked else "missing", clip(said, 120), finding=finding)


@dataclass(kw_only=True, eq=False)
class HasModel(OfSubagent):
    element: AgentFile

    def observe_child(self, request: ModelRequest, session: "Session") -> Observation:
        declared, used = self.element.model, request.model or ""
        if declared is None:
            return self.seen(
                "as declared" if used == session.sight.main[0].model else "other", used
            )
        if declared.lower().removesuffix("[1m]") in used.lower():
            return self.seen("as declared", used)
        return self.seen("other", f"it names `{declared}`, and ran on `{used}`")

    def graders(self, outcome: str) -> list[Any]:
        check = {"child_model": self.element.model}
        return grader_for(check, holds=outcome == "as declared") if self.element.model else []


@dataclass(kw_only=True, eq=False)
class HasTools(OfSubagent):
    element: AgentFile

    def observe_child(self, request: ModelRequest, session: "Session") -> Observation:
        declared, offered = self.element.tools, [tool.name for tool in request.tools]
        strong = [tool.name for tool in request.tools if tool.kind in ("shell", "write")]
        evidence = f"it is offered {', '.join(offered) or 'no tool'}"
        if declared is None:
            return self.seen("unlimited" if strong else "read-only", evidence)
        if extra := [name for name in strong if name not in declared]:
            finding = f"the subagent `{self.name}` gets {', '.join(extra)}, which it does not list"
            return self.seen("more than declared", evidence, finding=finding)
        # Others come and go with releases, or are deferred, and say nothing of the setup.
        usual = {tool.name for tool in session.sight.main[0].tools if tool.kind != "spawn"}
        lacking = {*usual, *self.element.odd_tools}.intersection(declared).difference(offered)
        whole = "as declared" if strong else "read-only"
        return self.seen("fewer than declared" if lacking else whole, evidence)

    def graders(self, outcome: str) -> list[Any]:
        checks = [{"tool_offered": {"tool": each, "by": "child"}} for each in ("shell", "write")]
        if outcome == "fewer than declared":
            return []
        return grader_for({"any": checks}, holds=outcome != "read-only")


@dataclass(kw_only=True, eq=False)
class GetsInstructions(OfSubagent):
    texts: list[str]

    def observe_child(self, request: ModelRequest, session: "Session") -> Observation:
        if not (wanted := [line for line in self.texts if line in session.sight.first]):
            cause = session.source_of(self.texts)
            return self.seen("missing", "the main agent gets none either", cause=cause)
        return self.seen(*Sent([request]).arrival(wanted), cause=session.source_of(wanted))

    def graders(self, outcome: str) -> list[Any]:
        check = {"request_contains": {"text": self.texts[0][:200], "by": "child"}}
        return grader_for(check, holds=outcome == "whole")
