import json
import re
import subprocess
from importlib import metadata

import jsonschema
import pytest
import yaml

from flipwatch.init.scaffold import scaffold
from flipwatch.init.workflows import PLACEHOLDER, installed_action
from flipwatch.model.errors import UsageError
from flipwatch.suite import load_suite
from scripts.write_workflows import own_workflows

SKILL = "---\nname: deploy\ndescription: Ships.\n---\n"


def init(root, *agents, labels=("self-hosted",), **options):
    return scaffold(root, agents, labels=labels, **options)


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

    for linter in (["actionlint"], ["zizmor", "--offline", "./.github/workflows"]):
        done = subprocess.run(linter, cwd=project.root, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    for file in (project.root / ".github/workflows").iterdir():
        workflow = yaml.safe_load(file.read_text())
        assert workflow["permissions"] == {}
        steps = [step for job in workflow["jobs"].values() for step in job["steps"]]
        suites = {
            it.get("with", {}).get("suite", ".") for it in steps if it.get("uses") == PLACEHOLDER
        }
        assert suites == {folder}


def test_it_says_what_is_left_to_do(project):
    said = project.flipwatch("init").stdout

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
        ("file:///src/flipwatch", None),
    ],
)
def test_the_action_is_the_commit_that_pip_installed(tmp_path, monkeypatch, url, action):
    source = {"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc123"}}
    (tmp_path / "direct_url.json").write_text(json.dumps(source))
    monkeypatch.setattr(metadata, "distribution", lambda _: metadata.PathDistribution(tmp_path))

    assert installed_action() == action


def test_this_repositorys_workflows_follow_the_templates():
    for path, text in own_workflows().items():
        assert path.read_text() == text, "run `python scripts/write_workflows.py`"
