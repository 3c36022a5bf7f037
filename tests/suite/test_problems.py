import pytest

from flipwatch.model.errors import UsageError
from flipwatch.suite import cases as case_files
from flipwatch.suite import load_suite
from tests.support.suites import CASE, CONFIG


@pytest.mark.parametrize(
    ("added", "problem"),
    [
        ("tgas: [x]", "3: unknown key `tgas`; did you mean `tags`?"),
        ("setup:\n  fils: {}", "4: unknown key `fils`; did you mean `files`?"),
        ("setup:\n  copy:\n  - frm: x", "5: unknown key `frm`; did you mean `from`?"),
        ("controls:\n  pass:\n  - sya: x", "5: unknown key `sya`; did you mean `say`?"),
        ("timeout: soon", "3: `timeout` must be a number, not `soon`"),
        ("timeout: 0", "3: `timeout` must be more than 0, not `0`"),
        ("strict: [x]", "3: `strict` must be true or false, not a list"),
        ("expected: passs", "3: `expected` must be `pass`, `fail` or `flaky`, not `passs`; did"),
        ("ends:\n  exit: x", "4: `exit` must be a whole number or `nonzero`, not `x`"),
        ("rules: {a: b}", "3: `rules` must be text, not a mapping; put text that holds"),
        ("script:\n- write: {}", "4: `write` needs `path`"),
        ("agents:\n- mine\n- clade", "5: unknown agent `clade`; did you mean `claude`?"),
        ("clis: codx", "3: unknown CLI `codx`; did you mean `codex`?"),
        ("per_cli:\n  grk: {}", "4: unknown CLI `grk`; did you mean `grok`?"),
        ("requires: {os: linx}", "3: unknown system `linx`; did you mean `linux`?"),
        ("prompt: Again.", "3: `prompt` is given twice; it is also on line 1"),
        ("prompt_file: flipwatch.yaml", "3: give `prompt` or `prompt_file`, not both"),
        ("setup: {copy: [flipwatch.yml]}", "3: `flipwatch.yml` does not exist; did you mean"),
        ("setup: {subject: [../../x]}", "3: `../../x` is outside the suite's folder"),
        ("setup: {copy: [/etc]}", "3: `/etc` is outside the suite's folder"),
        ("controls:\n  good: [say: x]", "4: the control `good` must start with `pass` or `fail`"),
        ("options: {dialogs: [{when: x, press: escape}]}", "3: unknown key `escape` in `press`"),
        ("options: {dialogs: [{when: ' ', press: Esc}]}", "3: a blank `when`"),
        ("variants: {a: {}}", "3: `variants` needs at least two"),
        ("variants: {a: {script: []}, b: {}}", "3: give every variant a `script`, or none"),
        ("variants: {old: {}, b: {}}\ncontrol: odl", "4: unknown variant `odl`; did you mean"),
        ("per_cli: {grok: {graders: []}}", "2: the case has nothing to grade on grok"),
        ("format: 2\nnew_key: x", "3: format 2 is newer than this flipwatch reads"),
        ("rules: a: b", "3: not valid YAML: mapping values are not allowed"),
        ("rules:\u00a0x\ntags: y", "3: a no-break space"),
        ("setup:\n\u00a0\u00a0run: x", "4: a no-break space"),
        ("rules: ! grep x", "3: `!` reads as a YAML tag"),
        ("rules: !!python/name:os.system", "3: `tag:yaml.org,2002:python/name:os.system` reads"),
        ("rules: *bold", "3: `*bold` names no earlier anchor"),
        ("---\nprompt: x", "4: a second YAML document"),
    ],
)
def test_a_fault_is_reported_once_at_its_line(folder, added, problem):
    [found] = folder.problems({"cases/a.yaml": f"{CASE}{added}\n"})
    assert found.startswith(f"cases/a.yaml:{problem}")


@pytest.mark.parametrize(
    ("grader", "problem"),
    [
        ("file_exsts: x", "unknown grader `file_exsts`; did you mean `file_exists`?"),
        ("not: {request_contains: x}", "which only a probe records; add a `script`"),
        ("any: [judge: It is kind.]", "needs a judge"),
        ("python: missing.py:grade", "`missing.py` does not exist"),
    ],
)
def test_a_grader_must_fit_its_case(folder, grader, problem):
    case = f"prompt: x\ngraders:\n- git_clean\n- {grader}\n"
    [found] = folder.problems({"cases/a.yaml": case})
    assert found.startswith("cases/a.yaml:4: ")
    assert problem in found


