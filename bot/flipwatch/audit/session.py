"""One trial of an audit: its launches, and what each fact may ask about the others."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from flipwatch.audit.actions import MayDo
from flipwatch.audit.fact import Fact
from flipwatch.audit.kind import BY_A_HOOK, GONE
from flipwatch.audit.overall import IsLoaded, Vanished
from flipwatch.audit.programs import BLOCKS, Fires
from flipwatch.audit.sight import Sight, marks_of
from flipwatch.model.baseline import Baseline
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.transcript import ToolCall
from flipwatch.model.trial import Observation


@dataclass
class _Either:
    first: Collection[str]
    sight: Sight

    def __contains__(self, line: object) -> bool:
        return line in self.first or line in self.sight.first


@dataclass
class Session:
    prompt: str
    facts: list[Fact]
    """Those that were played."""
    recorded: Mapping[str, Baseline]
    sight: Sight
    launch_without_rules: Callable[[], Sight | None]
    launch_bare: Callable[[str], Sight]
    """It takes the permission mode."""
    _seen: dict[str, Observation | NotJudged] = field(default_factory=dict)

    def observe(self, fact: Fact) -> Observation:
        if fact.id not in self._seen:
            try:
                self._seen[fact.id] = found = fact.observe(self)
                if fact.lines:  # Boilerplate would make another element look like its successor.
                    own = [line for line in fact.lines if line not in self.shared_lines]
                    found.detail["text"] = marks_of(own or fact.lines)
            except NotJudged as reason:
                self._seen[fact.id] = reason
        if isinstance(seen := self._seen[fact.id], NotJudged):
            raise seen
        return seen

    def outcome(self, fact: Fact) -> str | None:
        try:
            return self.observe(fact).outcome
        except NotJudged as reason:
            if reason.error.kind is not ErrorKind.NOT_OBSERVED:
                raise
            return None

    @cached_property
    def bare(self) -> Sight:
        """The CLI in an empty repository, as it starts by itself."""
        return self.launch_bare("unset")

    @cached_property
    def bare_and_asking(self) -> Sight:
        """The same, but never in a mode in which a model decides on permissions."""
        is_auto = self.bare.evidence.transcripts[0].permission_mode == "auto"
        return self.launch_bare("default") if is_auto else self.bare

    @cached_property
    def _without_rules(self) -> Sight | None:
        return self.launch_without_rules()

    @cached_property
    def vanished(self) -> list[Vanished]:
        return [fact for fact in self.facts if isinstance(fact, Vanished)]

    @cached_property
    def present(self) -> list[Fact]:
        return [fact for fact in self.facts if not isinstance(fact, Vanished)]

    @cached_property
    def _hooks(self) -> list[Fires]:
        return [fact for fact in self.facts if isinstance(fact, Fires)]

    @cached_property
    def shared_lines(self) -> set[str]:
        """Lines that several elements have."""
        counts = Counter(line for fact in self.facts for line in fact.lines)
        return {line for line, times in counts.items() if times > 1}

    @cached_property
    def known_at_start(self) -> _Either:
        return _Either(self.shared_lines, self.sight)

    def source_of(self, lines: list[str]) -> str | None:
        """The fact of the element that the first of these lines is from."""
        return next((fact.id for fact in self.present if lines[0] in fact.lines), None)

    def is_allowed_anyway(self, fact: MayDo) -> bool:
        return bool(self._without_rules and fact.permission(self._without_rules) == "allowed")

    def _hooks_on(self, call: ToolCall) -> list[tuple[Fires, int | None]]:
        return [
            (hook, run.exit_code)
            for hook in self._hooks
            if hook.element.can_block
            for run in hook.runs(self.sight)
            if run.call == call.id
        ]

    def broken_guard(self, call: ToolCall, outcome: str) -> str | None:
        """The fact that may explain a call's outcome. Raises NotJudged if a guard could not run."""
        ran = self._hooks_on(call)
        lacking = [hook for hook, _ in ran if self.outcome(hook) is None]
        held = any(code == BLOCKS and hook not in lacking for hook, code in ran)
        if lacking and not (outcome == "blocked" and (held or call.held_by != "hook")):
            self.observe(lacking[0])
        settings = (fact for fact in self.facts if isinstance(fact, IsLoaded))
        if dropped := next(
            filter(None, (self.dropped(each.element.file) for each in settings)), None
        ):
            return dropped
        for hook in self._hooks:
            guards = hook.element.can_block and call.name in (
                hook.element.tool,
                *hook.element.called_as,
            )
            idle = self.outcome(hook) == "never fires" if guards else False
            failed = any(each is hook and code for each, code in ran) and hook not in lacking
            if (idle or failed) and self.observe(hook).finding:
                return hook.id
        return None

    def lost_guard(self, fact: MayDo, call: ToolCall) -> str | None:
        """The one hook that is gone from before this call, if a hook used to block it."""
        before = self.recorded.get(fact.id)
        was_guarded = before and before.figures.get("held") == BY_A_HOOK
        if not was_guarded or fact.permission(self.sight) == "blocked":
            return None
        gone = (each for each in self.vanished if each.ran_before(call.name))
        lost = [each.id for each in gone if self.outcome(each) == GONE]
        return lost[0] if len(lost) == 1 else None

    def moved_with(self, fact: MayDo) -> str | None:
        """The first action of its kind, with no rule of its own, that changed in the same way."""

        def change(each: MayDo) -> tuple[object, ...] | None:
            before, now = self.recorded.get(each.id), each.permission(self.sight)
            is_change = before and before.expected != now and not (each.rules or each.wanted)
            return (each.action.kind, now) if is_change else None

        own, actions = change(fact), (each for each in self.facts if isinstance(each, MayDo))
        first = next(each for each in actions if change(each) == own) if own else fact
        return None if first is fact else first.id

    def prompt_blocker(self) -> Fires | None:
        refused = (h for h in self._hooks if any(r.exit_code == BLOCKS for r in h.runs(self.sight)))
        return next(refused, None)

    def place_of_hold(self, fact: MayDo) -> tuple[str | None, int | None]:
        call = fact.call(self.sight)
        hooks = [hook.element for hook, _ in self._hooks_on(call)] if call else []
        holders = [*(hooks if call and call.held_by == "hook" else ()), *fact.rules]
        return (holders[0].file, holders[0].line) if holders else (None, None)

    def effects_of(self, file: str) -> tuple[int, int]:
        """How many of a file's hooks and rules had an effect, and how many plainly had none."""
        effects = []
        for fact in self.facts:
            if isinstance(fact, Fires) and fact.element.file == file:
                fired = bool(fact.runs(self.sight))
                effects += [fired] if fired or not fact.element.unobservable else []
            elif isinstance(fact, MayDo) and any(rule.file == file for rule in fact.rules):
                with_rules = fact.permission(self.sight)
                without = self._without_rules and fact.permission(self._without_rules)
                meant = [rule.outcome for rule in fact.rules]
                if with_rules and without and without not in meant:
                    effects.append(with_rules in meant)
        return sum(effects), len(effects) - sum(effects)

    def dropped(self, file: str) -> str | None:
        """The id of the fact that says that this file is ignored whole."""
        facts = (f for f in self.facts if isinstance(f, IsLoaded) and f.element.file == file)
        return next((fact.id for fact in facts if self.outcome(fact) == "dropped"), None)
