import re

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from flipwatch.graders import GRADERS, Finding, Grader, graders_schema, parse_grader, table
from flipwatch.model.errors import UsageError
from flipwatch.suite import load_suite
from tests.support.project import REPOSITORY
from tests.support.scenes import expect, grader, of_evidence

MANUAL = "".join(
    (REPOSITORY / "docs" / page).read_text() for page in ("cases.md", "reference/graders.md")
)


@pytest.mark.parametrize(
    ("entry", "location", "message"),
    [
        ("file_exist: a", ("file_exist",), "did you mean `file_exists`"),
        ("file_contains: {path: a, txt: b}", ("file_contains", "txt"), "did you mean `text`"),
        ("file_contains: a", ("file_contains",), "takes a mapping with path, text"),
        ("{file_contains: , path: a}", ("path",), "indent it"),
        ("output_matches: (", ("output_matches",), "bad regular expression"),
        (
            "not: {any: [git_clean, {changes_only: ['[a']}]}",
            ("not", "any", 1, "changes_only", 0),
            "glob",
        ),
        ("file_exists: ../canary/x", ("file_exists",), "stays inside"),
        ("json_schema: {schema: {type: text}}", ("json_schema", "schema"), "bad schema"),
        ("json_schema: {schema: {$ref: other.json}}", ("json_schema", "schema"), "inside it"),
        ("git_clean: false", ("git_clean",), "not: git_clean"),
        ("output_contains: ''", ("output_contains",), "at least 1"),
        ("any: []", ("any",), "at least 1"),
        ("turns: {min: 3, max: 2}", ("turns",), "above"),
        ("python: mine.py", ("python",), "FILE.py:FUNCTION"),
    ],
)
def test_a_bad_entry_is_refused_at_its_place(entry, location, message):
    with pytest.raises(ValidationError) as refusal:
        grader(entry)
    assert any(e["loc"] == location and message in e["msg"] for e in refusal.value.errors())


def test_unquoted_scalars_mean_what_the_option_needs(project):
    project.shell_agent("true")
    project.write(
        "cases/a.yaml",
        """
        prompt: Hi
        graders:
          - output_contains: 1.10
          - run: true
          - git_clean: true
          - json_value: {at: a, equals: no}
          - not: {git_committed: 2}
        """,
    )
    text, run, _, value, negated = map(
        parse_grader, load_suite(project.root).cases["a"].case.graders
    )
    assert (text.text, run.command, negated.grader.count.equals) == ("1.10", "true", 2)
    assert value.equals in (False, "no")
    project.write("cases/a.yaml", "prompt: Hi\ngraders:\n  - not:\n      turns: many\n")
    with pytest.raises(UsageError, match=r"a\.yaml:4: `turns` must be a number"):
        load_suite(project.root)


def test_the_manual_names_every_grader_and_its_examples_hold():
    assert [name for name in GRADERS if f"`{name}`" not in MANUAL] == []
    validator = jsonschema.Draft202012Validator(graders_schema())
    blocks = re.findall(r"```yaml\n((?:graders:\n)?\s*- .*?)```", MANUAL, re.DOTALL)
    entries = [e for block in blocks for e in yaml.safe_load(block.removeprefix("graders:"))]
    assert len(entries) > 15
    for entry in entries:
        parse_grader(entry)
        validator.validate(entry)
    assert not validator.is_valid({"not": {"file_exist": "a"}})


def test_what_a_nested_grader_needs_is_known_at_the_top():
    nested = grader("not: {any: [{judge: Good.}, image_sent, {python: 'g/a.py:f'}]}")
    assert (nested.needs_judge, nested.needs_requests) == (True, True)
    assert nested.source_files() == ["g/a.py"]
    assert not grader("git_clean").needs_judge


def test_a_registered_grader_can_be_named_and_its_crash_is_an_error(monkeypatch):
    monkeypatch.setattr(GRADERS, "entries", dict(GRADERS.entries))

    @table.register_grader
    class Share(Grader):
        key = "share"
        shorthand = "of"
        of: int

        def check(self, scene):
            return Finding(1 / self.of > 0.4, "a share")

    expect(of_evidence(), "share: 2", "pass")
    expect(of_evidence(), "not: {share: 0}", "error", "crashed: ZeroDivisionError")
    with pytest.raises(ValueError, match="already"):
        table.register_grader(type("Other", (Share,), {"key": "run", "__module__": __name__}))


KEYS = st.sampled_from([*GRADERS, "path", "text", "count", "schema", "label", "of", "args"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text("a[(*./{", max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=5,
)


@given(st.sampled_from(sorted(GRADERS)), VALUES)
def test_any_entry_is_a_grader_or_a_refusal(name, value):
    try:
        assert parse_grader({name: value}).label
    except ValidationError as refusal:
        assert {error["loc"][0] for error in refusal.errors()} == {name}
