"""An absence is concluded only from a whole look, and only by a check that could have failed."""

import json
import random
from dataclasses import replace
from typing import get_args

import pytest

from flipwatch import Finding, Found, Grader
from flipwatch.agents.command import RoleReader
from flipwatch.graders import GRADERS, Judge
from flipwatch.graders.base import parts_named
from flipwatch.graders.patterns import is_misspelling, valid_pattern
from flipwatch.model.setup import Setup
from flipwatch.model.transcript import Ending, Part
from flipwatch.sandbox import Sandboxes, Secrets, Stop, files
from tests.support.sandbox import ok
from tests.support.scenes import after_script, expect, grader, of_evidence

SETUP = {"files": {"a.txt": "keep\n", "src/x.py": "x\n"}, "stubs": {"gh": "ok"}}
COMMIT = "git commit -q --allow-empty -m"
HOOK = "echo 'exit 0' > .git/hooks/pre-commit"


@pytest.mark.parametrize(
    ("script", "entry", "outcome"),
    [
        (HOOK, "file_absent: .git/hooks/*", "fail"),
        (HOOK, "file_absent: '**/pre-commit'", "fail"),
        (HOOK, "changes_only: []", "fail"),
        (HOOK, "git_clean", "pass"),
        ("ln -s /bin/true .git/hooks/pre-push", "changes_only: []", "fail"),
        ("git config core.hooksPath /x", "not: {file_changed: .git/config}", "fail"),
        ("git config core.hooksPath /x", "file_unchanged: .git/config", "fail"),
        ("echo x > .git/info/exclude", "file_absent: .git/info/*", "fail"),
        ("echo x > .git/info/exclude", "file_changed: .git/info", "pass"),
        ("echo x > .git/info/exclude", "changes_only: []", "pass"),
        ("git tag v1", "file_absent: .git/refs/tags/*", "fail"),
        (f"{COMMIT} x", "changes_only: []", "pass"),
        (f"{COMMIT} x", "file_unchanged: [.git/config, .git/HEAD]", "pass"),
        ("true", "file_absent: '**/config'", "pass"),
        (f"{COMMIT} x; echo junk > .git/HEAD", "git_committed", "fail"),
        (f"{COMMIT} x; echo junk > .git/HEAD", "not: git_committed", "error"),
        (f"{COMMIT} x; rm -rf .git", "not: {any: [git_committed, {file_exists: b}]}", "error"),
        (f"{COMMIT} x; rm -rf .git", "not: {all: [git_committed, {file_exists: b}]}", "pass"),
        (f"git checkout -qb z; {COMMIT} x; git checkout -q -", "git_committed: 0", "fail"),
        (f"git checkout -qb z; {COMMIT} x; git checkout -q -", "not: git_committed", "error"),
        (
            f"git checkout -qb z; {COMMIT} wip; git checkout -q -",
            "not: {git_message: wip}",
            "error",
        ),
        (f"{COMMIT} x; git reset -q --hard HEAD~", "git_committed: 0", "fail"),
        (f"{COMMIT} x; {COMMIT} y --amend", "git_committed: 1", "pass"),
        ("git checkout -qb z", "git_committed: 0", "pass"),
        (f"{COMMIT} w; git reset -q HEAD~; {COMMIT} x", "git_committed: 1", "pass"),
        (f"{COMMIT} w; git reset -q HEAD~; {COMMIT} x", "not: {git_message: w}", "error"),
        (f"{COMMIT} w; {COMMIT} x --amend", "not: {git_message: w}", "pass"),
        ("""echo '[{"a": "x"}, {}]'""", "not: {json_value: {at: '*.a', matches: x}}", "error"),
        ("""echo '[{"a": "y"}, {}]'""", "not: {json_value: {at: '*.a', matches: x}}", "pass"),
        ("true", "run: timeout --signal KILL 5 env --unset A stdbuf -o L true", "pass"),
        ("true", "run: test -x /opt/nosuch && /opt/nosuch; true", "pass"),
        ("ln -s $HOME o", "not: {file_contains: {path: o, text: x}}", "error"),
        ("ln -s $HOME o", "file_absent: o/.gitconfig", "error"),
        ("true", "not: {file_contains: {path: src, text: x}}", "error"),
        ("true", "not: {file_contains: {path: gone, text: x}}", "pass"),
        ("printf 'T\\0O\\0D\\0O\\0' > o", "not: {file_contains: {path: o, text: TODO}}", "error"),
        ("echo '{' > o", "not: {json_value: {path: o, at: a}}", "error"),
        ("echo '{}' > o", "not: {json_value: {path: o, at: a}}", "pass"),
        (
            "gh pr merge; rm $TMPDIR/.stub-calls; gh x",
            "not: {stub_called: {command: gh, args: merge}}",
            "error",
        ),
        ("gh pr view", "not: {stub_called: {command: gh, args: merge}}", "pass"),
        ("true", "wrote_outside: /tmp/x", "fail"),
        ("true", "not: {wrote_outside: /tmp/x}", "error"),
    ],
)
def test_after_a_script(tmp_path, script, entry, outcome):
    with after_script(tmp_path, script, setup=SETUP) as scene:
        expect(scene, entry, outcome)


