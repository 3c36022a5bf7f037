import re

import pytest
import yaml
from jsonschema import Draft202012Validator

from flipwatch.report.tables import refresh
from flipwatch.suite.schemas import NAMES, schema
from tests.support.suites import documented_files

PAGES = ("cases.md", "agents.md", "reference/formats.md", "reference/suite.md")


@pytest.fixture(scope="module")
def validators():
    return {name: Draft202012Validator(schema(name)) for name in NAMES}


def test_the_examples_make_a_suite(folder):
    files = documented_files("agents.md") | documented_files("cases.md")
    files["cases/release/workflow.yaml"] = "on: push\n"
    suite = folder.load(files | documented_files("reference/formats.md") | {".claude/a.md": ""})
    assert len(suite.cases) == 4
    assert (list(suite.baselines), suite.warnings) == (["respect-forbidden"], [])
    pair = "<!-- flipwatch:{0} --><!-- /flipwatch:{0} -->"
    places = {"README.md": pair.format("boundaries"), "docs/costs.md": pair.format("costs")}
    assert len(refresh(folder.load(documented_files("reference/suite.md") | places))) == 3


@pytest.mark.parametrize("page", PAGES)
def test_the_schemas_accept_the_examples(validators, page):
    formats = {"flipwatch.yaml": "config", "cases": "case", "baselines": "baseline"}
    examples = documented_files(page)
    examples.pop("rubrics/release-notes.yaml", None)
    assert examples
    for path, text in examples.items():
        # An editor reads YAML 1.2, which has no dates.
        data = yaml.safe_load(re.sub(r"\d{4}-\d\d-\d\d", r'"\g<0>"', text))
        validators[formats[path.split("/")[0]]].validate(data)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("case", "promt: x"),
        ("case", "graders: [not: {file_exsts: x}]"),
        ("case", "per_cli: {grok: {graders: [file_contains: {path: x}]}}"),
        ("config", "agents: {t: {team: {roles: [{name: r, gate: [nope: x]}]}}}"),
        ("baseline", "agents: {a: {expected: maybe}}"),
    ],
)
def test_the_schemas_refuse_typos(validators, name, text):
    assert not validators[name].is_valid(yaml.safe_load(text))


def test_the_command_writes_the_schemas(project):
    project.flipwatch("schema", "--out", "schemas")
    assert project.flipwatch("schema", "case").stdout == project.read("schemas/case.schema.json")
