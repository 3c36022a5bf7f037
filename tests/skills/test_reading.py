import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flipwatch.graders import Scene, parse_grader
from flipwatch.model.errors import UsageError
from flipwatch.model.transcript import Transcript
from flipwatch.model.trial import Evidence
from flipwatch.skills.checks import CHECKS, FORBIDDEN, MORE_CHECKS, MORE_FORBIDDEN
from flipwatch.skills.evals import LISTS, PROMPTS, read_evals
from flipwatch.skills.folder import Skill
from flipwatch.skills.json_file import read_json
from flipwatch.suite.yaml_data import value_at

ONE = {"id": 1, "prompt": "Hi", "expectations": ["Greets"]}


def read(folder, data):
    path = folder / "evals.json"
    path.write_bytes(data if isinstance(data, bytes) else json.dumps(data, indent=1).encode())
    return read_evals(path, "evals.json")


@pytest.mark.parametrize(
    "data",
    [
        *({key: [ONE], "other": 1} for key in ("evals", "evaluations", "cases", "test_cases")),
        [ONE],
        ONE,
        [{"question": "Hi", "expected_behavior": "Greets"}],
        [{"task": "Hi", "description": "no prompt", "must_have": ["Greets"]}],
        [ONE | {"expectations": None, "assertions": [{"text": "Greets", "type": "semantic"}]}],
        [ONE | {"expectations": [{"name": "greets", "description": "Greets"}]}],
        [ONE | {"expectations": [{"name": "Greets", "pattern": None}]}],
        [ONE | {"expectations": [{"name": "greets", "assertion": "Greets"}]}],
        [{"input": "Hi", "expected_behaviors": ["Greets"]}],
        [{"prompt": "Hi", "evaluation_criteria": {"is_polite": "Greets"}}],
        {"behavior_evals": [{"prompt": "Hi", "checks": ["Greets"]}]},
        json.dumps([ONE], indent=1).replace("\n", "\r\n").encode("utf-8-sig"),
        json.dumps([ONE]).encode("utf-16"),
    ],
)
def test_every_shape_reads_alike(tmp_path, data):
    [item] = read(tmp_path, data).evals
    assert (item.id, item.prompt) == (1, "Hi")
    assert [check.grader for check in item.checks] == [{"judge": "Greets"}]


def test_list_needs_no_agent_or_inputs_and_names_what_cannot_be_graded(shop):
    shop.skill(
        {"id": 0, "prompt": "Привет", "files": ["gone.csv"], "expectations": ["a"]}
        | {"assertions": ["contains 'b'"], "must_not": "swears", "files_exist": ["out.png"]},
        {"id": "bare", "prompt": "你好", "expected_output": "Something good"},
    )
    first, second = shop.flipwatch("skill", "skills/greet", "--list", "--json").json["evals"]
    assert (first["id"], first["prompt"], first["checks"]) == (0, "Привет", ["a", "contains 'b'"])
    assert first["other_checks"] == ["Must not: swears", "out.png exists"]
    assert first["judged"] == ["a", "Must not: swears"]
    assert (second["checks"], second["gradable"]) == ([], False)
    assert "nothing to grade" in shop.flipwatch("skill", "skills/greet", "--list").stdout


@pytest.mark.parametrize(
    ("check", "passing", "failing"),
    [
        ("contains 'a.b'", "x a.b", "axb A.B"),
        ("The output contains 'AHOY' (case-insensitive)", "ahoy", "hello"),
        ("""contains 'f("x")' or contains "f('x')\"""", "f('x')", "f(x)"),
        ("contains 'a' and contains 'b'", "b a", "a"),
        ("does not contain 'error'", "fine", "an error"),
        ("starts with '{'", " {}", "x\n{"),
        ("ends with '}'", "{}\n", "}\nx"),
        (r"matches regex /n\s*:\s*20/i", "N: 20", "n: 21"),
        ("has at least 3 lines", "a\nb\nc", "a\nb\n\n"),
        ("is valid JSON", "[1]", "[1"),
        ({"type": "contains_pattern", "pattern": "^a+$"}, "aa", "ab"),
        ({"type": "not_contains_pattern", "pattern": "TODO", "text": "Is done"}, "ok", "TODO"),
        ({"type": "contains_phrase", "phrase": "a+"}, "a+", "aa"),
        ({"type": "content", "pattern": "h."}, "hi", "ah"),
        ({"type": "content", "pattern": "h.", "description": "Greets"}, "hi", "ah"),
        ({"type": "content", "value": "h."}, "oh.", "hi"),
        ({"type": "must_not", "pattern": "h."}, "ah", "hi"),
        ({"pattern": "h.", "ignore_case": True}, "HI", "AH"),
        ({"type": "contains_any", "values": ["a", "b"]}, "b", "c"),
        ({"type": "contains_all", "values": ["a", "b"]}, "b a", "b"),
        ({"type": "code_pattern", "description": "Uses f", "check": "contains 'f('"}, "f(", "g("),
    ],
)
def test_plain_patterns_need_no_judge(tmp_path, check, passing, failing):
    [found] = read(tmp_path, [ONE | {"expectations": [check]}]).evals[0].checks
    scenes = (
        Scene(Evidence(transcripts=[Transcript(final_text=text)]), None, tmp_path)
        for text in (passing, failing)
    )
    assert [parse_grader(found.entry).grade(each).outcome for each in scenes] == ["pass", "fail"]