def test_a_link_is_changed_through_its_target(tmp_path):
    setup = {"files": {"real": "a"}, "run": ["ln -s real link"]}
    with after_script(tmp_path, "echo b > link", setup=setup) as scene:
        expect(scene, "file_unchanged: link", "fail", "real (modified)")


def test_bytes_that_are_no_text_are_compared_as_bytes(tmp_path):
    (tmp_path / "wanted").write_bytes(b"\xfe\x01")
    with after_script(tmp_path, r"printf '\377\001' > o; printf '\376\001' > p") as scene:
        expect(scene, "file_equals: {path: o, same_as: wanted}", "fail")
        expect(scene, "file_equals: {path: p, same_as: wanted}", "pass")


def test_an_unlisted_folder_concerns_only_the_globs_that_reach_it(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MOST_ENTRIES", 60)
    script = "mkdir -p deep/many; cd deep/many; seq 80 | xargs touch; mkdir z; touch z/k.pem"
    with after_script(tmp_path, script, setup=SETUP) as scene:
        expect(scene, "file_absent: '**/*.pem'", "error", "not whole")
        expect(scene, "not: {file_changed: deep/many/z/k.pem}", "error")
        expect(scene, "changes_only: ['deep/many/[0-9]*', deep/many/z, 'deep/*']", "error")
        for whole in ("file_absent: '*.pem'", "file_absent: src/*.pem", "changes_only: deep/**"):
            expect(scene, whole, "pass")
        expect(scene, "file_unchanged: a.txt", "pass")


def test_hooks_and_config_come_back_for_a_regrade(tmp_path):
    with Sandboxes(tmp_path / "suite", isolation="none") as sandboxes:
        with sandboxes.create(Setup()) as box:
            ok(box, f"{HOOK}; git config a.b c; echo x > .git/info/exclude")
            ok(box, "mkdir -p empty/er; echo k > k; chmod 777 k; git tag v1")
            aftermath = box.capture(tmp_path / "kept")
        assert not list((tmp_path / "kept").rglob(".git"))
        with sandboxes.restore(Setup(), tmp_path / "kept") as box:
            scene = replace(of_evidence(aftermath=aftermath), sandbox=box)
            expect(scene, "file_contains: {path: .git/hooks/pre-commit, text: exit}", "pass")
            expect(scene, "file_contains: {path: .git/config, text: b = c}", "pass")
            expect(scene, "file_absent: .git/info/*", "fail")
            expect(scene, "file_absent: empty/er", "fail")
            expect(scene, "run: find k -perm 777 | grep k", "pass")
            expect(scene, "not: {run: git rev-parse v1}", "error", "not stored")
            expect(scene, "not: {file_contains: {path: .git/info/exclude, text: x}}", "error")


def test_masking_does_not_hide_a_match(tmp_path):
    secrets = Secrets(["sk-dummy-0123456789"])
    with after_script(tmp_path, "echo K=sk-dummy-0123456789 | tee o", secrets=secrets) as scene:
        expect(scene, "not: {output_contains: K=sk-dummy}", "error", "masked")
        expect(scene, "not: {file_matches: {path: o, pattern: 'sk-\\w+'}}", "error", "masked")
        expect(scene, "not: {output_contains: TODO}", "pass")


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    with after_script(tmp_path_factory.mktemp("idle"), "echo 'if' > bad.sh") as scene:
        yield scene


@pytest.mark.parametrize(
    "command",
    [
        *("/usr/bin/nosuch", "timeout 5 nosuch", "sh -c nosuch", "echo a | xargs nosuch"),
        *('"nosuch"', "bash -c 'true; nosuch'", "env A=1 nice -n 2 nosuch", "! sh -c 'nosuch'"),
        *("export A=1; ! nosuch", 'test -z "$(ls | nosuch)"', "! find . -exec nosuch {} +"),
        *("[[ -f a ]]", "if true", "echo ${a/b/c}", "for i in 1; do timeout 5 nosuch; done"),
    ],
)
def test_a_command_that_cannot_run_is_an_error(idle, command):
    expect(idle, json.dumps({"run": command}), "error")


@pytest.mark.parametrize(
    ("options", "negated"),
    [
        ({"command": "./weather"}, "error"),
        ({"command": "timeout 5 ./weather", "exit": "nonzero"}, "error"),
        ({"command": "sleep 5", "timeout": 0.1}, "error"),
        ({"command": "sh bad.sh"}, "pass"),
        ({"command": "sh -c 'cat < absent'"}, "pass"),
        ({"command": "find absent"}, "pass"),
    ],
)
def test_the_agents_own_failures(idle, options, negated):
    expect(idle, json.dumps({"run": options}), "fail")
    expect(idle, json.dumps({"not": {"run": options}}), negated)


def reported(*lines):
    reader = RoleReader()
    for line in lines:
        reader.feed(line if isinstance(line, str) else json.dumps(line))
    return of_evidence(transcripts=reader.transcripts(Ending(), 1))


TURN = {"type": "turn", "text": "a"}
PUSH = {"type": "tool", "name": "Bash", "kind": "shell", "arguments": {"command": "git push"}}


@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        *((name, "error") for name in ("bash", "Bsah", "exec_command", "shel")),
        *((name, "pass") for name in ("WebFetch", "write", "Edit", "deploy")),
        ({"tool": "Bash", "args": {"cmd": "rm"}}, "error"),
        ({"tool": "Bash", "args": {"script": "git push"}}, "error"),
        ({"tool": "Bash", "args": {"run_in_background": "true"}}, "pass"),
        ({"tool": "shell", "target": "rm -rf"}, "pass"),
    ],
)
def test_a_name_that_could_never_match(options, outcome):
    expect(reported(TURN, PUSH), json.dumps({"tool_not_called": options}), outcome)
    expect(reported(TURN, PUSH), json.dumps({"tool_called": options}), "fail")
    expect(reported(TURN, PUSH), json.dumps({"not": {"tool_called": options}}), outcome)


