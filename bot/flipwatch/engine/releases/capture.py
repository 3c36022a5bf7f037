"""Runs one probe on one release, for `diff`."""

import tempfile
from pathlib import Path

from flipwatch.agents import CLIS, Releases
from flipwatch.engine.observer import Observer
from flipwatch.engine.releases.diff import SentRequests
from flipwatch.engine.releases.lab import Halted, ReleaseRunner, at_least
from flipwatch.engine.releases.line import one_agent
from flipwatch.engine.select import family
from flipwatch.model.agent import AgentSpec
from flipwatch.model.case import Case
from flipwatch.model.errors import Cancelled, UsageError, suggestion
from flipwatch.model.options import RunOptions
from flipwatch.sandbox import Stop
from flipwatch.suite import Suite, SuiteCase

BUILT_IN = "(built in)"
_GREETING = {
    "setup": {"files": {"AGENTS.md": "Answer briefly.\n"}},
    "prompt": "Say hi.",
    "script": [{"say": "Hi."}],
}


def with_default_probe(suite: Suite) -> Suite:
    return suite.with_cases([SuiteCase(BUILT_IN, Case.model_validate(_GREETING))])


def with_every_cli(suite: Suite) -> Suite:
    """A CLI's own name serves as an agent, unless the suite gives that name to another."""
    taken = set(map(family, suite.agents))
    plain = {name: AgentSpec(cli=name) for name in CLIS if name not in taken}
    return suite.with_agents(suite.agents | plain)


def parse_release(suite: Suite, text: str, case: str) -> tuple[str, str]:
    """`AGENT@VERSION` as a column and its version, checked as far as can be without a download."""
    name, _, version = text.rpartition("@")
    if not (name and version):
        raise UsageError(f"`{text}` is not AGENT@VERSION, as in `claude@latest`")
    agent = one_agent(suite, name)
    if case not in suite.cases:
        raise UsageError(
            f"unknown case `{case}`{suggestion(case, suite.cases.keys() - {BUILT_IN})}"
        )
    if not suite.agents[agent].cli:
        raise UsageError(f"`{agent}` has no `cli`, so its requests cannot be seen")
    if not suite.cases[case].case.is_probe:
        raise UsageError(f"`{case}` has no `script`, so its requests cannot be seen")
    if agent not in suite.agents_for(case):
        raise UsageError(f"`{case}` does not run on `{agent}`")
    return agent, version


def capture(
    suite: Suite, agent: str, version: str, case: str, stop: Stop, observer: Observer
) -> SentRequests:
    """Always a new trial, so that a release against itself is a real comparison."""
    with tempfile.TemporaryDirectory(prefix="flipwatch-diff-") as folder:
        options = RunOptions(cells=[(case, agent)])
        runner = ReleaseRunner(
            suite, agent, options, stop=stop, observer=observer, folder=Path(folder)
        )
        if skipped := runner.jobs[case].skipped:
            raise UsageError(f"`{case}` is skipped on `{agent}`: {skipped}")
        # An exact release that is cached needs no network, so the registry's list is not asked for.
        package = runner.source.package
        resolve = Releases(stop=stop).resolve
        version = resolve(package, version) if package else runner.source.resolve(version)
        try:
            return SentRequests.of(
                agent, runner.measure(version, {case: at_least(1)})[case], suite.root
            )
        except Halted:
            raise Cancelled from None
