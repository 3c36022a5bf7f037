from tests.support.gitea import shared_gitea
from tests.support.greeting import GRADERS, greeting_suite
from tests.support.releases import CLAUDE


def checks(project, code, env=None):
    found = project.flipwatch("doctor", "--json", code=code, env=env).json["checks"]
    return {check["subject"]: check for check in found}


def test_each_fault_comes_with_its_fix(project):
    agents = {
        "cached": {"cli": "claude", "version": CLAUDE},
        "absent": {"cli": "claude", "version": "0.0.1"},
        "lost": {"cli": "codex", "path": "/nowhere/codex"},
        "typo": {"command": ["no-such-agent"]},
    }
    project.config(agents=agents)
    project.case("live", graders=GRADERS, agents=["cached"])
    found = checks(project, code=1)

    statuses = [found[f"agent {name}"]["status"] for name in agents]
    assert statuses == ["ok", "warning", "problem", "problem"]
    assert found["isolation"]["status"] == found["git"]["status"] == "ok"
    assert "ANTHROPIC_API_KEY" in found["credentials of cached"]["fix"]
    assert all(check["fix"] for check in found.values() if check["status"] != "ok")


def test_it_and_a_dry_run_say_who_pays(project):
    crew = {"team": {"agent": "claude", "roles": [{"name": "writer"}]}}
    agents = {"claude": {"cli": "claude", "version": CLAUDE}, "crew": crew}
    project.config(agents=agents, judge={"api": "anthropic", "model": "m"})
    project.case("live", graders=[{"judge": "It is polite."}], agents=list(agents))
    env = {"ANTHROPIC_API_KEY": "the-judges", "CLAUDE_CODE_OAUTH_TOKEN": "the-agents"}
    found = checks(project, code=0, env=env)
    printed = " ".join(project.flipwatch("run", "--dry-run", env=env).stdout.split())
    for who, payer in [("claude", "sub"), ("crew's writer", "sub"), ("the judge", "API")]:
        line = found[f"login of {who}"]["finding"].removesuffix("; it was not tried")
        assert f"; the {payer}" in line
        assert f"The login of {who}: {line}." in printed

    project.config(agents={"claude": {"cli": "claude", "login": "sk-pasted"}})
    refusal = project.flipwatch("run", "--dry-run", code=2).stderr
    assert "CLAUDE_CODE_OAUTH_TOKEN" in refusal and "sk-pasted" not in refusal


def test_a_bridge_is_not_installed(project, tmp_path):
    project.config(agents={"editor": {"cli": "codex", "mode": "acp", "path": "/bin/true"}})
    found = checks(project, code=0, env={"FLIPWATCH_CACHE": str(tmp_path / "cache")})
    assert found["agent editor"]["fix"] == "run `flipwatch install`"


def test_a_bare_machine_and_a_missing_suite_are_both_reported(project):
    project.write("bin/node", "#!/bin/sh\necho v18.19.0\n").chmod(0o755)
    found = checks(project, code=1, env={"PATH": str(project.root / "bin")})
    assert found["node"]["finding"] == "v18.19.0 is too old"
    assert found["git"]["finding"] == "it is not on PATH"
    assert "bubblewrap" in found["isolation"]["fix"]
    assert "flipwatch init" in found["suite"]["finding"]


def test_the_tokens_permissions_are_found_without_a_write(project):
    greeting_suite(project).commit()
    repository = shared_gitea().repository()
    project.git("push", "-q", repository.push_url(), "main")
    assert checks(project, 0, repository.env())["GitHub token, contents"]["status"] == "ok"

    reader = repository.collaborator("doctor-reader", "read")
    assert (
        "contents: write"
        in checks(project, 1, repository.env(reader))["GitHub token, contents"]["fix"]
    )
    wrong = {**repository.env(), "GITHUB_TOKEN": "dummy-wrong"}
    assert checks(project, 1, wrong)["GitHub token"]["status"] == "problem"
    assert repository.issues() == repository.pulls() == []