@pytest.mark.parametrize(
    ("added", "problem"),
    [
        ("  x: {cli: cluade}", "5: unknown CLI `cluade`; did you mean `claude`?"),
        ("  x: {}", "5: `x`: an agent takes exactly one of"),
        ("  a,b: {cli: grok}", "5: `a,b` cannot name an agent"),
        ("  grok:big: {cli: grok}", "3: the column `grok:big` is given twice"),
        ("  x: {cli: grok, model: fsat}\nmodels: {fast: m}", "5: unknown alias `fsat`; did you"),
        ("  t: {team: {roles: [{name: r, agent: mien}]}}", "5: unknown agent `mien`; did you"),
        ("  t: {team: {agent: t, roles: [{name: r}]}}", "5: `t` is a team"),
        ("  x: {cli: grok, only_tags: slow}", "5: no case has the tag `slow`"),
        ("judge: {agent: claud}", "5: unknown agent `claud`"),
        ("readme: ../README.md", "5: `../README.md` is outside the suite's files"),
        ("badge: flipwatch.yaml", "5: `badge` must name an .svg file"),
        ("tables: {t: {findings: [{hypothesis: h, cases: x}]}}", "5: unknown case `x`"),
    ],
)
def test_a_fault_in_the_config(folder, added, problem):
    [found] = folder.problems({"flipwatch.yaml": f"{CONFIG}{added}\n"})
    assert found.startswith(f"flipwatch.yaml:{problem}")


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("a", "agents:\n  mine: {expected: pas}", "2: `pas` is not a verdict of the kind `rate`"),
        ("a", "agents:\n  mine: {expected: helps}", "2: `helps` is not a verdict"),
        ("a", "agents:\n  mine: {expected: pass, passed: 3, trials: 2}", "2: `passed` (3) is"),
        ("a", "agnets:\n  mine: {expected: pass}", "1: unknown key `agnets`; cells go under"),
        ("a", "format: 2", "1: format 2 is newer"),
        ("agent/mine", "agents:\n  mine: {expected: pass}", "2: ids under `agent/` are reserved"),
    ],
)
def test_a_fault_in_a_baseline(folder, name, text, problem):
    [found] = folder.problems({"cases/a.yaml": CASE, f"baselines/{name}.yaml": text})
    assert found.startswith(f"baselines/{name}.yaml:{problem}")


def test_all_problems_come_at_once_and_none_causes_another(folder):
    found = folder.problems(
        {
            "flipwatch.yaml": "agents:\n  a: {cli: claude, jobs: none}\n  b: {}\nretrys: 1\n",
            "cases/a.yaml": """
                promt: x
                agents: [a, b, c]
                setup:
                  copy:
                    - {frm: x}
                    - missing
                graders: [nope: x]
                """,
            "cases/b.yaml": "",
            "cases/more/A.yml": CASE,
            "baselines/a.yaml": "agents: [",
        }
    )
    assert [problem.split(": ")[0] for problem in found] == [
        *(f"flipwatch.yaml:{line}" for line in (2, 3, 4)),
        *(f"cases/a.yaml:{line}" for line in (1, 2, 5, 6, 7)),
        "cases/b.yaml:1",
        "cases/b.yaml:1",
        "cases/more/A.yml:1",
        "baselines/a.yaml:2",
    ]
    assert "duplicate id `A`: cases/a.yaml has it too" in found[-2]


def test_links_must_not_lead_out(folder, tmp_path):
    (tmp_path / "private.yaml").write_text("hush: 1")
    folder.write({"cases/a.yaml": f"{CASE}setup: {{copy: [link, data]}}", "data/x": ""})
    for name in ("link", "data/link", "cases/b.yaml"):
        (folder.root / name).symlink_to(tmp_path / "private.yaml")
    found = folder.problems()
    assert len(found) == 3
    assert "hush" not in str(found)


def test_a_missing_config_points_to_init(tmp_path):
    with pytest.raises(UsageError, match="run `flipwatch init`"):
        load_suite(tmp_path)


LAUGHS = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
DEEP_ALIASES = "a0: &a0 x\n" + "".join(f"a{n}: &a{n} [[*a{n - 1}]]\n" for n in range(1, 99))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("a: " + "[" * 100_000, "nested more than 40 levels"),
        (DEEP_ALIASES, "nested more than 40 levels"),
        (LAUGHS, "more than 200,000 values"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 200}]", "aliases expand to more than"),
        ("a: &a [*a]", "names no earlier anchor"),
        ("#" * 2_000_001, "the limit is 2,000,000"),
    ],
    ids=["nesting", "nesting by alias", "laughs", "long alias", "cycle", "size"],
)
def test_limits(folder, text, problem):
    [found] = folder.problems({"cases/a.yaml": text})
    assert problem in found


def test_the_number_of_cases_is_limited(folder, monkeypatch):
    monkeypatch.setattr(case_files, "MAX_CASES", 2)
    [found] = folder.problems({f"cases/{name}.yaml": CASE for name in "abc"})
    assert "the limit is 2 cases" in found
