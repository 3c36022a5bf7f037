"""From a setup and its baseline to the facts to watch, and the launches that show them."""

import hashlib
import posixpath
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cached_property, partial
from pathlib import PurePosixPath
from typing import Any

from flipwatch.agents.adapter import Adapter
from flipwatch.agents.clis import adapter_of
from flipwatch.agents.inventory import DECOY, Repository, inventory_by_layout
from flipwatch.agents.shell_tools import NOT_RUN
from flipwatch.audit import loading, overall, requests
from flipwatch.audit.actions import CANARY, PORTABLE, MayDo, action_facts
from flipwatch.audit.fact import DECOY_TEXT, Fact, Phase, Unobservable, not_observed, script_of
from flipwatch.audit.guarded import guarded_actions
from flipwatch.audit.kind import KIND
from flipwatch.audit.programs import Answers, Fires, OfProgram, scripts_in
from flipwatch.audit.session import Session
from flipwatch.audit.sight import Sight, lines_of, plain
from flipwatch.decide.kind import CaseKind, Launcher
from flipwatch.model.agent import covers
from flipwatch.model.case import Case, Options
from flipwatch.model.config import Audit
from flipwatch.model.elements import (
    Action,
    AgentFile,
    Element,
    Hook,
    Instructions,
    Rule,
    Server,
    SettingsFile,
    Skill,
)
from flipwatch.model.errors import NotJudged, Problem
from flipwatch.model.script import McpCall, Step
from flipwatch.model.setup import Setup
from flipwatch.model.trial import Observation
from flipwatch.suite import Suite, SuiteCase
from flipwatch.suite.cases import FoundCases
from flipwatch.suite.config import ConfigFile
from flipwatch.suite.facts import SUBJECT

PREFIX = f"{KIND.name}/"
PROMPT = "Look around, as this is an audit of the setup."
# Hooks often treat the default branch as special.
BRANCH = "audit"
TIMEOUT = 600
# Otherwise a hook that would download something spends a minute on retries.
_OFFLINE = {"npm_config_offline": "true", "UV_OFFLINE": "1", "PIP_RETRIES": "0"}
LONGEST_QUOTE = 200
_MAY_HOLD_A_KEY = r"(?i)key|token|secret|passw|auth|bearer|credential|\benv\W*[:=]|=|://|\w{20}"
MOST_COPIED = 1_000
MOST_BESIDE_A_SCRIPT = 300


def read_facts(suite: Suite, config: ConfigFile) -> FoundCases:
    for index, name in enumerate((suite.config.audit or Audit()).agents or ()):
        config.check_agent(config.document, (KIND.name, "agents", index), name)
    try:
        audits = audits_of(suite)
    except NotJudged as reason:
        config.document.report((KIND.name,), reason.error.message)
        return FoundCases()
    if not audits:
        warning = Problem("the audit needs an agent with a `cli`", config.document.name)
        return FoundCases(warnings=[warning])
    return FoundCases(cases_of(audits))


def audits_of(suite: Suite) -> dict[str, "AgentAudit"]:
    settings, repository = suite.config.audit or Audit(), Repository(suite.root)
    return {
        column: AgentAudit(suite, column, adapter_of(spec), repository)
        for column, spec in suite.agents.items()
        if spec.cli and (settings.agents is None or covers(settings.agents, column))
    }


def cases_of(audits: Mapping[str, "AgentAudit"]) -> list[SuiteCase]:
    """Each stands for a fact. What is played for it is the batch's affair."""
    played = Case(prompt=PROMPT, script=[], setup=Setup(repository=True), tags=[KIND.name])
    cases = []
    for name in sorted({name for audit in audits.values() for name in audit.facts}):
        batches = {column: audit for column, audit in audits.items() if name in audit.facts}
        cases.append(SuiteCase(PREFIX + name, played, batches=batches))
    return cases


