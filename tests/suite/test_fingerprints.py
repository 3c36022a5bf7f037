import pytest
from pydantic import create_model

from flipwatch.model.agent import AgentSpec
from flipwatch.model.case import Options
from flipwatch.suite import fingerprint, fingerprints, settings_digest, subject_digests
from tests.support.suites import CONFIG

CASE = """\
prompt: Write hello.
rules: Be brief.
setup: {files: {a.txt: one}, copy: [data], subject: [AGENTS.md]}
script: [say: Done.]
options: {max_turns: 3}
graders:
  - not: {file_exists: x}
  - python: grade.py:grade
"""
FILES = {
    "cases/a.yaml": CASE,
    "cases/data/b.txt": "one\ntwo\n",
    "cases/grade.py": "def grade(scene): return True\n",
    "AGENTS.md": "Rules.\n",
}
JUDGE = CONFIG + "judge: {model: %s, key_env: %s}"


def edited(old, new):
    assert old in CASE
    return {"cases/a.yaml": CASE.replace(old, new)}


def added(text):
    return {"cases/a.yaml": CASE + text}


def test_a_known_fingerprint_never_changes(folder):
    # Users have committed fingerprints. A change here turns every one of their cells `edited`.
    assert folder.fingerprint(FILES) == "861a4a82fd82"


@pytest.mark.parametrize(
    "change",
    [
        edited("Write hello.", "Write bye."),
        edited("Be brief.", "Be kind."),
        edited("a.txt: one", "a.txt: two"),
        edited("copy: [data]", "copy: [{from: data, to: sub}]"),
        edited("say: Done.", "say: Over."),
        edited("max_turns: 3", "max_turns: 4"),
        edited("file_exists: x", "file_exists: y"),
        edited("file_exists: x", "file_absent: x"),
        added("ends: max_turns"),
        added("variants: {a: {}, b: {rules: null}}"),
        added("per_cli: {claude: {rules: Other.}}"),
        {"cases/data/b.txt": "one\n"},
        {"cases/data/c.txt": ""},
        {"cases/grade.py": "def grade(scene): return False\n"},
    ],
)
def test_an_edit_to_the_experiment_changes_it(folder, change):
    assert folder.fingerprint(FILES) != folder.fingerprint(change)


@pytest.mark.parametrize(
    "change",
    [
        added("# A comment.\nhypothesis: It works.\ntags: [x]\nexpected: fail\nowners: me"),
        added("timeout: 5\nagents: [claude]\nends: null\nvariants: {}"),
        added("per_cli: {grok: {rules: Other.}}"),
        edited("Write hello.", "|\n  Write hello."),
        edited("prompt: Write hello.", "prompt_file: task.md") | {"task.md": "Write hello.\r\n"},
        edited("max_turns: 3", "untrusted: false, env: {}, max_turns: 3"),
        edited("file_exists: x", "file_exists: {path: 'x'}"),
        edited("copy: [data]", "copy: [{from: cases/data/, to: .}]"),
        {"cases/data/b.txt": b"one\r\ntwo\r\n"},
        {"cases/data/__pycache__/b.pyc": b"\0"},
        {"AGENTS.md": "Other rules.\n"},
        {"flipwatch.yaml": JUDGE.replace("{cli: claude}", "{cli: claude, model: m}") % ("m", "K")},
    ],
)
def test_nothing_else_does(folder, change):
    assert folder.fingerprint(FILES) == folder.fingerprint(change)


def test_an_expected_null_is_not_a_default(folder):
    folder.write(FILES)
    plain = folder.fingerprint(added("  - json_value: {path: a.json, at: x}"))
    assert plain != folder.fingerprint(added("  - json_value: {path: a.json, at: x, equals: null}"))


def test_a_case_may_move_with_its_files(folder):
    before = folder.fingerprint(FILES)
    (folder.root / "cases").rename(folder.root / "moved")
    (folder.root / "cases").mkdir()
    (folder.root / "moved").rename(folder.root / "cases" / "moved")
    assert folder.fingerprint() == before


def test_a_release_may_add_defaults(folder):
    suite = folder.load(FILES)
    case = suite.cases["a"].for_cli(None)
    later = create_model("Options", __base__=Options, effort=(str, "high"))(max_turns=3)
    assert fingerprint(suite, case.model_copy(update={"options": later})) == fingerprint(
        suite, case
    )


def test_the_judge_counts_for_a_case_that_uses_it(folder):
    folder.write(FILES | added("  - judge: It is kind."))
    first, other_key, other_model = (
        folder.fingerprint({"flipwatch.yaml": JUDGE % pair})
        for pair in (("m", "A"), ("m", "B"), ("n", "A"))
    )
    assert first == other_key != other_model


def test_what_is_under_test_is_recorded_apart(folder):
    variants = added("variants: {a: {}, b: {setup: {subject: [skill]}}}")

    def digests(files):
        suite = folder.load(files)
        return folder.fingerprint(), subject_digests(suite.root, suite.cases["a"].for_cli(None))

    before, subject = digests(FILES | variants | {"skill/SKILL.md": "One."})
    after, changed = digests({"skill/SKILL.md": "Two."})
    assert before == after
    assert [path for path in subject if subject[path] != changed[path]] == ["skill"]
    assert settings_digest(AgentSpec(cli="claude", version="1", model="m", jobs=2)) is None
    assert len({settings_digest(AgentSpec(cli="claude", args=[arg])) for arg in "ab"}) == 2


def test_what_cases_share_is_read_once(folder, monkeypatch):
    suite, read = folder.load(FILES | {"cases/b.yaml": CASE}), []
    digest = fingerprints._file_digest
    monkeypatch.setattr(fingerprints, "_file_digest", lambda it: read.append(it.name) or digest(it))
    for entry in suite.cases.values():
        fingerprint(suite, entry.for_cli(None))
        subject_digests(suite.root, entry.for_cli(None), suite.digests)
    assert (read.count("AGENTS.md"), read.count("b.txt")) == (1, 1)