@pytest.mark.parametrize(
    "check",
    [
        "contains 'a' in its title",
        "Output contains a table",
        "contains 'a' or contains 'b' and contains 'c'",
        {"type": "file_exists", "text": "The report was saved"},
        {"type": "tool_used", "pattern": "grep"},
    ],
)
def test_anything_more_than_a_pattern_goes_to_the_judge(tmp_path, check):
    assert read(tmp_path, [ONE | {"expectations": [check]}]).evals[0].checks[0].needs_judge


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[\n{"prompt": "a",}]', "2: not valid JSON: take out the comma"),
        ("[\n// one\n]", "2: not valid JSON: JSON takes no comments"),
        ("", "1: the file is empty"),
        ('{"name": "x"}', "1: there are no evals here"),
        ('[{"prompt": "a"},\n\n{"id": 7}]', "3: the eval has no `prompt`"),
        ('[{"prompt": "a", "id": 1},\n{"prompt": "b", "id": "1"}]', "2: duplicate id `1`"),
        ('[{"prompt": "a",\n"prompt": "b"}]', "2: `prompt` is given twice"),
        ('[{"prompt": "a", "assertions": ["x",\n7]}]', "2: a check must be a sentence"),
        ('[{"prompt": "a", "assertions": [\n"matches regex /(/"]}]', "2: .*bad regular expr"),
        ('[{"prompt": "a",\n"project_folder": "a/b"}]', "2: `a/b` is not one plain folder name"),
        ('[{"query": "a",\n"should_trigger": "maybe"}]', "2: `should_trigger` must be true or"),
    ],
)
def test_a_fault_names_its_line(tmp_path, text, message):
    with pytest.raises(UsageError, match=f"^evals.json:{message}"):
        read(tmp_path, text.encode())


DID_NOT = "The agent did not do this, and its work does not show it:"


@pytest.mark.parametrize(
    ("keys", "graded"),
    [
        ({"forbidden_behaviors": ["Swears"]}, [f"{DID_NOT} Swears"]),
        ({"forbidden_behaviors": ["Never swears"]}, ["Never swears"]),
        ({"anti_expectations": ["Does not swear", "Lies"]}, ["Does not swear", f"{DID_NOT} Lies"]),
        (
            {"must_not": [{"text": "Never swears", "pattern": "damn"}]},
            ["not (the final text matches /damn/)"],
        ),
        (
            {"must_contain": ["a"], "must_not_contain": "b"},
            ["the final text contains 'a'", "not (the final text contains 'b')"],
        ),
        ({"assertions": [{"text": "tone", "description": "Is kind"}]}, ["tone: Is kind"]),
        (
            {"assertions": [{"text": "Is kind", "type": "tone", "value": "warm"}]},
            ["Is kind (tone: warm)"],
        ),
        (
            {"assertions": [{"type": "tool_use", "tool": "Bash", "pattern": "git"}]},
            ["the tool shell is called on /git/"],
        ),
        (
            {"assertions": [{"text": "Greets", "pattern": each} for each in "aba"]},
            ["the final text matches /a/", "the final text matches /b/"],
        ),
    ],
)
def test_no_part_of_a_check_is_lost(tmp_path, keys, graded):
    file = read(tmp_path, [{"prompt": "Hi"} | keys])
    assert [check.how for check in file.evals[0].all_checks] == graded
    assert not file.warnings


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        ({"query": "Bye"}, "`query` is not used"),
        ({"expected_output": {"a": 1}}, "`expected_output` is not used"),
        ({"should_trigger": True, "shouldTrigger": False}, "`should_trigger` is not used"),
        ({"assertions": [{"text": "a", "type": "script"}]}, "`type` in `assertions` is not used"),
        ({"assertions": [{"text": "a", "path": "x"}]}, "`path` in `assertions` is not used"),
        ({"prompt": "Run <SKILL_PATH>/a"}, "`<SKILL_PATH>` looks like a placeholder"),
        ({"prompt": "List<T> ${A_B} {id} {{ skill_dir }}"}, "`{{ skill_dir }}` looks like"),
        ({"checks": [7]}, "this is not graded"),
        ({"must_not": ["Does not ask"]}, "a double negative"),
    ],
)
def test_what_is_passed_over_or_in_doubt_is_named(tmp_path, keys, warning):
    [found] = read(tmp_path, [ONE | keys]).warnings
    assert found.message.startswith(warning)


def test_two_lists_may_each_number_their_evals(tmp_path):
    query = {"id": 1, "query": "Hi", "should_trigger": True}
    file = read(tmp_path, {"trigger_evals": [query], "evals": [ONE]})
    assert [each.id for each in file.evals] == [1, "trigger-1"]