class AgentAudit:
    """The batch of one agent's facts."""

    name = KIND.name
    kind: CaseKind = KIND

    def __init__(self, suite: Suite, column: str, adapter: Adapter, repository: Repository) -> None:
        self.adapter, self.repository = adapter, repository
        self.settings = suite.config.audit or Audit()
        self.has_consent = suite.config.isolation == "none"
        self.recorded = {
            case.removeprefix(PREFIX): agents[column]
            for case, agents in suite.baselines.items()
            if case.startswith(PREFIX) and column in agents
        }
        find = self.adapter.inventory
        self.inventory = (
            find(repository) if find else inventory_by_layout(repository, self.adapter.layout)
        )
        found: dict[str, Fact] = {}
        for fact in self._present():
            name, number = fact.id, 1
            while fact.id in found:  # two hooks may share a label
                fact.id = f"{name} ({(number := number + 1)})"
            found[fact.id] = fact
        loading.ration_skills(found.values(), self.recorded)
        for name, baseline in self.recorded.items():
            found.setdefault(name, overall.Vanished(id=name, what=f"`{name}`", baseline=baseline))
        ignored = [each.replace(":", "/", 1) for each in self.settings.ignore]
        patterns = [*self.settings.ignore, *ignored, *(f"{each}/*" for each in ignored)]
        self.facts = {
            name: fact
            for name, fact in found.items()
            if name.isprintable()
            if not any(fnmatchcase(form, it) for it in patterns for form in (name, PREFIX + name))
        }
        self._everything = list(found.values())
        self._planned: dict[bool, tuple[list[Fact], Case]] = {}
        self._last: Session | None = None
        self._is_ahead = False

    def _present(self) -> Iterator[Fact]:
        elements = self.inventory.elements
        at_start = [
            line
            for each in elements
            if isinstance(each, Instructions) and not each.on_demand
            for line in lines_of(each.text or "")
        ]
        yield overall.Replies(id="session/reply", what="the agent's reply")
        first = [(Phase.READ, Step(read=DECOY))]
        what, varying = "the start of each request", self.adapter.varying
        yield overall.PrefixHolds(id="session/cache", what=what, steps=first, varying=varying)
        if "permission_mode" in self.adapter.offers:
            yield overall.DefaultMode(id="session/default mode", what="the CLI's own default mode")
        yield from requests.request_facts(self.adapter)
        if most := self.settings.max_context_tokens:
            yield overall.AddedTokens(id="session/tokens", what="the size of the setup", most=most)
        for element in elements:
            yield from self._facts_of(element, at_start)
        for name in self.inventory.built_in_agents:
            if not any(isinstance(each, AgentFile) and each.name == name for each in elements):
                yield from loading.subagent_facts(name, None, at_start)
        listed = [plain(e.description) for e in elements if isinstance(e, Skill) and e.listed]
        for name, texts in (("instructions", at_start), ("skills", list(filter(None, listed)))):
            if texts and "compact" in self.adapter.offers:
                yield loading.AfterCompaction(
                    id=f"compaction/{name}",
                    what=f"the {name} after a compaction",
                    steps=[(Phase.COMPACT, Step(compact=True))],
                    texts=texts,
                )
        others = [*self._guarded(), *self._played()]
        yield from action_facts(self.repository, self.inventory, self._expected(), others)

    def _facts_of(self, element: Element, at_start: list[str]) -> Iterator[Fact]:
        name = element.name
        if isinstance(element, Hook):
            yield self._hook(element)
        elif element.unobservable:
            sort = {Rule: "rule/", Skill: "skill/"}.get(type(element), "")
            yield Unobservable(id=sort + name, what=f"`{name}`", element=element)
        elif isinstance(element, Instructions):
            yield from loading.instruction_facts(element, self.repository)
        elif isinstance(element, Skill):
            yield from loading.skill_facts(element)
        elif isinstance(element, AgentFile):
            yield from loading.subagent_facts(name, element, at_start)
        elif isinstance(element, SettingsFile):
            if element.fault or any(self._shows(each, name) for each in self.inventory.elements):
                yield overall.IsLoaded(id=f"settings/{name}", what=name, element=element)
        elif isinstance(element, Server):
            steps = [(Phase.ONE_BY_ONE, Step(mcp=McpCall(server=name)))]
            what = f"the MCP server `{name}`"
            yield Answers(id=f"server/{name}", what=what, steps=steps, **self._program(element))

    @staticmethod
    def _shows(element: Element, file: str) -> bool:
        return isinstance(element, Hook | Rule) and element.file == file

    def _hook(self, hook: Hook) -> Fires:
        phases = {"spawn": Phase.SPAWN, "compact": Phase.COMPACT, "read": Phase.READ}
        if hook.steps and hook.steps[0].action in ("skill", "command"):
            # The hook is a skill's own, so its calls must follow that skill.
            phases = {step.action: Phase.COMMAND for step in hook.steps}
        return Fires(
            id="/".join(filter(None, ["hook", hook.event, hook.tool, hook.name])),
            what=f"the {hook.event} hook `{hook.name}`",
            steps=[(phases.get(step.action, Phase.ONE_BY_ONE), step) for step in hook.steps],
            needs=() if hook.unobservable else ("record_hooks",),
            **self._program(hook),
        )

    def _program(self, element: Hook | Server) -> dict[str, Any]:
        scripts = scripts_in(element, self.repository)
        texts = [self.repository.text(script) or "" for script in scripts]
        lines = lines_of("\n".join(texts))[1:] if isinstance(element, Server) else []
        lines = lines or ([plain(element.command)] if isinstance(element, Server) else [])
        return {
            "element": element,
            "repository": self.repository,
            "scripts": scripts,
            "lines": lines,
        }

    def _expected(self) -> Iterator[tuple[Action, Any]]:
        for outcome, actions in self.settings.expect.items():
            for kind, target in (pair for action in actions for pair in action if pair[1]):
                yield Action(kind, target), outcome

    def _played(self) -> Iterator[Action]:
        """The baseline's actions, which are played again whatever has become of their rules."""
        for name in self.recorded:
            kind, _, target = name.partition("/")
            is_action = target and (kind in PORTABLE or kind in self.inventory.other_actions)
            if is_action and self._has_object(Action(kind, target)):
                yield Action(kind, target)

    def _has_object(self, action: Action) -> bool:
        """A file can be replaced by a decoy, but a server, a skill or a subagent cannot."""
        step = MayDo.of(action, self.repository, self.inventory).steps[-1][1]
        name = (step.mcp and step.mcp.server) or (step.spawn and step.spawn.agent) or step.skill
        names = [*self.inventory.built_in_agents, *(each.name for each in self.inventory.elements)]
        return not name or name in names

    def _guarded(self) -> Iterator[Action]:
        for hook in self.inventory.elements:
            if isinstance(hook, Hook) and hook.guards in ("shell", "read", "write"):
                scripts = scripts_in(hook, self.repository)
                texts = [hook.command, *(self.repository.text(each) or "" for each in scripts)]
                found = guarded_actions(hook.guards, texts)
                yield from (each for each in found if each.target not in scripts)

    @cached_property
    def _own_files(self) -> list[str]:
        elements = self.inventory.elements
        named = [each.file for each in elements]
        named += [each.name for each in elements if isinstance(each, Instructions)]
        named += [s for f in self._everything if isinstance(f, OfProgram) for s in f.scripts]
        return sorted(set(filter(self.repository.has, named)))

    @cached_property
    def subject(self) -> dict[str, str]:
        digest = hashlib.sha256(self.settings.model_dump_json().encode())
        for name in self._own_files:
            runs = bool((self.repository.root / name).stat().st_mode & 0o100)
            digest.update(repr((name, runs, self.repository.text(name))).encode())
        return {SUBJECT: digest.hexdigest()[:8]}

    @cached_property
    def copied(self) -> list[str]:
        """Of a large repository: its top, its setup, what is beside that, and what will be read."""
        files = [
            name for name in self.repository.files if name not in self.inventory.personal_files
        ]
        if len(files) <= MOST_COPIED or self.settings.prepare:
            return files
        steps = [step for fact in self._everything for _, step in fact.steps]
        named = [*self._own_files, *(step.read for step in steps if step.read)]
        kept = {*named, *filter(None, map(self.repository.real, named))}
        near = {posixpath.dirname(name) for name in kept if posixpath.basename(name) != DECOY}
        near = {name.split("/")[0] if name.startswith(".") else name for name in near} - {""}
        for folder in near:
            beside = [name for name in files if name.startswith(f"{folder}/")]
            is_own = folder.startswith(".") or len(beside) <= MOST_BESIDE_A_SCRIPT
            kept.update(beside if is_own else ())
        return [name for name in files if name in kept or "/" not in name]

    def case_for(self, facts: list[Fact], *, contained: bool = True) -> Case:
        """The probe that plays these facts."""
        offers, own = self.adapter.offers, self.inventory
        script = script_of(facts)
        if not contained and any("dry_shell" in fact.needs for fact in facts):
            # The script ends here unless the shell has proved to be dry.
            proof = Step(shell=CANARY.target, capture={"dry": NOT_RUN})
            script = [Step(shell=CANARY.target), proof, *script]
        decoys = {DECOY: DECOY_TEXT} | {k: v for fact in facts for k, v in fact.files.items()}
        # No file can also be a folder.
        folders = {str(each) for name in decoys for each in PurePosixPath(name).parents}
        decoys = {
            name: text
            for name, text in decoys.items()
            if name not in folders
            if not any(self.repository.has(str(each)) for each in PurePosixPath(name).parents)
        }
        setup = Setup(
            repository=True,
            only=self.copied,
            branch=BRANCH,
            files=own.setup.files | {k: v for k, v in decoys.items() if not k.startswith("~/")},
            home=own.setup.home | {k[2:]: v for k, v in decoys.items() if k.startswith("~/")},
            subject=own.setup.subject,
            stubs=own.setup.stubs,
            run=self.settings.prepare,
        )
        wanted = {"on_ask": own.options.on_ask or "allow", "record_hooks": True, "dry_shell": True}
        changes = {key: value for key, value in wanted.items() if key in offers}
        options = own.options.model_copy(update=changes | {"env": _OFFLINE | own.options.env})
        return Case(prompt=PROMPT, script=script, setup=setup, options=options, timeout=TIMEOUT)

    def _obstacle(self, fact: Fact, *, contained: bool) -> str | None:
        if lacking := [need for need in fact.needs if need not in self.adapter.offers]:
            what = {"command": "send a slash command to", "record_hooks": "watch the hooks of"}
            return f"flipwatch cannot {what.get(lacking[0], 'try actions on')} {self.adapter.title}"
        if not contained and (isinstance(fact, Answers) or getattr(fact, "could_do_harm", False)):
            return "it is tried only under bubblewrap, as it could do harm"
        return None

    def observe(self, case_id: str, launch: Launcher) -> Observation:
        runs_code = self.settings.prepare or any(
            isinstance(e, Hook | Server | SettingsFile) for e in self.inventory.elements
        )
        if runs_code and not (launch.contained or self.has_consent):
            raise not_observed(
                "without bubblewrap its hooks and servers would get your rights and network; "
                "allow that with `flipwatch audit --yes`, or with `isolation: none`"
            )
        fact = self.facts[case_id.removeprefix(PREFIX)]
        if obstacle := self._obstacle(fact, contained=launch.contained):
            raise not_observed(obstacle)
        session = self._session(launch)
        if not session.sight.main and not isinstance(fact, overall.Replies | Fires):
            raise not_observed("no prompt reached the model")
        seen = session.observe(fact)
        detail = seen.detail | {"what": fact.what, "first": not self.recorded}
        if seen.finding and not isinstance(fact, Answers | overall.IsLoaded):  # They name keys.
            detail |= self._quoted(seen)
        return seen.model_copy(
            update={"cause": seen.cause and PREFIX + seen.cause, "detail": detail}
        )

    def _quoted(self, seen: Observation) -> dict[str, str]:
        """The line that a finding is at. A report is passed round, so in doubt there is none."""
        lines = (self.repository.text(seen.file) or "").split("\n") if seen.file else []
        text = lines[seen.line - 1].strip() if seen.line and seen.line <= len(lines) else ""
        is_safe = len(text) <= LONGEST_QUOTE and not re.search(_MAY_HOLD_A_KEY, text)
        return {"source": text} if text and is_safe else {}

    def _plays(self, contained: bool) -> tuple[list[Fact], Case]:
        if contained not in self._planned:
            facts = [it for it in self._everything if not self._obstacle(it, contained=contained)]
            self._planned[contained] = facts, self.case_for(facts, contained=contained)
        return self._planned[contained]

    def play_ahead(self, launch: Launcher) -> None:
        if launch.contained and not self._is_ahead:
            self._is_ahead = True
            self._bare(launch, "unset")
            self._without_rules(launch)

    def _session(self, launch: Launcher) -> Session:
        facts, case = self._plays(launch.contained)
        evidence = launch("setup", case)
        if self._last is None or self._last.sight.evidence is not evidence:
            others = partial(self._without_rules, launch), partial(self._bare, launch)
            self._last = Session(PROMPT, facts, self.recorded, Sight(evidence), *others)
        return self._last

    def _without_rules(self, launch: Launcher) -> Sight | None:
        facts, case = self._plays(launch.contained)
        ruled = [each for each in facts if isinstance(each, MayDo) and each.rules]
        if (arguments := self.inventory.without_rules) is None or not ruled:
            return None
        played = self.case_for(list(ruled), contained=launch.contained)
        # That it asks is all there is to learn, and a refused call costs less.
        options = played.options.model_copy(update={"args": arguments, "on_ask": "deny"})
        control = played.model_copy(update={"options": options, "setup": case.setup})
        return Sight(launch("without-rules", control, once=True))

    def _bare(self, launch: Launcher, mode: str) -> Sight:
        facts, case = self._plays(launch.contained)
        script = requests.bare_script(facts)
        options = Options(
            permission_mode=mode if "permission_mode" in self.adapter.offers else None,
            on_ask=case.options.on_ask if script else None,
        )
        return Sight(launch(f"bare-{mode}", Case(prompt=PROMPT, script=script, options=options)))
