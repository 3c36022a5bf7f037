import json
import subprocess
from pathlib import Path

from hypothesis import example, given
from hypothesis import strategies as st

from flipwatch.agents.clis import CLIS
from flipwatch.agents.install import Releases
from flipwatch.releases.reproduction import quoted
from flipwatch.report.inert import fence
from tests.support import toy_cli
from tests.support.npm_registry import NpmRegistry
from tests.support.project import CACHE
from tests.support.releases import CLAUDE, CLAUDE_WITH_AGENTS_MD, CLAUDE_WITHOUT_AGENTS_MD


def record_baseline(project, case, agent, expected, version):
    baseline = {"expected": expected, "version": version}
    project.write(f"baselines/{case}.yaml", {"format": 1, "agents": {agent: baseline}})


def cells_of(folder):
    return {c["case"]: c for c in json.loads((folder / "report.json").read_text())["cells"]}


def play(script, project, folder):
    """Run a reproduction as it reads in an issue, away from the repository."""
    shown = "\n".join(fence(script).split("\n")[1:-1])
    (project.tmp / "reproduce.sh").write_text(shown)
    argv = ["sh", "reproduce.sh", str(folder)]
    done = subprocess.run(
        argv, cwd=project.tmp, env=project.env, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.split("== ")[1:]


def test_the_culprit_goes_into_the_report_and_its_reproduction_runs(toy, tmp_path):
    record_baseline(toy, "agents", "toy", "fail", "1.8.0")
    record_baseline(toy, "claude", "toy", "fail", "1.11.0")
    out = tmp_path / "night"
    toy.run("--out", out, code=3)
    assert toy.flipwatch("bisect", "agents", "--json").json["first_changed"] == "1.10.0"
    toy.run("--case", "agents", "--agent", "toy@1.8.0")
    last = toy.last_run

    said = toy.flipwatch("bisect", "--flipped", out, "--minutes", "9").stdout
    assert toy.last_run == last
    cells = cells_of(out)
    assert cells["claude"]["culprit"] is None
    assert "no change of release" in said
    culprit = cells["agents"]["culprit"]
    assert (culprit["first_changed"], culprit["pin"]) == ("1.10.0", "version: 1.9.0")
    assert "+MARKER-AGENTS.md" in culprit["diff"]
    assert "large" not in culprit["diff"]
    assert "1.10.0 is the first changed release" in (out / "report.md").read_text()

    assert str(toy.tmp) not in culprit["reproduction"]
    old, new = play(culprit["reproduction"], toy, tmp_path / "vendor's folder")
    assert "toy 1.9.0\nexit status: 0" in old
    assert "MARKER-AGENTS.md: sent to the model: no" in old
    assert "MARKER-AGENTS.md: sent to the model: yes" in new


def test_when_time_runs_out_no_release_is_named(toy):
    record_baseline(toy, "agents", "toy", "fail", "1.0.0")
    toy.run("--case", "agents", code=3)
    said = toy.flipwatch("bisect", "--flipped", "--minutes", "0.001", code=4).stdout
    assert "its time ran out" in said
    cell = cells_of(toy.last_run)["agents"]
    assert (cell["status"], cell["culprit"]) == ("flipped", None)


def test_the_real_agents_md_flip_is_bisected_and_reproduced(project, tmp_path):
    """The registry only lists releases here: the programs are the real ones, from the cache."""
    package = CLIS["claude"].package
    versions = (CLAUDE_WITHOUT_AGENTS_MD, CLAUDE_WITH_AGENTS_MD, CLAUDE)
    project.config(agents={"claude": {"cli": "claude", "version": CLAUDE}})
    toy_cli.reading_probe(project, "agents", "AGENTS.md")
    record_baseline(project, "agents", "claude", "fail", CLAUDE_WITHOUT_AGENTS_MD)
    project.run(code=3)
    with NpmRegistry() as registry:
        for version in versions:
            registry.publish(package.name, version, broken=True)
        project.flipwatch("bisect", "--flipped", env=registry.env)
        assert registry.downloads == []
    culprit = cells_of(project.last_run)["agents"]["culprit"]
    assert (culprit["last_unchanged"], culprit["first_changed"]) == versions[:2]
    assert "+MARKER-AGENTS.md" in culprit["diff"]

    for version in versions[:2]:
        link = tmp_path / "vendor" / version / "node_modules/.bin/claude"
        link.parent.mkdir(parents=True)
        with Releases(Path(CACHE)).install(package, version) as release:
            link.symlink_to(release.program)
    old, new = play(culprit["reproduction"], project, tmp_path / "vendor")
    assert "exit status: 0" in old
    assert "MARKER-AGENTS.md: sent to the model: no" in old
    assert "MARKER-AGENTS.md: sent to the model: yes" in new


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
@example("<!-- fixes #1 -->\r\n::error::x ##[group] it's `$HOME` \x1b[0m\n\n")
def test_any_text_survives_the_issue_and_the_shell(text):
    shown = "\n".join(fence(f"printf %s {quoted(text)}").split("\n")[1:-1])
    assert subprocess.run(["sh", "-c", shown], capture_output=True).stdout == text.encode()
