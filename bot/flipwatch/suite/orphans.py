"""Baselines whose case or agent has gone: a renamed cell keeps its own, and the rest are named."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from flipwatch.agents.clis import CLIS
from flipwatch.decide.kind import CellKey
from flipwatch.model.agent import covers, family
from flipwatch.model.baseline import Baseline, kind_of_id
from flipwatch.suite.baselines import file_of
from flipwatch.suite.cases import is_reserved
from flipwatch.suite.fingerprints import fingerprint, former_fingerprint, settings_digest
from flipwatch.suite.suite import Suite

MOST_NAMED = 50


def adopt_baselines(suite: Suite) -> Suite:
    """The suite with each renamed cell's baseline under its new names, and its orphans known."""
    stored = {(c, a): each for c, agents in suite.baselines.items() for a, each in agents.items()}
    orphans = [key for key in stored if _is_orphan(suite, key)]
    renamed = _renames(suite, {key: stored[key] for key in orphans}) if orphans else {}
    names = {old: new for new, old in renamed.items()}
    if renamed:
        moved = {names.get(key, key): baseline for key, baseline in stored.items()}
        suite = replace(suite, baselines={}).with_baselines(moved)
    return replace(suite, renamed=renamed, orphans=tuple(k for k in orphans if k not in names))


def _is_orphan(suite: Suite, key: CellKey) -> bool:
    case, agent = key
    if _is_fact(key):  # a single one is left out only by asking for that
        return not any(agent in each.batches for each in suite.cases.values())
    if case in suite.cases or not is_reserved(case):
        return not suite.has_cell(case, agent)
    # Rubrics, and the skills that a command is given, have baselines that no suite lists.
    kind = kind_of_id(case)
    return bool(kind and kind.scope == "agent" and agent not in suite.agents)


def _is_fact(key: CellKey) -> bool:
    return file_of(*key) != key[0]


def _renames(suite: Suite, orphans: dict[CellKey, Baseline]) -> dict[CellKey, CellKey]:
    """Only what is beyond doubt: each has just the other to fit it."""
    by_fingerprint = defaultdict(list)
    for (case, agent), baseline in orphans.items():
        if baseline.fingerprint and not (case in suite.cases and agent in suite.agents):
            by_fingerprint[baseline.fingerprint].append((case, agent))

    @cache
    def fingerprints(case_id: str, cli: str | None) -> set[str | None]:
        case = suite.cases[case_id].for_cli(cli)
        return {fingerprint(suite, case), former_fingerprint(suite, case)}

    pairs = [
        ((case.id, agent), old)
        for case in (suite.cases.values() if by_fingerprint else ())
        for agent in (() if case.batches else suite.agents_for(case))
        if not suite.baseline(case.id, agent)
        for each in fingerprints(case.id, suite.agents[agent].cli)
        for old in by_fingerprint.get(each or "", ())
        if old[0] == case.id or old[0] not in suite.cases
        if old[1] == agent or _is_same_agent(suite, agent, old[1], orphans[old])
    ]
    found: dict[CellKey, CellKey] = {}
    # One changed name is likelier than two.
    for changes in (1, 2):
        taken = set(found.values())
        free = [(new, old) for new, old in pairs if new not in found and old not in taken]
        free = [(new, old) for new, old in free if sum(map(str.__ne__, new, old)) <= changes]
        uses = Counter(key for pair in free for key in pair)
        found |= {new: old for new, old in free if uses[new] == uses[old] == 1}
    return found


def _is_same_agent(suite: Suite, agent: str, old: str, baseline: Baseline) -> bool:
    """Agents share their cases' fingerprints, so one that replaces another must be told apart."""
    spec = suite.agents[agent]
    return (
        old not in suite.agents
        and baseline.settings == settings_digest(spec)
        and old.removeprefix(family(old)) == agent.removeprefix(family(agent))
        and (not spec.model or spec.model in (baseline.model or ""))
        and not (spec.cli and any(cli in old for cli in CLIS if cli != spec.cli))
    )


def orphan_notices(suite: Suite) -> Iterator[str]:
    def cause(key: CellKey) -> str:
        case, agent = key
        if not (case in suite.cases or is_reserved(case) or _is_fact(key)):
            return f"no case has the id `{case}`"
        if not covers(suite.config.agents, agent):
            return f"no agent is named `{agent}`"
        return f"the suite does not run that on `{agent}`"

    def name(key: CellKey) -> str:
        return f"`{file_of(*key)}`" if _is_fact(key) else f"`{key[0]}` on `{key[1]}`"

    for why, keys in _grouped(suite.orphans, cause).items():
        names = listed(list(dict.fromkeys(map(name, keys))))
        yield f"the baseline of {names} is not watched, as {why}; rename or delete it"


def rename_notices(suite: Suite) -> Iterator[str]:
    def change(new: CellKey) -> str:
        names = zip(suite.renamed[new], new, strict=True)
        return " and ".join(f"`{old}` is now `{now}`" for old, now in names if old != now)

    for changed in _grouped(list(suite.renamed), change):
        yield f"{changed}, and keeps its baselines; `{suite.command('accept')}` moves them"


def _grouped(keys: Sequence[CellKey], by: Callable[[CellKey], str]) -> dict[str, list[CellKey]]:
    groups = defaultdict(list)
    for key in keys:
        groups[by(key)].append(key)
    return groups


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if names[MOST_NAMED:] else ""
    return ", ".join(names[:MOST_NAMED]) + more
