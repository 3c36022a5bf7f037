import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flipwatch.model.errors import UsageError
from flipwatch.report.tables import fill_blocks, find_blocks, refresh, stale_problems
from flipwatch.util.text import decode
from tests.support.suites import CASE, CONFIG, Folder

FILES = {
    "cases/a b.yaml": CASE + "hypothesis: Hooks fire.\ntags: hooks\nagents: [claude, mine]",
    "cases/c.yaml": CASE + "hypothesis: Hooks fire.\ntags: hooks\nagents: [claude]",
    "cases/d.yaml": CASE + "expected: pass\nagents: [claude, grok:big]\nper_cli: {grok: {skip: x}}",
    "baselines/a b.yaml": """
        agents:
          claude:
            {expected: pass, passed: 9, trials: 10, since: 2026-11-01, version: 2.1.9,
             figures: {turns: 2, seconds: 3.5, tokens: 1200, dollars: 0.25}}
          mine: {expected: pass, passed: 10, trials: 10, figures: {turns: 1, seconds: 1}}
        """,
    "baselines/c.yaml": """
        agents:
          claude:
            {expected: fail, trials: 2, since: 2026-12-25, version: 2.1.10,
             figures: {turns: 1, seconds: 2, tokens: 300, dollars: 1},
             action: Moved the rule (4a00528)}
        """,
}


def markers(name, body="\n"):
    return f"<!-- flipwatch:{name} -->{body}<!-- /flipwatch:{name} -->\n"


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path).write(FILES)


def table(folder, name, definition="", file="README.md"):
    refresh(folder.load({"flipwatch.yaml": CONFIG + definition, file: markers(name)}))
    assert stale_problems(folder.load()) == []
    lines = [line for line in folder.read(file).splitlines() if line.startswith("|")]
    rows = [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]
    assert len({len(row) for row in rows}) == 1
    return [[re.sub("</?sub>", "", cell) for cell in row] for row in rows[:1] + rows[2:]]


def test_the_matrix(folder):
    assert table(folder, "matrix") == [
        ["Case", "claude<br>2.1.9", "grok:big", "mine"],
        ["[a b](cases/a%20b.yaml)<br>Hooks fire.", "✅ pass 9/10", "n/a", "✅ pass"],
        [
            "[c](cases/c.yaml)<br>Hooks fire.",
            "❌ fail<br>on 2.1.10<br>Moved the rule (4a00528)",
            "n/a",
            "n/a",
        ],
        ["[d](cases/d.yaml)", "not measured (expects pass)", "skipped", "n/a"],
    ]


def test_findings(folder):
    definition = """tables:
      findings:
        commit_url: https://git.example/c/{commit}
        findings: [{hypothesis: Rules hold., cases: d}]
        observations: [{text: It felt slow., date: 2026-01-02}]
    """
    assert table(folder, "findings", definition)[1:] == [
        ["Rules hold.", "not measured", "", "", "[d](cases/d.yaml)", ""],
        [
            "Hooks fire.",
            "🟡 mixed<br>pass: a b<br>fail: c",
            "2026-12-25",
            "claude 2.1.9<br>claude 2.1.10",
            "[a b](cases/a%20b.yaml)<br>[c](cases/c.yaml)",
            "Moved the rule ([4a00528](https://git.example/c/4a00528))",
        ],
        ["It felt slow.", "observation", "2026-01-02", "", "no case backs it", ""],
    ]


def test_results_never_count_the_unknown_as_zero(folder):
    assert [row[1:] for row in table(folder, "results")[1:]] == [
        ["claude", "✅ pass 9/10", "2", "3.5 s", "1,200", "$0.2500"],
        ["mine", "✅ pass 10/10", "1", "1.0 s", "unknown", "unknown"],
        ["claude", "❌ fail 0/2", "1", "2.0 s", "300", "$1.00"],
        ["claude", "not measured (expects pass)", "", "", "", ""],
        ["", "3 of 4 measured", "4", "6.5 s", "≥ 1,500", "≥ $1.25"],
    ]


