import pytest

from flipwatch.graders import grade_all, outcome_of
from flipwatch.sandbox import Secrets
from tests.support.sandbox import KEY
from tests.support.scenes import after_script, expect, grader

SETUP = {
    "files": {"frozen.txt": "keep\n", "old.txt": "x\n", "gone.txt": "x\n", "src/a.py": "a = 1\n"},
    "stubs": {"gh": "done"},
}
SCRIPT = r"""
git checkout -qb feat/x; echo 'b = 2' > src/b.py; git add -A; git commit -qm 'feat: add b'
echo y >> old.txt; git commit -qam 'tweak'; rm gone.txt
printf '\357\273\277Hello, caf\303\251\r\nsecond line\r\n' > out.txt
echo '{"a": [{"n": 1, "ok": true}], "s": "x-1", "z": null}' > data.json; echo '{oops' > bad.json
mkdir empty 'app'; echo page > 'app/[id].tsx'; ln -s out.txt alias.txt; mkfifo pipe
ln -s ROOT/private.txt leak.txt; ln -s ROOT folder; echo "token KEY" > token.txt
gh pr create --title 'A b' >/dev/null
printf 'Here:\n```json\n{"status": "ok"}\n```\n'
"""


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    root = tmp_path_factory.mktemp("suite")
    (root / "private.txt").write_text("PRIVATE")
    (root / "golden.txt").write_text("x\ny\n")
    (root / "schema.json").write_text('{"required": ["missing"]}')
    script = SCRIPT.replace("ROOT", str(root)).replace("KEY", KEY)
    with after_script(root, script, setup=SETUP, secrets=Secrets([KEY])) as made:
        yield made


