"""Who runs a skill's evals and who judges them, settled before anything is spent."""

import shutil
from dataclasses import replace

from flipwatch.agents import CLIS, missing_credential
from flipwatch.engine.evaluate.request import cli_on_path
from flipwatch.engine.obstacles import members
from flipwatch.engine.select import family, select_agents
from flipwatch.graders import judge_unavailable
from flipwatch.model.agent import AgentSpec
from flipwatch.model.endpoint import JudgeSpec
from flipwatch.model.errors import ErrorKind, NotJudged, UsageError, suggestion
from flipwatch.model.options import RunOptions
from flipwatch.suite import Suite

# On macOS Claude Code keeps its login in the keychain, which a fresh home cannot reach.
LOGINS = {
    "claude": "run `claude setup-token` and export what it prints as `CLAUDE_CODE_OAUTH_TOKEN`",
    "codex": "run `codex login`",
    "gemini": "run `gemini` and sign in",
    "grok": "run `grok login`",
    "opencode": "run `opencode auth login`",
}


def with_agent(suite: Suite, asked: str | None, listed: list[str] | None) -> tuple[Suite, str]:
    """The suite with the agent in it, and its selector. `listed`: the skill's own `agents`."""
    if asked is None:
        names = listed or [name for name, spec in suite.agents.items() if not spec.team]
        asked = names[0] if names else _found_on_path()
    name = asked if asked in suite.agents else asked.partition("@")[0]
    if name in suite.agents or name in map(family, suite.agents):
        return suite, asked
    if name not in CLIS:
        raise UsageError(f"unknown agent `{name}`{suggestion(name, {*suite.agents, *CLIS})}")
    if name == asked and not shutil.which(CLIS[name].package.command):
        raise UsageError(f"`{name}` is not on PATH; install it, or give `--agent {name}@latest`")
    spec = cli_on_path(name, None).model_copy(update={"version": asked.partition("@")[2] or None})
    return suite.with_agents(suite.agents | {name: spec}), asked


def _found_on_path() -> str:
    found = [name for name, adapter in CLIS.items() if shutil.which(adapter.package.command)]
    if not found:
        raise UsageError(
            f"no agent CLI is on PATH; install one of {', '.join(CLIS)}, "
            "or have flipwatch fetch one with `--agent claude@latest`"
        )
    return min(found, key=lambda name: bool(missing_credential(cli_on_path(name, None))))


def column_of(suite: Suite, options: RunOptions) -> tuple[str, AgentSpec]:
    columns = select_agents(suite, options)
    if len(columns) > 1:
        raise UsageError(f"`{options.agents[0]}` is several columns; choose {', '.join(columns)}")
    return next(iter(columns.items()))


def with_judge(suite: Suite, column: str, check: str) -> Suite:
    """Where none is set, the agent's CLI judges, on its usual model whatever `--model` says."""
    if suite.config.judge:
        return suite
    name = column if column in suite.agents else family(column)
    if not suite.agent(name).cli:
        raise UsageError(
            f'the check "{check}" needs a judge; '
            "give `--judge-agent` or `--judge-model`, or add `judge:` to flipwatch.yaml"
        )
    return replace(suite, config=suite.config.model_copy(update={"judge": JudgeSpec(agent=name)}))


def check_login(suite: Suite, spec: AgentSpec) -> None:
    for each in members(suite, spec):
        if lack := missing_credential(each, suite.root):
            # An agent that flipwatch.yaml does not define takes its user's login by itself.
            if each.cli and not any(own.cli == each.cli for own in suite.config.agents.values()):
                lack = f"{CLIS[each.cli].title} is not logged in: {login_fix(each.cli)}"
            raise NotJudged(ErrorKind.AUTH, lack)


def check_judge(suite: Suite) -> None:
    judge = suite.config.judge
    if judge and (lack := judge_unavailable(judge, suite.agents, suite.root)):
        raise NotJudged(ErrorKind.JUDGE, lack)


def login_fix(cli: str) -> str:
    keys = " or ".join(f"`{name}`" for name in CLIS[cli].key_variables[:1])
    return ", or ".join(filter(None, [LOGINS.get(cli), keys and f"set {keys}"]))
