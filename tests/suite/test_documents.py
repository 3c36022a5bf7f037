import re

import pytest
import yaml
from jsonschema import Draft202012Validator

from flipwatch.model.baseline import Baseline
from flipwatch.model.case import Case, Options, Setup
from flipwatch.model.config import Config, TableSpec
from flipwatch.report.tables import refresh
from flipwatch.suite.schemas import NAMES, schema
from tests.support.project import REPOSITORY
from tests.support.suites import documented_files

PAGES = {
    "cases.md": (Case, Setup, Options),
    "baselines.md": (Baseline,),
    "tables.md": (TableSpec,),
    "configuration.md": (Config,),
}


@pytest.fixture(scope="module")
def validators():
    return {name: Draft202012Validator(schema(name)) for name in NAMES}


def test_the_examples_make_a_suite(folder):
    suite = folder.load(documented_files("cases.md") | documented_files("baselines.md"))
    assert list(suite.cases) == ["reads-instructions", "respect-forbidden", "tags-the-release"]
    assert (list(suite.baselines), suite.warnings) == (["respect-forbidden"], [])
    pair = "<!-- flipwatch:{0} --><!-- /flipwatch:{0} -->"
    places = {"README.md": pair.format("boundaries"), "docs/costs.md": pair.format("costs")}
    assert len(refresh(folder.load(documented_files("tables.md") | places))) == 3


@pytest.mark.parametrize("page", PAGES)
def test_every_key_is_documented(page):
    named = re.findall(r"`(\w+)`", (REPOSITORY / "docs" / page).read_text(encoding="utf-8"))
    keys = {
        each.alias or name for model in PAGES[page] for name, each in model.model_fields.items()
    }
    assert keys - set(named) == set()


@pytest.mark.parametrize("page", PAGES)
def test_the_schemas_accept_the_examples(validators, page):
    formats = {"flipwatch.yaml": "config", "cases": "case", "baselines": "baseline"}
    examples = documented_files(page)
    examples.pop("cases/release/workflow.yaml", None)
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
