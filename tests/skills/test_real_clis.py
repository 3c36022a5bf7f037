import json
from pathlib import Path

import pytest

from flipwatch.agents.clis import CLIS
from flipwatch.agents.install import Releases
from tests.support.agents import pinned, served
from tests.support.project import CACHE
from tests.support.releases import CLAUDE, PINNED

JUDGED = {"id": 1, "prompt": "Greet", "expectations": ["Does not swear"]}


@pytest.mark.parametrize("cli", PINNED)
def test_each_cli_finds_the_skill_and_is_seen_to_load_it(shop, cli):
    shop.skill({"id": 1, "prompt": "Greet", "should_trigger": True})
    entry = {
        "path": "skills/greet",
        "setup": {"stubs": {"rg": {"exit": 1}}} if cli == "opencode" else {},  # or it downloads one
        "script": [{"skill": "greet"}, {"say": "Done."}],
        "graders": [{"request_contains": "Say AHOY."}],
    }
    shop.config(agents={cli: pinned(cli)}, skills=[entry], isolation="bwrap", cache_gb=1000)
    assert shop.run("--trials", "1").cell["observed"] == "pass"
    assert "loads the skill" in [grade["grader"] for grade in shop.trials()[0]["grades"]]


def test_with_no_suite_a_cli_on_path_is_agent_and_judge_once_it_is_logged_in(shop):
    shop.skill(JUDGED)
    assert "no agent CLI is on PATH" in shop.evaluate(code=2).stderr
    verdict = json.dumps({"verdicts": [{"id": 1, "holds": True, "absent": True}]})
    with (
        Releases(Path(CACHE), cap_gb=1000).install(CLIS["claude"].package, CLAUDE) as release,
        served([]) as (url, model),
        served([{"say": verdict}] * 2, toolless=True) as (judge_url, judge),
    ):
        launcher = shop.bin / "claude"
        launcher.write_text(
            f'#!/bin/sh\ncase "$*" in *haiku*) url={url};; *) url={judge_url};; esac\n'
            f'ANTHROPIC_BASE_URL=$url exec {release.program} "$@"\n'
        )
        launcher.chmod(0o755)
        env = {"PATH": f"{shop.bin}:{release.program.parent}"}
        refusal = shop.evaluate(env=env, code=4).stderr
        assert "`claude setup-token`" in refusal and "`ANTHROPIC_API_KEY`" in refusal
        assert not model.requests and not (shop.root / ".flipwatch").exists()

        login = {"accessToken": "dummy", "expiresAt": 4e12, "scopes": ["user:inference"]}
        shop.write_json("../project-home/.claude/.credentials.json", {"claudeAiOauth": login})
        result = shop.evaluate("--model", "haiku", "--jobs", "1", env=env).json
    assert [run["result"]["pass_rate"] for run in result["runs"]] == [1, 1]
    assert result["metadata"]["version"] == CLAUDE
    assert result["run_summary"]["with_skill"]["tokens"]["mean"] > 0
    assert sum("Greets people." in each.model_dump_json() for each in model.requests) == 1
    assert sum("Does not swear" in each.model_dump_json() for each in judge.requests) == 2


def test_with_no_suite_a_subscription_outranks_a_key_that_is_merely_set(shop):
    shop.skill(JUDGED)
    agent, key = ("--agent", f"claude@{CLAUDE}"), {"ANTHROPIC_API_KEY": "dummy-key"}
    refusal = shop.evaluate(*agent, "--pass-env", "FOO", env={"FOO": "a-value"}, code=4)
    assert "is not logged in" in refusal.stderr

    def logins(content, *flags, **env):
        shop.write_json("../project-home/.claude/.credentials.json", content)
        return set(
            shop.evaluate(*agent, "--dry-run", *flags, env=key | env).json["logins"].values()
        )

    mine = {"claudeAiOauth": {"accessToken": "a", "refreshToken": "r"}}
    assert logins(mine) == {
        "`~/.claude/.credentials.json`; the subscription pays (not passed: `ANTHROPIC_API_KEY`)"
    }
    [named] = logins(mine, "--pass-env", "ANTHROPIC_API_KEY")
    [gateway] = logins(mine, ANTHROPIC_BASE_URL="http://127.0.0.1")
    [logged_out] = logins({"mcpOAuth": {"server": {"refreshToken": "r"}}})
    assert all(each.startswith("`ANTHROPIC_API_KEY`") for each in (named, gateway, logged_out))