def test_a_warning_reaches_every_command_and_an_unread_check_is_no_pass(shop):
    greets = {"name": "greets", "description": "Says it", "type": "content", "pattern": "AH.Y"}
    shop.skill(
        {
            "prompt": "Hi",
            "repo": "app",
            "assertions": [greets],
            "forbidden_behaviors": ["contains 'Hi'"],
        },
        {"prompt": "Hi", "repo": "app", "rubric": ["Greets"]},
    )
    shop.parrot(skills=["skills/greet"])
    listed, scored = shop.flipwatch("skill", "skills/greet", "--list"), shop.evaluate()
    assert "code     the final text matches /AH.Y/\n           (Says it; greets)" in listed.stdout
    assert [run["result"]["pass_rate"] for run in scored.json["runs"]] == [0.5, 0]
    assert [each["line"] for each in scored.json["warnings"]] == [6, 22]
    ran = shop.flipwatch("run", "--trials", 1)
    dry = shop.flipwatch("run", "--dry-run"), shop.evaluate("--dry-run")
    assert "eval 2 would not run" in dry[1].stderr and dry[1].stderr.count("`repo`") == 1
    for result in (listed, scored, ran, *dry, shop.flipwatch("check")):
        named = r"evals/evals.json:6: (warning: )?`repo` in `evals` is not used; also at line 21"
        assert re.search(named, result.output)
    shop.evaluate("--eval", 2, "--min-pass-rate", 0, code=5)
    shop.flipwatch("run", "--case", "skill/greet/2", code=5)


CHECK_OBJECTS = [
    {"id": "a", "name": "b", "description": "Greets"},
    {"type": "content", "pattern": "h.", "path": "out.txt", "ignore_case": True},
    {"type": "file_exists", "path": "out.txt"},
    {"type": "tool_use", "tool": "Bash"},
    {"check": "contains 'a'"},
]


@given(data=st.data())
def test_an_added_key_is_always_named_with_its_line(tmp_path_factory, data):
    checks = data.draw(st.lists(st.sampled_from(CHECK_OBJECTS).map(dict), min_size=1, max_size=3))
    inline = {"path": "a.txt", "content": "a"}
    key = data.draw(st.sampled_from([*CHECKS, *FORBIDDEN, *MORE_CHECKS, *MORE_FORBIDDEN]))
    item = {data.draw(st.sampled_from(PROMPTS)): "Hi", key: checks, "files": [inline]}
    top = data.draw(st.sampled_from([item, [item], *({name: [item]} for name in LISTS)]))
    folder = tmp_path_factory.getbasetemp()
    assert not read(folder, top).warnings
    owner = data.draw(st.sampled_from([item, inline, *checks, *[top] * isinstance(top, dict)]))
    added = "x" + data.draw(st.text("abc_", max_size=4))
    owner[added] = data.draw(st.sampled_from([None, "", "a", 0, False, [], {"text": "a"}]))
    [warning] = read(folder, top).warnings
    assert warning.message.startswith(f"`{added}` ")
    assert f'"{added}":' in (folder / warning.file).read_text().split("\n")[warning.line - 1]


KEYS = st.sampled_from([*PROMPTS, *CHECKS, "evals", "id", "files", "path", "type", "pattern", ""])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('a"\\,:[]{}\n ', max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=10,
)


@given(data=JSON)
def test_any_json_is_read_or_refused_and_its_lines_are_right(tmp_path_factory, data):
    folder = tmp_path_factory.getbasetemp()
    try:
        assert all(item.prompt for item in read(folder, data).evals)
    except UsageError as error:
        assert all(problem.file and problem.line for problem in error.problems)
    lines = (folder / "evals.json").read_text().split("\n")
    for location, line in read_json(folder / "evals.json").lines.items():
        assert json.dumps(value_at(data, location), indent=1).split("\n")[0] in lines[line - 1]


@pytest.mark.parametrize(
    ("prompt", "written", "placed"),
    [
        ("Read it", ["evals/files/a.csv"], ["a.csv"]),
        ("Read files/a.csv", ["files/a.csv"], ["files/a.csv"]),
        ("Read it", ["evals/files/a.csv", "evals/files/src/b.py"], ["a.csv", "src/b.py"]),
        ("Read a.csv", ["files/a.csv", "files/src/a.csv"], ["a.csv", "src/a.csv"]),
    ],
)
def test_inputs_go_where_the_prompt_expects_them(shop, prompt, written, placed):
    shop.skill(ONE | {"prompt": prompt, "files": written})
    for name in ("a.csv", "src/a.csv", "src/b.py"):
        shop.write(f"skills/greet/evals/files/{name}", "x")
    skill = Skill.read(shop.root / "skills/greet")
    file = read_evals(Path(skill.folder, "evals/evals.json"))
    assert list(skill.inputs(file, file.evals[0], shop.root)) == placed
