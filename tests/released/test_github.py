import json

from tests.released.frozen import FROZEN, RUBRIC, lay, lay_run, lost, read_json

MINE, TOY, NOT_JUDGED, ROLLING, NOTES, UPGRADE, PULL = range(1, 8)
STICKY_COMMENT = 2


def publish(project, hub, *args):
    assert project.flipwatch("publish", "--json", *args, env=hub.env).json["notices"] == []


def publish_again(project, hub):
    for name, *args in (["upgrade", "--upgrade"], ["finished"]):
        lay_run(project, name)
        publish(project, hub, *args)


def test_publishing_the_same_runs_again_only_rewords_and_splits_off_the_new_case(project, hub):
    comments = len(hub.comments)
    publish_again(project, hub)
    hub.requests.clear()
    publish_again(project, hub)
    assert hub.writes == []
    lay_run(project, "pull")
    publish(project, hub, "--pull", PULL)
    assert (len(hub.comments), len(hub.posts)) == (comments, PULL + 1)
    heads = [hub.posts[number]["head"] for number in (ROLLING, PULL + 1)]
    holds = ["is-new" in hub.git("diff", "--name-only", "main", head) for head in heads]
    assert (heads[0], holds) == ("flipwatch/baselines", [False, True])
    state = json.loads(hub.git("show", "flipwatch-data:state.json"))
    stored = read_json("github/data/state.json")
    del stored["threads"]["baselines"]["items"]
    assert lost(stored, state) == []
    history = (FROZEN / "github/data/history.jsonl").read_text()
    assert hub.git("show", "flipwatch-data:history.jsonl") == history.strip()


def test_without_the_data_branch_the_posts_are_known_by_their_markers(project, hub):
    hub.git("branch", "-D", "flipwatch-data")
    publish_again(project, hub)
    assert [post["state"] for post in hub.posts.values()] == ["open"] * 8
    threads = json.loads(hub.git("show", "flipwatch-data:state.json"))["threads"]
    del threads["baselines.2"]
    assert {name: thread["number"] for name, thread in threads.items()} == {
        name: thread["number"]
        for name, thread in read_json("github/data/state.json")["threads"].items()
    }


def test_a_change_that_was_told_is_not_told_again(project, hub):
    """As when the comment was written, and the edit of the issue after it failed."""
    state = read_json("github/data/state.json")
    state["threads"]["drift/mine"]["items"].pop()
    project.git("checkout", "-q", "flipwatch-data")
    project.write("state.json", json.dumps(state))
    project.git("commit", "-qam", "Forget an item")
    project.git("push", "-q", "origin", "flipwatch-data")
    project.git("checkout", "-q", "main")
    hub.posts[MINE]["body"] = "In my own words."
    lay_run(project, "finished")
    comments = len(hub.comments)
    publish(project, hub)
    assert (len(hub.comments), hub.posts[MINE]["body"]) == (comments, "In my own words.")


def test_the_sticky_comment_is_intact_so_it_is_edited_in_place(project, hub):
    lay_run(project, "finished")
    publish(project, hub, "--pull", PULL)
    [comment] = hub.comments_on(PULL)
    assert comment["id"] == STICKY_COMMENT
    assert "rule-helps" in comment["body"]


def test_a_recovery_closes_each_post_and_rewrites_its_marker(project, hub):
    bodies = {number: post["body"] for number, post in hub.posts.items()}
    lay(project, "suite")
    (project.root / "cases/is-new.yaml").unlink()
    project.write(
        "flipwatch.yaml",
        project.read("flipwatch.yaml").replace("version: 1.0.0}", "version: 1.1.0}"),
    )
    for name in ("cases/probes", "baselines"):
        (project.root / name / "reads-claude-md.yaml").unlink()
    project.commit()
    project.git("push", "-q", "origin", "main")

    project.flipwatch(*RUBRIC)
    publish(project, hub)
    project.run("--tag", "chore", "--trials", 2, code=3)
    project.run()
    publish(project, hub)

    assert [number for number, post in hub.posts.items() if post["state"] == "open"] == [PULL]
    assert [number for number, post in hub.posts.items() if post["body"] == bodies[number]] == [
        PULL
    ]
    for number in (MINE, TOY, NOTES):
        assert "(recovered)" in hub.comments_on(number)[-1]["body"]
    assert "(judged again)" in hub.comments_on(NOT_JUDGED)[-1]["body"]
    assert "(the pin has moved)" in hub.comments_on(UPGRADE)[-1]["body"]
    assert hub.git("branch", "--list", "flipwatch/baselines") == ""
