"""Which cases run on which agents."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from flipwatch.model.agent import AgentSpec, at_version, column_for, family, parse_agent
from flipwatch.model.errors import UsageError, suggestion
from flipwatch.model.report import RunOptions
from flipwatch.suite import Suite, SuiteCase


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def select_agents(suite: Suite, options: RunOptions) -> dict[str, AgentSpec]:
    columns = _named_columns(suite, options.agents) if options.agents else dict(suite.agents)
    if not options.models:
        return columns
    chosen: dict[str, AgentSpec] = {}
    for asked in options.models:
        model = suite.config.models.get(asked, asked)
        existing = {name: spec for name, spec in columns.items() if spec.model == model}
        chosen |= existing or _columns_for_new_model(columns, model, named=bool(options.agents))
    return chosen


def one_column(suite: Suite, options: RunOptions) -> tuple[str, AgentSpec]:
    """For a command that takes a single agent."""
    columns = select_agents(suite, options)
    if len(columns) > 1:
        cause = f"`{options.agents[0]}` is several columns; choose from {', '.join(columns)}"
        raise UsageError(cause)
    return next(iter(columns.items()))


def releases_asked(suite: Suite, options: RunOptions) -> dict[str, str]:
    refs = (parse_agent(text, suite.agents) for text in options.agents)
    return {ref.name: ref.release for ref in refs if ref.release}


def _named_columns(suite: Suite, selectors: list[str]) -> dict[str, AgentSpec]:
    chosen: dict[str, AgentSpec] = {}
    for selector in selectors:
        name, version = parse_agent(selector, suite.agents)
        found = [c for c in suite.agents if matches(c, [name]) or family(c) == name]
        if not found:
            raise UsageError(f"unknown agent `{name}`{suggestion(name, suite.agents)}")
        for column in found:
            spec = suite.agents[column]
            if version and not spec.cli:
                raise UsageError(f"`{column}` has no `cli`, so it has no release `{version}`")
            if version:
                spec = at_version(spec, version)
            if chosen.setdefault(column, spec) != spec:
                raise UsageError(f"a run takes one release of `{column}`; for several, use `sweep`")
    return {column: chosen[column] for column in suite.agents if column in chosen}


def _columns_for_new_model(
    columns: dict[str, AgentSpec], model: str, *, named: bool
) -> dict[str, AgentSpec]:
    families = {family(name): spec for name, spec in reversed(columns.items()) if not spec.team}
    if not families or (len(families) > 1 and not named):
        raise UsageError(f"no column has the model `{model}`; name an agent for it with `--agent`")
    return {
        column_for(name, model): spec.model_copy(update={"model": model})
        for name, spec in reversed(families.items())
    }


def select_cases(suite: Suite, options: RunOptions) -> list[SuiteCase]:
    cases = list(suite.cases.values())
    if options.cases:
        cases = [each for each in cases if _is_named(each, options.cases)]
        # With no match at all the run says NO_FIXTURES; a typo beside a match would go unseen.
        if cases and (typos := unmatched_selectors(suite, RunOptions(cases=options.cases))):
            raise UsageError(*typos)
    if options.tags:
        cases = [each for each in cases if set(each.case.tags) & set(options.tags)]
    return cases


def _is_named(case: SuiteCase, patterns: list[str]) -> bool:
    return matches(case.id, patterns) or (case.path is not None and str(case.path) in patterns)


def unmatched_selectors(suite: Suite, options: RunOptions) -> list[str]:
    tags = {tag for each in suite.cases.values() for tag in each.case.tags}
    return [
        *(
            f"no case matches `{name}`{suggestion(name, suite.cases)}"
            for name in options.cases
            if not any(_is_named(each, [name]) for each in suite.cases.values())
        ),
        *(f"no case is tagged `{t}`{suggestion(t, tags)}" for t in options.tags if t not in tags),
        *filter(None, (_cell_fault(suite, *cell) for cell in options.cells or [])),
    ]


def select_cells(suite: Suite, options: RunOptions) -> list[tuple[SuiteCase, str, AgentSpec]]:
    """Each selected case with each of its agents, in the suite's order."""
    columns = select_agents(suite, options)
    wanted = None if options.cells is None else set(options.cells)
    cells = []
    for case in select_cases(suite, options):
        allowed = set(suite.agents_for(case))
        allowed_families = set(map(family, allowed))
        for name, spec in columns.items():
            fits = name in allowed if name in suite.agents else family(name) in allowed_families
            fits &= not case.batches or name in case.batches
            if fits and (wanted is None or (case.id, name) in wanted):
                cells.append((case, name, spec))
    return cells


def parse_cells(texts: Iterable[str], suite: Suite) -> list[tuple[str, str]]:
    """Each is `CASE:AGENT`. As with cases, a typo beside a match is refused."""
    cells = [_parse_cell(text, suite) for text in texts]
    typos = [fault for cell in cells if (fault := _cell_fault(suite, *cell))]
    if 0 < len(typos) < len(cells):
        raise UsageError(*typos)
    return cells


def _parse_cell(text: str, suite: Suite) -> tuple[str, str]:
    """The agent's own name may hold a colon."""
    for agent in sorted(suite.agents, key=len, reverse=True):
        if text.endswith(f":{agent}"):
            return text.removesuffix(f":{agent}"), agent
    raise UsageError(
        f"`{text}` is not CASE:AGENT{suggestion(text.partition(':')[2], suite.agents)}"
    )


def _cell_fault(suite: Suite, case: str, agent: str) -> str | None:
    if case not in suite.cases:
        return f"no case matches `{case}`{suggestion(case, suite.cases)}"
    return None if suite.has_cell(case, agent) else f"`{case}` does not run on `{agent}`"
