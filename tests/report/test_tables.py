import json
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flipwatch.model.errors import UsageError
from flipwatch.report.tables import fill_blocks, find_blocks, refresh, stale_problems
from flipwatch.report.templates import Templates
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
        ["[d](cases/d.yaml)", "not recorded (expects pass)", "skipped", "n/a"],
    ]


def test_findings(folder):
    definition = """tables:
      findings:
        commit_url: https://git.example/c/{commit}
        findings: [{hypothesis: Rules hold., cases: d}]
        observations: [{text: It felt slow., date: 2026-01-02}]
    """
    assert table(folder, "findings", definition)[1:] == [
        ["Rules hold.", "not recorded", "", "", "[d](cases/d.yaml)", ""],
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
        ["claude", "not recorded (expects pass)", "", "", "", ""],
        ["", "3 of 4 recorded", "4", "6.5 s", "≥ 1,500", "≥ $1.25"],
    ]


def experiment(folder, treatments, *, case="", agents=("mine",), **figures):
    variants = ", ".join(f"{name}: {{}}" for name in ("terse", *treatments))
    figures["treatments"] = treatments
    baseline = {"kind": "ab", "expected": "helps", "summary": "+0.25", "figures": figures}
    case += f"\nagents: [{', '.join(agents)}]\nvariants: {{{variants}}}"
    return folder.write(
        {
            "cases/e.yaml": CASE + case,
            "baselines/e.yaml": json.dumps({"agents": dict.fromkeys(agents, baseline)}),
        }
    )


def pairs(dollars=None, **counts):
    gaps = {} if dollars is None else {"dollars": {"pairs": 4, "mean": dollars}}
    return {"verdict": "helps", "gaps": gaps, **(counts or {"both": 3, "wins": 1})}


@pytest.mark.parametrize(
    ("treatments", "said"),
    [
        ({"long": pairs(0.002)}, "long 100%, terse 75%, $0.002 apart (long costs more)"),
        ({"long": pairs(-1.5)}, "long 100%, terse 75%, $1.50 apart (terse costs more)"),
        ({"long": pairs(0)}, "long 100%, terse 75%, same cost"),
        ({"long": pairs(wins=299, losses=1)}, "long 99%, terse 1%, cost unknown"),
        (
            {"a": pairs(-0.01), "b": pairs(wins=5, neither=1, both=4), "c": pairs(0)},
            "a 100% (helps, $0.01 less), b 90% (helps, cost unknown), "
            "c 100% (helps, same cost), terse 40%",
        ),
        ({"a": pairs(), "b": pairs()}, "a 100% (helps), b 100% (helps), terse 75%, cost unknown"),
        ({"long": {"wins": "many"}}, "+0.25"),
    ],
)
def test_each_table_shows_an_experiments_arms(folder, treatments, said):
    experiment(folder, treatments)
    for name in ("matrix", "findings", "results"):
        cells = [cell.replace("\\", "") for row in table(folder, name) for cell in row]
        assert f"✅ helps<br>{said}" in cells


def test_the_control_is_named_as_it_was_measured_and_stays_text(folder):
    experiment(folder, {"long": pairs()}, control="<b>|")
    assert (
        table(folder, "matrix")[-1][-1] == "✅ helps<br>long 100%, &lt;b&gt;\\| 75%, cost unknown"
    )


def test_a_probes_arms_have_no_cost(folder):
    experiment(folder, {"long": pairs(0.5)}, case="script: []", agents=["claude"])
    assert table(folder, "matrix")[-1][1] == "✅ helps<br>long 100%, terse 75%"


def test_a_finding_shows_the_arms_on_each_agent(folder):
    experiment(folder, {"long": pairs(0)}, agents=["claude", "mine"])
    arms = "long 100%, terse 75%, same cost"
    assert table(folder, "findings")[-1][1] == f"✅ helps<br>claude: {arms}<br>mine: {arms}"


def test_a_finding_whose_cases_are_skipped_says_so(folder):
    assert table(folder.write({"cases/e.yaml": CASE + "skip: x"}), "findings")[-1][1] == "skipped"


def test_results_open_with_a_count_in_which_only_a_pass_has_passed(folder):
    flaky = "agents: {claude: {expected: flaky, passed: 5, trials: 10}}"
    experiment(folder, {"long": pairs()})
    folder.write({"cases/f.yaml": CASE + "agents: [claude]", "baselines/f.yaml": flaky})
    table(folder, "results")
    assert folder.read("README.md").split("\n\n")[1] == (
        "**2 of 4 passed** (1 fail, 1 flaky). Other cells: 1 helps, 1 not recorded."
    )


def test_a_finding_links_the_report_that_it_cites(tmp_path):
    files = {
        "cases/a.yaml": CASE + "hypothesis: It holds. https://example.com/1",
        "README.md": "<!-- flipwatch:findings -->\n<!-- /flipwatch:findings -->\n",
    }
    refresh(Folder(tmp_path).load(files))
    assert "| It holds. [Report](https://example.com/1) |" in (tmp_path / "README.md").read_text()


def test_a_badge_and_a_cited_report_as_the_last_release_wrote_them_are_not_stale(tmp_path):
    hypothesis = "It holds. https://example.com/1"
    released = (
        "\n\n| Case | mine |\n|:--|:-:|\n| [a](cases/a.yaml)<br>"
        "<sub>It holds. https:\u200b//example.com/1</sub> | not measured |\n\n"
    )
    badge = Templates().render(
        "tables/badge.svg.j2", label="flipwatch", message="not measured", colour="#6e7781"
    )
    files = {
        "flipwatch.yaml": CONFIG + "badge: badge.svg",
        "cases/a.yaml": f"{CASE}agents: [mine]\nhypothesis: {hypothesis}",
        "README.md": markers("matrix", released),
        "badge.svg": badge,
    }
    suite = Folder(tmp_path).load(files)
    assert stale_problems(suite) == []
    assert [path.name for path in refresh(suite)] == ["README.md", "badge.svg"]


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