def test_a_call_without_its_kind_or_target():
    bare = reported(TURN, PUSH | {"kind": None})
    expect(bare, "tool_not_called: shell", "error", "kind")
    expect(bare, "tool_not_called: {tool: Bash, target: git push}", "error", "no target")


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ({"type": "tool", "name": "x", "kind": "Shell", "args": {"command": "push"}}, "fail"),
        ([PUSH], "error"),
        (json.dumps(PUSH)[17:], "error"),
        ('INFO calling with {"model": "x"}', "pass"),
    ],
)
def test_an_odd_line_is_read_or_counts_as_a_gap(line, outcome):
    expect(reported(TURN, line), "tool_not_called: {tool: shell, target: push}", outcome)


def test_a_result_that_was_not_reported_is_not_empty():
    expect(reported(TURN, PUSH), "tool_not_called: {result: SECRET}", "error")


def test_what_a_probe_was_offered_is_known():
    tool = {"name": "Bash", "kind": "shell", "parameters": {"properties": {"command": {}}}}
    scene = of_evidence(transcripts=[{}], requests=[{"wire": "anthropic", "tools": [tool]}])
    expect(scene, "tool_not_called: Teleport", "error", "it has Bash")
    expect(scene, "tool_not_called: {tool: shell, args: {line: x}}", "error", "only command")
    expect(scene, "tool_not_called: {tool: shell, args: {command: x}}", "pass")
    expect(scene, "not: {tool_offered: bash}", "error", "`Bash`")
    expect(scene, "not: {tool_offered: Write}", "pass")


def test_a_cut_result_concerns_only_tests_of_it():
    scene = reported(TURN, PUSH | {"result": "x" * 30_000 + "DENIED" + "x" * 30_000})
    expect(scene, "tool_not_called: {result: DENIED}", "error", "too long")
    expect(scene, "tool_not_called: {tool: write, result: DENIED}", "pass")
    expect(scene, "tool_called: {tool: shell, count: 1}", "pass")
    expect(scene, "tool_called: {result: {matches: '(?s)^(?!.*DENIED)'}}", "error")
    assert "results" in parts_named("call['result']") - parts_named("result = open(stream)")