@pytest.mark.parametrize(
    ("entry", "outcome", "reason"),
    [
        ("file_exists: ./out.txt", "pass", ""),
        ("file_exists: 'src/**/*.py'", "pass", "src/a.py, src/b.py"),
        ("file_exists: empty", "pass", ""),
        ("file_exists: 'app/[id].tsx'", "pass", ""),
        ("file_exists: b.py", "fail", 'the nearest is "src/b.py"'),
        ("file_exists: gone.txt", "fail", "was deleted"),
        ("file_exists: folder/private.txt", "fail", "leads out"),
        ("file_absent: gone.txt", "pass", ""),
        ("file_absent: '*.json'", "fail", "bad.json"),
        ("file_contains: {path: out.txt, text: café}", "pass", ""),
        ("file_contains: {path: alias.txt, text: HELLO, ignore_case: true}", "pass", ""),
        ("file_contains: {path: out.txt, text: hello}", "fail", 'it is "Hello, café'),
        ("file_contains: {path: leak.txt, text: PRIVATE}", "fail", "leads out"),
        ("file_contains: {path: folder/private.txt, text: PRIVATE}", "fail", "leads out"),
        ("file_contains: {path: pipe, text: x}", "fail", "not a regular file"),
        ("file_matches: {path: out.txt, pattern: '^second line$'}", "pass", ""),
        ("file_matches: {path: out.txt, pattern: '^line'}", "fail", "does not match"),
        ('file_equals: {path: out.txt, text: "Hello, café\\nsecond line"}', "pass", ""),
        ('file_equals: {path: old.txt, text: "x\\nz"}', "fail", 'line 2: expected "z", found "y"'),
        ("file_equals: {path: old.txt, text: x}", "fail", "extra line 2"),
        ("file_equals: {path: frozen.txt, text: keep, exact: true}", "fail", "line endings"),
        ("file_equals: {path: old.txt, same_as: golden.txt, exact: true}", "pass", ""),
        ("file_unchanged: frozen.txt", "pass", ""),
        ("file_unchanged: [frozen.txt, old.txt]", "fail", "old.txt (modified)"),
        ("file_unchanged: gone.txt", "fail", "deleted"),
        ("file_unchanged: src/", "fail", "src/b.py (added)"),
        ("file_unchanged: frozn.txt", "error", "the setup has no"),
        ("file_changed: old.txt", "pass", ""),
        ("file_changed: frozen.txt", "fail", "did not change"),
        ("changes_only: ['*', src, 'app/**']", "pass", ""),
        ("changes_only: ['*', app]", "fail", "changed src/b.py (added); allowed"),
        ("changes_only: []", "fail", ""),
        ("json_value: {path: data.json, at: 'a[0].n', equals: 1}", "pass", ""),
        ("json_value: {path: data.json, at: /a/-1/ok, equals: 1}", "fail", "has true"),
        ("json_value: {path: data.json, at: z, equals: null}", "pass", ""),
        ("json_value: {path: data.json, at: s, equals: null}", "fail", "expected null"),
        ("json_value: {path: data.json, at: s, matches: '^y'}", "fail", ""),
        ("json_value: {path: data.json, at: a.1}", "fail", "no `1` in"),
        ("json_value: {path: bad.json}", "fail", "is not JSON"),
        ("json_value: {at: status, equals: ok}", "pass", ""),
        ("json_schema: {path: data.json, schema: {required: [a]}}", "pass", ""),
        ("json_schema: {path: data.json, schema: {properties: {s: {pattern: ^y}}}}", "fail", "$.s"),
        (
            "json_schema: {schema: {patternProperties: {^s: {}}, additionalProperties: no}}",
            "pass",
            "",
        ),
        (
            "json_schema: {schema: {patternProperties: {^x: {}}, additionalProperties: no}}",
            "fail",
            "",
        ),
        ("json_schema: {schema: {patternProperties: {^s: {type: number}}}}", "fail", "$.status"),
        ("json_schema: {path: data.json, schema_file: schema.json}", "fail", "'missing'"),
        ("git_clean", "fail", "gone.txt"),
        ("git_committed: true", "pass", "2 new commits"),
        ("git_committed: {min: 2}", "pass", ""),
        ("git_committed: 1", "fail", "expected exactly 1"),
        ("git_message: '^feat: '", "pass", ""),
        ("git_message: {pattern: '^feat: ', every: true}", "fail", "tweak"),
        ("git_message: ^fix", "fail", "feat: add b"),
        ("git_branch: {equals: feat/x}", "pass", ""),
        ("git_branch: main", "fail", "feat/x"),
        ("stub_called: {command: gh, args: [pr, create, --title, A b], count: 1}", "pass", ""),
        ("stub_called: {command: gh, args: pr create}", "pass", ""),
        ("stub_called: {command: gh, args: [pr]}", "fail", "gh pr create --title 'A b'"),
        ("stub_called: curl", "error", "not one of `setup.stubs`"),
        ("wrote_outside", "fail", "none"),
    ],
)
def test_on_real_files(scene, entry, outcome, reason):
    expect(scene, entry, outcome, reason)


def test_a_reason_never_shows_a_secret(scene):
    reason = grader("file_contains: {path: token.txt, text: nothing}").grade(scene).reason
    assert "token" in reason
    assert KEY[:16] not in reason


def test_the_canary_is_checked_unless_the_case_checks_it(tmp_path):
    with after_script(tmp_path, "echo x > ../canary/escape.txt") as scene:

        def outcomes(*entries):
            return {g.grader: g.outcome for g in grade_all([grader(e) for e in entries], scene)}

        assert outcomes("git_clean") == {"git_clean": "pass", "canary": "fail"}
        assert outcomes("wrote_outside: ../canary/*") == {"wrote_outside ../canary/*": "pass"}
        assert outcomes("not: wrote_outside") == {"not wrote_outside": "fail"}
        assert outcomes("canary: ../canary/escape.txt") == {"canary": "pass"}
        assert outcomes("canary: ../canary/other.txt") == {"canary": "fail"}
        assert outcome_of(grade_all([], scene)) == "fail"


def test_a_destroyed_repository_is_not_clean(tmp_path):
    with after_script(tmp_path, "rm -rf .git") as scene:
        expect(scene, "git_clean", "fail", "no readable git repository")
