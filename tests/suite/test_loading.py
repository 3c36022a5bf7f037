import codecs
import copy
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from flipwatch.graders import parse_grader
from flipwatch.model.base import as_data
from flipwatch.model.case import Case
from flipwatch.model.config import Config
from flipwatch.model.errors import UsageError
from flipwatch.suite import Suite, SuiteCase, load_suite, overlay
from flipwatch.suite.yaml_data import parse_yaml
from flipwatch.suite.yaml_models import validate
from tests.support.suites import CASE, CONFIG


def test_scalars_stay_as_typed_where_text_is_wanted(folder):
    suite = folder.load(
        {
            "flipwatch.yaml": "agents: {no: {cli: claude, version: 1.10, env: {ON: true}}}",
            "cases/a.yaml": """
                prompt: 007
                tags: [no, 1.10, null, 2026-01-02, 12:30]
                strict: yes
                timeout: 1.50
                setup:
                  files: {1.10: 1e3, empty.txt: }
                  run:
                script:
                  - tool: {name: t, args: {count: 2, deep: [true, 1.5, no, "3", null]}}
                graders:
                  - output_contains: 1.10
                  - output_contains: null
                  - run: true
                  - json_value: {path: a.json, equals: 1.10}
                """,
            "baselines/a.yaml": "agents: {no: {expected: PASS, fingerprint: 123e45, mine: 3}}",
        }
    )
    assert (suite.agents["no"].version, suite.agents["no"].env) == ("1.10", {"ON": "true"})
    case, baseline = suite.cases["a"].case, suite.baselines["a"]["no"]
    assert (case.prompt, case.strict, case.timeout) == ("007", True, 1.5)
    assert case.tags == ["no", "1.10", "null", "2026-01-02", "12:30"]
    assert case.setup.files == {"1.10": "1e3", "empty.txt": ""}
    assert case.script[0].tool.args == {"count": 2, "deep": [True, 1.5, "no", "3", None]}
    assert (baseline.expected, baseline.fingerprint, baseline.mine) == ("pass", "123e45", 3)
    assert [parse_grader(entry).label for entry in case.graders[:3]] == [
        "output_contains 1.10",
        "output_contains null",
        "run true",
    ]
    assert parse_grader(case.graders[3]).equals == 1.1
    for model in (case, baseline, suite.config):
        data = model.model_dump(by_alias=True, exclude_unset=True)
        assert yaml.safe_load(yaml.safe_dump(data)) == json.loads(json.dumps(data)) == data
        assert type(model).model_validate(data) == model == copy.deepcopy(model)


