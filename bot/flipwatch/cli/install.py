"""flipwatch install"""

from collections.abc import Iterator
from typing import Annotated

import typer

from flipwatch.agents.cli_agent import package_of
from flipwatch.agents.clis import CLIS, adapter_of
from flipwatch.agents.install import Releases
from flipwatch.agents.npm import Package
from flipwatch.cli.common import (
    HERE,
    AgentOption,
    JsonOption,
    SuiteOption,
    note,
    print_json,
    say,
    split_commas,
)
from flipwatch.model.agent import AgentSpec, parse_agent
from flipwatch.model.config import Config
from flipwatch.model.errors import ExitCode, NotJudged, UsageError, suggestion
from flipwatch.suite import load_suite
from flipwatch.suite.config import has_config


def command(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME[@VERSION]]...",
            help="Agents of the suite, or CLIs. By default, every agent that has a `version`.",
        ),
    ] = None,
    agent: AgentOption = None,
    suite: SuiteOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Fetch the agents' releases into the cache."""
    from contextlib import ExitStack

    wanted = split_commas([*(names or []), *(agent or [])])
    only_clis = wanted and all(parse_agent(name).name in CLIS for name in wanted)
    if only_clis and suite == HERE and not has_config(suite):
        config, agents = Config(), {}
    else:
        loaded = load_suite(suite)
        config, agents = loaded.config, {**loaded.config.agents, **loaded.agents}
    specs = [_choose(name, agents) for name in wanted] or list(config.agents.items())
    releases = Releases(
        cap_gb=config.cache_gb,
        on_install=lambda name, version: note(f"fetching {name}@{version}"),
        on_held_back=note,
    )
    results: list[dict[str, str | None]] = []
    # Each is held to the end, so that a later one cannot evict it.
    with ExitStack() as held:
        for name, package, version in _needed(specs):
            try:
                release = held.enter_context(releases.install(package, version))
            except NotJudged as fault:
                note(f"{name}: {fault.error.message}")
                results.append({"agent": name, "version": version, "error": fault.error.message})
                continue
            results.append(
                {"agent": name, "version": release.version, "program": str(release.program)}
            )
            if not as_json:
                say(f"{name} {release.version} is installed")
    if as_json:
        print_json(results)
    elif not results:
        say("nothing to install: no agent has a `version`")
    if any("error" in result for result in results):
        raise typer.Exit(ExitCode.NOT_JUDGED)


def _needed(specs: list[tuple[str, AgentSpec]]) -> Iterator[tuple[str, Package, str]]:
    """Each agent's release, and after them the bridges of their modes."""
    for name, spec in specs:
        if spec.release:
            yield name, package_of(spec), spec.release
    bridges = (adapter_of(spec).bridge for _, spec in specs if spec.cli)
    for bridge in dict.fromkeys(filter(None, bridges)):
        yield bridge.package.command, bridge.package, bridge.version


def _choose(wanted: str, agents: dict[str, AgentSpec]) -> tuple[str, AgentSpec]:

    name, version = parse_agent(wanted, agents)
    if name not in agents and name not in CLIS:
        raise UsageError(f"unknown agent `{name}`{suggestion(name, {*agents, *CLIS})}")
    spec = agents.get(name) or AgentSpec(cli=name, version="latest")
    if version and not spec.cli:
        raise UsageError(f"`{name}` has no `cli`, so it has no releases")
    return name, spec.model_copy(update={"version": version}) if version else spec
