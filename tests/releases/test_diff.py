import pytest

from flipwatch.releases.diff import normalise
from tests.support.releases import PINNED


@pytest.mark.parametrize(("cli", "version"), PINNED.items())
def test_a_real_release_against_itself_shows_nothing(project, cli, version):
    diff = project.flipwatch("diff", f"{cli}@{version}", f"{cli}@{version}", "--json").json
    assert diff["parts"] == []
    assert diff["old"] == diff["new"]
    assert diff["old"]["tools"]
    assert diff["old"]["estimated_tokens"]["total"] > 1000
    assert [path.name for path in project.root.iterdir()] == [".git"]


def test_the_model_the_tools_and_the_messages_are_compared(toy):
    said = toy.flipwatch("diff", "toy@1.9.0", "toy@1.10.0", "--case", "agents").stdout
    for line in ("-small", "+large", "Tools added: Read", "+MARKER-AGENTS.md", "an estimate"):
        assert line in said
    # It holds the version, the folder and the time, and nothing else differs.
    assert "system prompt" not in said
    toy.flipwatch("diff", "toy@1.9.0", "toy@latest", "--exit-code", code=1)


def test_a_release_that_will_not_run_is_not_called_the_same(toy):
    failed = toy.flipwatch("diff", "toy@1.7.0", "toy@1.7.0", code=4)
    assert "toy@1.7.0" in failed.stderr
    assert not failed.stdout


def test_a_diff_warns_once_that_agents_run_uncontained(toy):
    result = toy.without_bubblewrap().flipwatch("diff", "toy@1.9.0", "toy@1.10.0")
    assert result.stderr.count("agents run uncontained") == 1


@pytest.mark.parametrize(
    "text",
    [
        "Use claude-haiku-4-5-20251001 for at most 600000 ms",
        "Read /etc/flipwatch.conf and the defaced facade",
        "You may retry 12 times with node 1.2.30",
    ],
)
def test_what_a_release_really_says_is_kept(text):
    assert normalise(text, "1.2.3") == text