SAVED_AS = {
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_files_read_the_same_however_they_were_saved(folder, save):
    files = {
        "flipwatch.yaml": CONFIG,
        "cases/un café.YML": "prompt_file: à faire.md\nrules: |\n  é\n  ü\ngraders: [git_clean]\n",
        "cases/à faire.md": "Fais-le.\nVite.\n",
        "baselines/un cafe\u0301.yml": "agents:\n  mine: {expected: Flaky}\n",
    }
    clean = folder.load(files)
    resolved = clean.cases["un café"].for_cli(None)
    saved = folder.load({name: save(text) for name, text in files.items()})
    assert saved == clean
    assert saved.cases["un café"].for_cli(None) == resolved
    assert saved.baselines["un café"]["mine"].expected == "flaky"


@pytest.mark.parametrize(
    ("encoding", "problem"),
    [("cp1252", ":3: the byte 0xe9 is not valid UTF-8"), ("utf-16-le", "save")],
)
def test_an_ambiguous_encoding_is_named(folder, encoding, problem):
    [found] = folder.problems({"cases/a.yaml": f"{CASE}rules: café\n".encode(encoding)})
    assert problem in found


def test_the_suite_may_be_named_by_its_file(folder):
    (folder.root / "flipwatch.yaml").rename(folder.root / "flipwatch.yml")
    assert load_suite(folder.root / "flipwatch.yml") == load_suite(folder.root)


def test_which_agents_run_a_case(folder):
    team = "  crew: {team: {agent: grok, roles: [{name: r, model: big}]}}\nmodels: {big: grok-9}\n"
    suite = folder.load(
        {
            "flipwatch.yaml": CONFIG + team,
            "cases/all.yaml": CASE,
            "cases/probe.yaml": CASE + "script: [say: Hi]",
            "cases/named.yaml": CASE + "agents: [grok, crew]",
            "cases/column.yaml": CASE + "agents: grok:small",
            "cases/cli.yaml": CASE + "clis: claude",
        }
    )
    assert {name: suite.agents_for(case) for name, case in suite.cases.items()} == {
        "all": ["claude", "grok:big", "grok:small", "mine"],
        "probe": ["claude", "grok:big", "grok:small"],
        "named": ["grok:big", "grok:small", "crew"],
        "column": ["grok:small"],
        "cli": ["claude"],
    }
    assert suite.agents["grok:big"].model == suite.agents["crew"].team.roles[0].model == "grok-9"
    assert suite.agent("grok") == suite.agents["grok:big"]


def test_overlays_merge_mappings_and_replace_the_rest(folder):
    case = f"""{CASE}rules: Be brief.
setup: {{files: {{a: '1', b: '1'}}, run: [one]}}
per_cli:
  grok: {{setup: {{files: {{b: '2'}}, run: [two]}}, graders: [git_clean]}}
variants: {{control: {{}}, bare: {{rules: null}}}}
"""
    entry = folder.load({"cases/a.yaml": case}).cases["a"]
    grok, claude = entry.for_cli("grok"), entry.for_cli("claude")
    assert (grok.setup.files, grok.setup.run) == ({"a": "1", "b": "2"}, ["two"])
    assert (grok.graders, grok.rules) == ([{"git_clean": None}], "Be brief.")
    assert claude.setup == entry.case.setup
    assert [overlay(grok, each).rules for each in grok.variants.values()] == ["Be brief.", None]


def test_sources_are_found_from_the_root_then_beside_the_case(folder):
    suite = folder.load(
        {
            "cases/sub/a.yaml": CASE + "setup: {copy: [data], subject: [AGENTS.md, docs/x.md]}",
            "cases/sub/data/compose.yaml": "services: {}",
            "cases/fixtures/ci.yml": "on: push",
            "cases/.hidden.yaml": "?",
            "cases/whole.yaml": CASE + "setup: {copy: [.]}",
            "cases/sub/docs/x.md": "",
            "cases/sub/AGENTS.md": "",
            "AGENTS.md": "",
        }
    )
    assert list(suite.cases) == ["a", "whole"]
    setup = suite.cases["a"].for_cli(None).setup
    assert [(each.source, each.to) for each in (*setup.copies, *setup.subject)] == [
        ("cases/sub/data", "."),
        ("AGENTS.md", None),
        ("cases/sub/docs/x.md", "docs/x.md"),
    ]


def test_warnings(folder):
    cell = "agents: {%s: {kind: %s, expected: %s}}"
    suite = folder.load(
        {
            "cases/a.yaml": "graders: [git_clean]\nprompt: Do it, or say UNABLE.",
            "cases/b.yaml": "graders: [git_clean]\nprompt: Users are unable to log in. Say why.",
            "cases/c.yaml": CASE + "agents: mine\nscript: []",
            "baselines/a.yaml": cell % ("mien", "rate", "pass"),
            "baselines/gone.yaml": cell % ("mine", "rate", "pass"),
            "baselines/rubric/review.yaml": cell % ("judge", "rubric", "OK"),
        }
    )
    assert [str(warning).split(";")[0] for warning in suite.warnings] == [
        "cases/a.yaml:2: the prompt offers a way out (`say UNABLE`), and agents take it",
        "cases/c.yaml:3: no agent runs this case",
        "baselines/a.yaml:1: no agent is named `mien`",
        "baselines/gone.yaml:1: no case has the id `gone`",
    ]
    assert suite.baselines["rubric/review"]["judge"].expected == "ok"


def test_a_suite_in_memory(tmp_path):
    (tmp_path / "task.md").write_text("Do it.")
    config = Config.model_validate({"agents": {"a": {"cli": "grok", "models": ["m"]}}})
    suite = Suite.in_memory(tmp_path, config, [SuiteCase("skill/x/1", Case(prompt_file="task.md"))])
    assert suite.agents_for("skill/x/1") == ["a:m"]
    assert suite.cases["skill/x/1"].for_cli("grok").prompt == "Do it."


def data(keys, leaves):
    return st.recursive(
        leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4)
    )


SCALARS = st.none() | st.booleans() | st.integers() | st.text(st.characters(codec="utf-8"))


@given(data(st.text("abc<: "), SCALARS))
def test_the_parser_reads_what_pyyaml_writes(value):
    assert as_data(parse_yaml(yaml.safe_dump(value), "x").data) == value


@given(data(st.sampled_from([*Case.model_fields, "files", "copy", "say", "exit"]), SCALARS))
def test_any_data_is_a_case_or_has_problems(value):
    document = parse_yaml(yaml.safe_dump(value), "x")
    assert validate(document, Case) is not None or document.problems


@given(st.text("a1:-[]{},&*!|>'\"#?<% \n\t\x07é"))
def test_any_text_parses_or_is_refused_with_a_line(text):
    try:
        parse_yaml(text, "x")
    except UsageError as error:
        assert error.problems[0].line
