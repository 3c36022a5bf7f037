import pytest

from tests.support.agents import pinned

SETUP = {"folder": "my-app", "files": {"a.txt": "old\n"}}


@pytest.mark.parametrize("directory", ["work", "worktree"])
def test_changes_and_commits_are_seen_in_a_named_folder_and_restored_there(project, directory):
    script = "echo new > a.txt; git commit -qam Edit; git config a.b c; echo b > b.txt"
    project.shell_agent(script, isolation="bwrap")
    graders = [
        {"file_changed": "a.txt"},
        {"file_changed": ".git/config"},
        {"git_committed": 1},
        {"run": "test -f b.txt && test -d ../my-app/.git && test ! -e ../work"},
    ]
    project.case("named", setup=SETUP, options={"directory": directory}, graders=graders)
    assert project.run("--trials", "1").cell["passed"] == 1
    assert project.flipwatch("regrade", "--json").cell["passed"] == 1


@pytest.mark.parametrize("name", ["a/b", "..", "", "-x", "Home"])
def test_the_name_is_one_plain_folder_that_is_free(project, name):
    project.shell_agent("true")
    project.case("named", setup={"folder": name}, graders=["git_clean"])
    assert "cases/named.yaml:" in project.flipwatch("check", code=2).stderr


def test_a_real_cli_works_in_the_named_folder(project):
    project.config(agents={"claude": pinned("claude")}, isolation="bwrap", cache_gb=1000)
    project.case(
        "named",
        setup=SETUP,
        script=[{"shell": 'basename "$PWD" > {work}/name.txt'}, {"say": "Done."}],
        graders=[{"file_equals": {"path": "name.txt", "text": "my-app"}}],
    )
    assert project.run("--trials", "1").cell["observed"] == "pass"
