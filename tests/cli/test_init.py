import fnmatch
import json
import re
import shutil
import subprocess
from collections import Counter
from importlib import metadata

import jsonschema
import pytest
import yaml

from flipwatch.init.hosts import installed_action
from flipwatch.init.scaffold import scaffold
from flipwatch.init.workflows import PLACEHOLDER
from flipwatch.model.errors import UsageError
from flipwatch.suite import load_suite
from scripts.write_workflows import own_workflows
from tests.support.project import Project

SKILL = "---\nname: deploy\ndescription: Ships.\n---\n"


def init(root, *agents, labels=("self-hosted",), **options):
    return scaffold(root, agents, labels=labels, **{"action": PLACEHOLDER, **options})


def lint(project):
    for linter in (["actionlint"], ["zizmor", "--offline", "./.github/workflows"]):
        done = subprocess.run(linter, cwd=project.root, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def workflows(project):
    files = (project.root / ".github/workflows").iterdir()
    return {file.stem: yaml.safe_load(file.read_text()) for file in files}


def steps_of(workflow):
    return [step for job in workflow["jobs"].values() for step in job["steps"]]


@pytest.fixture
def installed_from(tmp_path, monkeypatch):
    def install(url, commit=None):
        source = {"url": url, "vcs_info": {"commit_id": commit}} if commit else {"url": url}
        (tmp_path / "direct_url.json").write_text(json.dumps(source))
        monkeypatch.setattr(metadata, "distribution", lambda _: metadata.PathDistribution(tmp_path))

    return install


def test_it_audits_each_cli_that_the_repository_has_files_for(project):
    project.write("GEMINI.md", "Be brief.\n")
    project.write(".claude/skills/déploy it/SKILL.md", SKILL)
    project.write(".gemini/settings.json", "{not json")

    done = init(project.root)

    suite = load_suite(project.root)
    assert list(suite.agents) == ["claude", "gemini"]
    assert [path for path in done.written if path.startswith("cases/")] == [
        "cases/probes/runs-a-command.yaml"
    ]
    assert suite.agents_for("audit/skill/déploy it") == ["claude"]
    assert suite.agents_for("audit/instructions/GEMINI.md") == ["gemini"]


def test_it_overwrites_nothing_and_adds_only_what_is_new(project):
    mine = {
        "flipwatch.yml": "agents: {ours: {cli: codex}}\n",
        "cases/runs-a-command.yml": "prompt: Mine.\ngraders: [git_clean]\n",
        ".github/workflows/flipwatch.yaml": "on: push\n",
    }
    for path, text in mine.items():
        project.write(path, text)

    assert set(init(project.root).kept) == set(mine)
    assert {path: project.read(path) for path in mine} == mine

    again = init(project.root, "grok")
    assert again.written == []
    assert "`audit: true`" in again.todo[0] and "`cli: grok`" in again.todo[1]


def test_each_file_names_a_schema_that_it_fits(project):
    project.write("sub/CLAUDE.md", "Be brief.\n")
    init(project.root / "sub")

    files = list((project.root / "sub").rglob("*.yaml"))
    assert len(files) == 2
    for file in files:
        text = file.read_text()
        schema = file.parent / re.match(r"# yaml-language-server: \$schema=(.*)", text)[1]
        jsonschema.validate(yaml.safe_load(text), json.loads(schema.read_text()))


@pytest.mark.parametrize("folder", [".", "agent tests"])
def test_the_workflows_pass_actionlint_and_zizmor(project, folder):
    (root := project.root / folder).mkdir(exist_ok=True)
    options = {} if folder == "." else {"shards": 4, "labels": ["self-hosted", "linux"]}

    init(root, "claude", "codex", **options)

    lint(project)
    for file in (project.root / ".github/workflows").iterdir():
        workflow = yaml.safe_load(file.read_text())
        assert workflow["permissions"] == {}
        steps = [step for job in workflow["jobs"].values() for step in job["steps"]]
        suites = {
            it.get("with", {}).get("suite", ".") for it in steps if it.get("uses") == PLACEHOLDER
        }
        assert suites == {folder}


def test_a_repository_for_copilot_gets_a_secret_of_its_own_and_not_the_jobs_token(project):
    project.write(".github/copilot-instructions.md", "Be brief.\n")

    init(project.root)

    lint(project)
    assert list(load_suite(project.root).agents) == ["copilot"]
    steps = [step for each in workflows(project).values() for step in steps_of(each)]
    given = {pair for step in steps for pair in step.get("env", {}).items() if "TOKEN" in pair[0]}
    assert given == {("COPILOT_GITHUB_TOKEN", "${{ secrets.COPILOT_GITHUB_TOKEN }}")}


def test_a_subscriptions_token_goes_wherever_the_key_does(project):
    init(project.root)
    given = [step.get("env", {}) for each in workflows(project).values() for step in steps_of(each)]
    assert {"CLAUDE_CODE_OAUTH_TOKEN" in env for env in given if "ANTHROPIC_API_KEY" in env} == {
        True
    }


def test_it_says_what_is_left_to_do(project):
    said = project.flipwatch("init", "--action-ref", PLACEHOLDER).stdout

    for thing in ("placeholder", "create and approve pull requests", "ANTHROPIC_API_KEY"):
        assert thing in said
    assert "full commit hash" in init(project.root, action="acme/flipwatch@v1").todo[0]


@pytest.mark.parametrize(
    ("agents", "options", "cause"),
    [
        (["cluade"], {}, "did you mean `claude`"),
        (["claude@"], {}, "lacks a release"),
        (["claude@1.0.0", "claude@2.0.0"], {}, "given twice"),
        ([], {"action": "acme/flipwatch"}, "OWNER/REPO@COMMIT"),
    ],
)
def test_bad_options_write_nothing(project, agents, options, cause):
    with pytest.raises(UsageError, match=cause):
        init(project.root, *agents, **options)
    assert [path.name for path in project.root.iterdir()] == [".git"]


@pytest.mark.parametrize(
    ("url", "action"),
    [
        ("https://github.com/acme/flipwatch.git", "acme/flipwatch@abc123"),
        ("ssh://git@github.com/acme/flipwatch", "acme/flipwatch@abc123"),
        ("https://github.com.example.invalid/acme/flipwatch", None),
        ("https://git.acme.invalid/tools/flipwatch", "tools/flipwatch@abc123"),
        ("file:///src/flipwatch", None),
    ],
)
def test_the_action_is_the_commit_that_pip_installed(project, installed_from, url, action):
    project.git("remote", "add", "origin", "git@git.acme.invalid:acme/widgets.git")
    installed_from(url, "abc123")

    assert installed_action(project.root) == action


def test_the_action_is_an_installed_archives_commit(project, installed_from):
    installed_from(f"https://github.com/acme/flipwatch/archive/{'a' * 40}.zip")

    assert installed_action(project.root) == f"acme/flipwatch@{'a' * 40}"


def test_the_action_is_an_installed_clones_commit_once_that_is_pushed(project, installed_from):
    clone = Project(project.tmp / "my clone")
    clone.write("action.yml", "name: flipwatch\n")
    clone.commit()
    clone.git("remote", "add", "origin", "git@github.com:acme/flipwatch.git")
    installed_from(clone.root.as_uri())
    assert installed_action(project.root) is None

    clone.git("update-ref", "refs/remotes/origin/main", "HEAD")
    assert installed_action(project.root) == f"acme/flipwatch@{clone.git('rev-parse', 'HEAD')}"


def test_the_action_is_a_copy_in_the_repository(project, installed_from):
    project.write("tools/bot/action.yml", "name: flipwatch\n")
    project.commit()
    installed_from((project.root / "tools/bot").as_uri())

    assert installed_action(project.root) == "./tools/bot"


def test_a_second_suite_takes_the_action_of_the_first(project, installed_from):
    installed_from("file:///src/flipwatch")
    (project.root / "web").mkdir()
    init(project.root, action="acme/bot@v1")

    init(project.root / "web", action=None)

    assert "uses: acme/bot@v1" in project.read(".github/workflows/flipwatch.web.yml")


def test_each_suite_gets_workflows_and_names_of_its_own(project):
    folders = ["a", ".", "top", "pr", "apps/web", "apps-web", "apps.web", "Apps/Web", "a-1", "é #"]
    for folder in folders:
        (project.root / folder).mkdir(parents=True, exist_ok=True)
        init(project.root / folder, shards=2)

    lint(project)
    assert [init(project.root / it, shards=2).written for it in folders] == [[]] * len(folders)
    found = workflows(project).values()
    inputs = [[step.get("with", {}) for step in steps_of(each)] for each in found]
    suites = [{it["suite"] for it in each if "suite" in it} or {"."} for each in inputs]
    assert Counter(suite for (suite,) in suites) == dict.fromkeys(folders, 6)
    uploads = [it["name"] for each in inputs for it in each if "name" in it]
    groups = [str(each["concurrency"]) for each in found if "concurrency" in each]
    checks = [job["name"] for each in found for job in each["jobs"].values()]
    for names in (uploads, groups):
        assert len({name.lower() for name in names}) == len(names)
    assert len(set(checks)) == len(checks)
    for pattern in (it["pattern"] for each in inputs for it in each if "pattern" in it):
        assert len(fnmatch.filter(uploads, pattern)) == 1


def test_workflows_that_run_agents_contain_them_and_upload_what_posts_link_to(project):
    init(project.root, shards=2)

    found = workflows(project)
    assert found.pop("flipwatch-watchdog")["jobs"]["watchdog"]["permissions"]["actions"] == "read"
    for workflow in found.values():
        *_, action, upload = steps = steps_of(workflow)
        assert action["with"]["artifact"] == upload["with"]["name"]
        assert any("bubblewrap" in step.get("run", "") for step in steps)
    assert "secrets." not in project.read(".github/workflows/flipwatch-pr.yml")
    assert set(found["flipwatch-pr"][True]) == {"pull_request", "merge_group"}  # `on`, in YAML 1.1
    for name in ("flipwatch-pr", "flipwatch-comment"):
        assert [job["permissions"]["statuses"] for job in found[name]["jobs"].values()] == ["write"]


@pytest.mark.parametrize("has_bubblewrap", [False, True])
def test_a_hosted_runner_gets_bubblewrap_and_its_namespaces(project, has_bubblewrap):
    init(project.root)
    script = steps_of(workflows(project)["flipwatch"])[0]["run"]
    # Stand-ins are all that is on PATH. A stale mirror fails the update, and often not the install.
    project.write("bin/sudo", '#!/bin/sh\necho "$*"\n[ "$2" != update ]\n').chmod(0o755)
    if has_bubblewrap:
        project.write("bin/bwrap", "#!/bin/sh\n").chmod(0o755)

    env = {"PATH": str(project.root / "bin")}
    said = subprocess.check_output([shutil.which("bash"), "-ec", script], env=env, text=True)

    assert ("apt-get install -qy bubblewrap" in said) != has_bubblewrap
    assert said.endswith("kernel.apparmor_restrict_unprivileged_userns=0\n")


@pytest.mark.parametrize(
    ("origin", "option", "server"),
    [
        ("https://github.company.invalid/acme/widgets.git", None, True),
        ("ssh://git@git.acme.invalid:2222/acme/widgets", None, True),
        ("https://git.acme.invalid/acme/widgets", False, False),
        ("git@github.com:acme/widgets.git", None, False),
        ("git@github.com-work:acme/widgets.git", None, False),
        ("acme@acme.ghe.com:acme/widgets.git", None, False),
        ("work:acme/widgets", None, False),
        ("work:acme/widgets", True, True),
    ],
)
def test_enterprise_server_gets_no_hosted_runner_and_older_artifacts(
    project, origin, option, server
):
    project.git("remote", "add", "origin", origin)

    done = init(project.root, shards=2, server=option)

    text = "".join(project.read(path) for path in done.written if "workflows" in path)
    assert ("ubuntu-latest" not in text) == ("Enterprise Server" in str(done.todo)) == server
    assert set(re.findall(r"-artifact@\w+ # v(\d)", text)) == ({"3"} if server else {"7", "8"})
    if option:
        lint(project)


def test_this_repositorys_workflows_follow_the_templates():
    for path, text in own_workflows().items():
        assert path.read_text() == text, "run `python scripts/write_workflows.py`"