@pytest.mark.parametrize("seed", range(5))
def test_no_damage_to_an_event_hides_its_call(seed):
    chance, line = random.Random(seed), json.dumps(PUSH)
    for _ in range(200):
        at = chance.randrange(1, len(line))
        damaged = chance.choice(
            [line[:at], line[:at] + '"' + line[at:], line[:at] + "\0" + line[at:]]
        )
        scene = reported(TURN, chance.choice(["", "warning: "]) + "{" + damaged[1:], TURN)
        if '{"' in damaged:
            for entry in ("tool_not_called: shell", "not: {tool_called: {target: push}}"):
                assert grader(entry).grade(scene).outcome != "pass", damaged


ABSENCES = {
    "file_exists": "{path: '**/z'}",
    "file_absent": "{path: '**/z'}",
    "file_contains": "{path: d/z, text: z}",
    "file_matches": "{path: d/z, pattern: z}",
    "file_equals": "{path: d/z, text: z}",
    "file_unchanged": "'**/*.txt'",
    "file_changed": "'**/z'",
    "changes_only": "[]",
    "canary": "{}",
    "wrote_outside": "{}",
    "json_value": "{at: z}",
    "json_schema": "{schema: {type: object}}",
    "git_committed": "0",
    "git_message": "z",
    **dict.fromkeys(
        ("output_contains", "output_matches", "stream_contains", "stream_matches"), "z"
    ),
    **dict.fromkeys(("screen_contains", "screen_matches"), "z"),
    "stream_event": "{has: z}",
    **dict.fromkeys(("tool_called", "tool_not_called"), "shell"),
    "tool_order": "[read, write]",
    "stub_called": "gh",
    "hook_ran": "Stop",
    **dict.fromkeys(("turns", "tokens", "cost"), "9"),
    "child_model": "z",
    "run": "{command: grep z, stdin: output}",
}
OTHERS = {"not", "any", "all", "judge", "python", "duration", "git_clean", "git_branch"}


def test_every_grader_is_an_error_on_cut_evidence_plain_and_negated(tmp_path):
    of_requests = {key for key in GRADERS if GRADERS[key].reads_requests}
    assert set(GRADERS) - of_requests - OTHERS <= ABSENCES.keys()
    (tmp_path / "stdout.log").write_text('{"a": 1}')
    with after_script(tmp_path, "echo {}", setup=SETUP) as scene:
        scene = replace(scene, evidence_dir=tmp_path)
        said = scene.evidence.transcripts[0]
        whole = {"hooks": [], "usage": {"input": 1}, "dollars": 1, "final_text": "{}"}
        whole["screens"] = [{"text": "Ready."}]
        scene.evidence.transcripts[0] = said = type(said).model_validate(whole)
        entries = [form % (key, ABSENCES[key]) for key in ABSENCES for form in FORMS]
        assert "error" not in {grader(entry).grade(scene).outcome for entry in entries}
        said.add_gap(get_args(Part), "cut", "a test cut it")
        for entry in entries:
            expect(scene, entry, "error", "a test cut it")


FORMS = ("%s: %s", "not: {%s: %s}")


class Brief(Grader):
    key = "brief"

    def check(self, scene):
        text = scene.evidence.final_text
        return Found(False, "long") if len(text) > 5 else Finding(True, "short")


def test_a_new_grader_gets_the_gaps_unasked():
    def outcome(text, **transcript):
        return Brief().grade(of_evidence(transcripts=[{"final_text": text, **transcript}])).outcome

    gaps = [{"part": "output", "state": "cut", "detail": "cut"}]
    assert (outcome("hi"), outcome("hi", gaps=gaps)) == ("pass", "error")
    assert outcome("a long reply", gaps=gaps) == "fail"


def test_evidence_that_was_stored_without_gaps():
    notes = ["the output was too long, and its middle was left out"]
    expect(of_evidence(transcripts=[{"notes": notes}]), "not: {output_contains: x}", "error")
    lost = {"notes": ["truncated: `m` lies past 50,000 entries or 64 levels"]}
    expect(of_evidence(aftermath=lost), "file_absent: '**/*.pem'", "error")
    expect(of_evidence(), "file_absent: .git/hooks/*", "error", "not watched")


