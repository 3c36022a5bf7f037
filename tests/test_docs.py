"""The manual and the generated files stay true to the code."""

import re
import subprocess

import pytest
import yaml
from jsonschema import Draft202012Validator

from flipwatch.model.base import Spec
from flipwatch.model.case import Case
from flipwatch.model.config import Config
from flipwatch.report.tables import stale_problems
from flipwatch.suite import load_suite
from flipwatch.suite.schemas import NAMES, schema, schema_text
from scripts import write_reference
from tests.support.project import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (REPOSITORY / page).read_text(), re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    assert not re.search("@@[A-Z]+@@", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page for page in PAGES[1:] if f"({page.relative_to(REPOSITORY)})" not in readme] == []


def test_every_page_that_the_code_names_exists():
    places = ["bot", "scripts", "templates", "action.yml", "Makefile", "flipwatch.yaml", ".github"]
    search = ["git", "grep", "-Iho", r"docs/[a-z/-]*\.md", "--", *places]
    named = subprocess.check_output(search, cwd=REPOSITORY, text=True).split()
    assert [path for path in named if not (REPOSITORY / path).exists()] == []


@pytest.mark.parametrize("page", sorted(write_reference.FOLDER.glob("*.md")), ids=lambda p: p.name)
def test_the_reference_is_fresh_and_describes_everything(page):
    assert page.read_text() == write_reference.filled(page.read_text()), "run `make reference`"


def test_the_reference_has_every_grader():
    page = (write_reference.FOLDER / "graders.md").read_text()
    keys = [each.key for each in write_reference.built_in_graders()]
    assert [key for key in keys if f"\n| `{key}` |" not in page] == []


def test_a_key_with_no_description_is_refused():
    class Bare(Spec):
        size: int = 0

    with pytest.raises(write_reference.Undescribed, match=r"Bare\.size"):
        write_reference.keys(Bare)


def test_the_repositorys_own_suite_is_valid_and_its_tables_are_fresh():
    suite = load_suite(REPOSITORY)
    assert (suite.warnings, stale_problems(suite)) == ([], [])


@pytest.mark.parametrize("name", NAMES)
def test_the_committed_schemas_are_fresh(name):
    committed = (REPOSITORY / f"schemas/{name}.schema.json").read_text()
    assert committed == schema_text(name), "run `flipwatch schema --out schemas`"


def test_the_readmes_case_and_the_manuals_team_load(project):
    config, controls, _ = examples("docs/teams.md", "yaml")
    project.write("flipwatch.yaml", config)
    project.write("cases/probe.yaml", examples("README.md", "yaml")[0])
    project.write("cases/job.yaml", f"prompt: Go.\nagents: pair\ngraders: [git_clean]\n{controls}")
    suite = load_suite(project.root)
    assert [suite.agents_for(case) for case in ("job", "probe")] == [["pair"], ["claude"]]


def test_every_example_of_a_configuration_or_a_case_fits_its_schema():
    checked = set()
    for page in PAGES:
        for text in examples(page, "yaml"):
            # An editor reads YAML 1.2, which has no dates.
            data = yaml.safe_load(re.sub(r"(?<=: )\d{4}-\d\d-\d\d", r'"\g<0>"', text))
            for name, model in (("config", Config), ("case", Case)):
                is_baseline = "format" in data
                if (
                    isinstance(data, dict)
                    and set(data) <= set(model.model_fields)
                    and not is_baseline
                ):
                    Draft202012Validator(schema(name)).validate(data)
                    checked.add(page.stem)
                    break
    assert checked >= {
        "agents",
        "audit",
        "bot",
        "cases",
        "experiments",
        "live",
        "releases",
        "suite",
    }


def test_the_manuals_adapter_runs_a_program(project):
    [adapter] = examples("docs/extending.md", "python")
    project.write("site/acme_flipwatch.py", adapter)
    project.write("site/acme-1.dist-info/METADATA", "Name: acme\nVersion: 1\n")
    entry = "[flipwatch.adapters]\nacme = acme_flipwatch:ADAPTER\n"
    project.write("site/acme-1.dist-info/entry_points.txt", entry)
    answer = """#!/bin/sh\necho '{"type": "answer", "text": "Hello 1.0.0"}'\n"""
    project.write("bin/acme", answer).chmod(0o755)
    project.config(agents={"acme": {"cli": "acme", "path": "bin/acme"}}, isolation="none")
    project.case("greet", graders=[{"output_contains": "Hello"}])
    env = {"PYTHONPATH": str(project.root / "site"), "ACME_API_KEY": "dummy-key"}
    assert project.run("--trials", 1, env=env).cell["observed"] == "pass"
