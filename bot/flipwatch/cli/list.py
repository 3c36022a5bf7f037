"""flipwatch list"""

from typing import Any

from flipwatch.cli.common import (
    HERE,
    AgentOption,
    CaseOption,
    JsonOption,
    SuiteOption,
    TagOption,
    note,
    print_json,
    say,
    split_commas,
)
from flipwatch.model.report import RunOptions
from flipwatch.suite import Suite, SuiteCase, load_suite
from flipwatch.suite.select import select_agents, select_cases, unmatched_selectors


def command(
    suite: SuiteOption = HERE,
    case: CaseOption = None,
    agent: AgentOption = None,
    tag: TagOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the cases, with their tags and hypotheses."""

    loaded = load_suite(suite)
    options = RunOptions(
        cases=split_commas(case), agents=split_commas(agent), tags=split_commas(tag)
    )
    loaded = loaded.with_agents(select_agents(loaded, options))
    entries = [_entry(loaded, each) for each in select_cases(loaded, options)]
    entries = [entry for entry in entries if entry["agents"] or not agent]
    for message in unmatched_selectors(loaded, options):
        note(message)
    if as_json:
        print_json({"format": 1, "cases": entries})
        return
    if not loaded.cases:
        note("There are no cases yet; add a YAML file under cases/.")
    width = max((len(entry["id"]) for entry in entries), default=0)
    for entry in entries:
        tags = f"[{', '.join(entry['tags'])}]" if entry["tags"] else ""
        words = " ".join([*entry["hypothesis"].split(), tags])
        say(f"{entry['id']:{width}}  {'probe' if entry['probe'] else 'live '}  {words}".rstrip())


def _entry(suite: Suite, each: SuiteCase) -> dict[str, Any]:
    baselines = suite.baselines.get(each.id, {})
    agents = suite.agents_for(each)
    return {
        "id": each.id,
        "path": each.path,
        "hypothesis": each.case.hypothesis,
        "tags": each.case.tags,
        "probe": each.case.is_probe,
        "agents": agents,
        "baselines": {name: baselines[name].expected for name in agents if name in baselines},
    }