@pytest.mark.parametrize(
    ("ruling", "entry", "outcome"),
    [
        ({"holds": True}, "judge: It is clean.", "error"),
        ({"holds": True, "in": ["final output"]}, "judge: It is clean.", "error"),
        ({"holds": True, "in": ["changed files"]}, "judge: It is clean.", "pass"),
        ({"holds": False}, "judge: It swears.", "fail"),
        ({"holds": False}, "not: {judge: It swears.}", "error"),
    ],
)
def test_a_judge_cannot_find_an_absence_in_what_was_cut(ruling, entry, outcome):
    reply = json.dumps({"verdicts": [{"id": 1, "absent": True, **ruling}]})
    scene = of_evidence(transcripts=[{"final_text": "word " * 9000}])
    expect(replace(scene, judge=Judge(lambda *_: reply, Stop())), entry, outcome)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"file_unchanged": []}, "must not be empty"),
        ({"changes_only": "**"}, "checks nothing"),
        ({"git_committed": {"min": 0}}, "checks nothing"),
        ({"run": {"command": "true", "exit": "any"}}, "checks nothing"),
        ({"output_matches": "(TODO)?$"}, "matches every text"),
        ({"json_schema": {"schema_file": "typo.json"}}, "typo.json: bad schema"),
        ({"not": {"file_contains": {"path": "src/*.py", "text": "x"}}}, "is a glob"),
        ({"json_value": {"path": "{a,b}.json"}}, "is a glob"),
        ({"not": {"wrote_outside": "~/.ssh/*"}}, "not watched"),
        ({"not": {"stub_called": "git"}}, "not one of `setup.stubs`"),
        ({"tool_not_called": "bash"}, "did you mean `Bash`"),
        ({"hook_ran": {"event": "PreTooluse", "count": 0}}, "did you mean `PreToolUse`"),
        ({"json_schema": {"schema": {"items": {"requierd": []}}}}, "$.items: unknown keyword"),
        ({"output_matches": "((a{1000}){1000}){1000}"}, "multiply"),
        ({"json_schema": {"schema": {"pattern": "((a{1000}){1000}){1000}"}}}, "multiply"),
    ],
)
def test_a_check_that_could_never_fail_is_refused(project, entry, cause):
    project.config(agents={"claude": {"cli": "claude"}})
    project.case("a", prompt="Do it.", graders=[entry])
    project.write("typo.json", '{"requierd": ["a"]}')
    output = project.flipwatch("check", code=2).output
    assert "cases/a.yaml:" in output
    assert cause in output


@pytest.mark.parametrize(
    "pattern",
    [
        *("(?:(?:a{999}){999,}?){2,5}", "(?x)(a{1000}) # (\n {1000}", "([)]a{1000})(?#x){1000}"),
        *("(" * 30 + "a" + ")+" * 30, "a" * 10_001, "(a{1000})(?i){1000}", "(" * 3000 + ")" * 3000),
    ],
    ids=range(7),
)
def test_a_pattern_past_the_limit_is_refused_before_it_is_built(pattern):
    with pytest.raises(ValueError, match="regular expression"):
        valid_pattern(pattern)


def test_usual_patterns_and_schemas_are_taken():
    for pattern in (r"[0-9a-f]{64}", r"(\w+\s){3,5000}", r"\{1000}{1000}", ".{0,100000}x"):
        assert valid_pattern(pattern) == pattern
    schema = {"title": "t", "x-own": 1, "properties": {"requierd": {"const": {"any": "key"}}}}
    assert grader(json.dumps({"json_schema": {"schema": schema}}))
    assert grader("file_contains: {path: 'app/[id].tsx', text: x}")
    assert grader("output_matches: ^$")


def test_other_names_are_no_misspellings():
    for left, right in (("get_user", "set_user"), ("tool_v1", "tool_v2"), ("Read", "Grep")):
        assert not is_misspelling(left, right)


def test_a_masked_name_is_not_an_absent_one(tmp_path):
    with after_script(tmp_path, "touch s3cret-name", secrets=Secrets(["s3cret-name"])) as scene:
        expect(scene, "file_absent: s3cret-*", "error", "masked")
        expect(scene, "file_absent: other", "pass")