def test_a_named_table_in_another_file(folder):
    definition = "tables: {hooks: {tags: hooks, agents: mine, file: docs/hooks.md}}"
    assert table(folder, "hooks", definition, "docs/hooks.md") == [
        ["Case", "mine"],
        ["[a b](../cases/a%20b.yaml)<br>Hooks fire.", "✅ pass"],
    ]
    [problem] = stale_problems(folder.load({"docs/hooks.md": "No markers."}))
    assert "the table `hooks` has no place" in problem.message


def test_text_cannot_break_out_of_its_cell(folder):
    hostile = r'"x | y\n\n```\n<!-- /flipwatch:matrix --> <img src=x> `<!-- flipwatch:z -->`"'
    baseline = f"agents: {{claude: {{expected: pass, trials: 1, version: {hostile}, "
    baseline += f"summary: {hostile}, action: {hostile}}}}}"
    folder.write({"cases/c.yaml": f"{CASE}hypothesis: {hostile}", "baselines/c.yaml": baseline})
    for name in ("matrix", "findings", "results"):
        assert "<img" not in str(table(folder, name))
        assert folder.read("README.md").count("<!--") == 2


def test_templates_can_be_overridden(folder):
    folder.write({"mine/tables/matrix.md.j2": "| {{ rows | length }} |\n|-|"})
    assert table(folder, "matrix", "templates: mine") == [["3"]]


def test_the_badge(folder):
    suite = folder.load({"flipwatch.yaml": CONFIG + "badge: docs/badge.svg"})
    assert [problem.file for problem in stale_problems(suite)] == ["docs/badge.svg"]
    refresh(suite)
    badge = folder.read("docs/badge.svg")
    assert ElementTree.fromstring(badge).get("aria-label") == "flipwatch: 2 pass, 1 fail"
    assert (
        stale_problems(folder.load({"docs/badge.svg": badge.replace("\n", "\r\n").encode()})) == []
    )


@pytest.mark.parametrize(
    ("readme", "problem"),
    [
        ("x\n<!-- flipwatch:matrix -->\nProse.\n", "README.md:2: the table is not closed"),
        ("<!-- flipwatch:matrix -->\nProse.\n" + markers("matrix"), ":1: the table is not closed"),
        ("<!-- /flipwatch:matrix -->\n", "README.md:1: `<!-- /flipwatch:matrix -->` has no"),
        (markers("matirx"), "did you mean `matrix`?"),
    ],
)
def test_markers_that_do_not_pair_up_cost_no_text(folder, readme, problem):
    with pytest.raises(UsageError, match=re.escape(problem)):
        refresh(folder.load({"README.md": readme}))
    assert folder.read("README.md") == readme


def test_a_readme_in_an_old_encoding_keeps_its_bytes(folder):
    refresh(folder.load({"readme.md": b"caf\xe9\n" + markers("matrix").encode()}))
    assert (
        (folder.root / "readme.md")
        .read_bytes()
        .startswith(b"caf\xe9\n<!-- flipwatch:matrix -->\n\n|")
    )


EXAMPLES = [
    f"```markdown\n{markers('matrix')}```\n",
    f"~~~~\n```\n~~~\n{markers('other')}~~~~\n",
    "Write `<!-- flipwatch:matrix -->` there.\n",
    "    <!-- flipwatch:matrix -->\n",
    "```inline``` code\n",
]
PROSE = st.lists(
    st.sampled_from(EXAMPLES) | st.text("ab é😀|#\u2028\x0c").map(lambda line: line + "\n")
).map("".join)


@given(
    PROSE, PROSE, st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(["utf-8-sig", "utf-16"])
)
def test_no_byte_outside_the_markers_changes(before, after, newline, encoding):
    def saved(body):
        return (before + markers("matrix", body) + after).replace("\n", newline).encode(encoding)

    def filled(data):
        file = decode(data, "x")
        text, stale = fill_blocks(file, find_blocks(file.text, "x"), lambda _: "| a |\n| b |\n")
        return file.encode(text), len(stale)

    fresh = saved("\n\n| a |\n| b |\n\n")
    assert filled(saved("\nold\n")) == (fresh, 1)
    assert filled(fresh) == (fresh, 0)
    assert filled(saved("\n| a |  \n| b |\n"))[1] == 0
