"""A pull request's one comment, and `/flipwatch accept` on its branch."""

import pytest

from flipwatch.github.api.client import Client, GitHubError
from flipwatch.github.publish.comment import Head, PullCheck
from flipwatch.github.publish.markers import answer, listed_cells
from flipwatch.github.publish.publication import Publication, PublishOutcome
from flipwatch.github.publish.pull_request import accept_on_branch
from flipwatch.github.publish.run import tell_pull
from flipwatch.model.baseline import Baseline
from flipwatch.model.config import GitHubSettings
from flipwatch.model.errors import UsageError
from flipwatch.model.report import CellResult, RunOptions, RunReport
from flipwatch.report.templates import Templates
from tests.support.fake_github import BOT
from tests.support.fake_github_nights import README


@pytest.fixture
def pull(nights, hub):
    nights.project.git("switch", "-qc", "feature")
    nights.push("feature")
    nights.env |= {"GITHUB_EVENT_NAME": "pull_request", "GITHUB_REF": "refs/pull/1/merge"}
    return hub.add_post(head="feature")


def test_one_comment_is_kept_up_to_date_and_nothing_else_is_written(nights, hub, pull):
    nights.night("a flipped", "b error", "c same")
    [comment] = hub.comments.values()
    assert "1 case flipped" in comment["body"] and "bad key" in comment["body"]
    assert listed_cells(Client(nights.context), 1) == [("a", "ann"), ("b", "ann")]
    nights.night("a flipped", "b error", "c same")
    assert len(hub.writes) == 1
    nights.night("a same", "b same", "c same")
    assert list(hub.comments.values()) == [comment] and "nothing flipped" in comment["body"]
    assert not hub.issues and hub.git("branch").split() == ["feature", "*", "main"]


def test_it_is_found_after_300_comments_and_a_copy_of_it_is_not(nights, hub, pull):
    for _ in range(300):
        hub.add_comment(1, "Looks good.")
    nights.night("a flipped")
    copy = hub.add_comment(1, hub.comments[301]["body"])
    nights.night("a same")
    assert len(hub.comments) == 302 and "nothing flipped" in hub.comments[301]["body"]
    assert "1 case flipped" in copy["body"]


@pytest.mark.parametrize("fault", ["502-after", "dropped-after", "429"])
def test_a_fault_makes_no_second_comment(nights, hub, pull, fault):
    hub.fault = lambda request: fault if hub.writes == [request] else None
    nights.night("a flipped")
    assert len(hub.comments) == 1


@pytest.mark.parametrize("cells", [["a error"], ["a skipped"], []], ids=str)
def test_it_is_never_green_when_nothing_was_judged(nights, hub, pull, cells):
    nights.night(*cells)
    assert "⚠️" in hub.comments[1]["body"] and "✅" not in hub.comments[1]["body"]


def test_a_filtered_or_cancelled_run_clears_no_other_cell(nights, hub, pull):
    nights.night("a flipped", "b flipped")
    nights.night("a same", "b same", cancelled=True)
    nights.night("a same", options=RunOptions(cases=["a"]))
    assert "1 case flipped" in hub.comments[1]["body"]
    assert listed_cells(Client(nights.context), 1) == [("b", "ann")]


@pytest.mark.parametrize("listing", [None, "403"])
def test_baselines_that_the_pull_request_edits_are_called_out(nights, hub, pull, listing):
    hub.fault = lambda request: listing if request.path.endswith("/files") else None
    nights.write("baselines/a.yaml", {"format": 1, "agents": {"ann": {"expected": "fail"}}})
    nights.project.write("baselines/interim.json", '{"format": 1, "cases": {}}')
    nights.push("feature")
    nights.night("a same", "b same")
    body = hub.comments[1]["body"]
    assert "⚠️" in headline(hub) and headline(hub).endswith("lets `a` get worse")
    assert "edits 1 baseline\n" in body and "`baselines/a.yaml`: `ann` pass → fail" in body


def test_a_read_only_token_costs_only_the_comment(nights, hub, pull):
    hub.read_only = True
    outcome = nights.night("a flipped")
    assert "may not comment" in outcome.notices[0] and not hub.comments


def test_a_comment_that_a_person_edited_is_left_and_a_new_one_follows(nights, hub, pull):
    nights.night("a flipped")
    theirs = hub.comments[1]["body"] = hub.comments[1]["body"].replace("flipped", "is fine")
    nights.night("a flipped")
    assert len(hub.comments) == 1
    nights.night("a same")
    assert hub.comments[1]["body"] == theirs and "nothing flipped" in hub.comments[2]["body"]


def test_templates_come_from_the_default_branch_only(nights, hub, pull):
    nights.configure(templates="ours")
    nights.write("ours/github/pull.md.j2", "From main: {{ report.cells | length }}")
    nights.push("main")
    nights.write("ours/github/pull.md.j2", "From the pull request")
    run = nights.run("a same")
    nights.write("flipwatch.yaml", "not: [a suite")
    nights.push("feature")
    nights.publish(run)
    assert "From main: 1" in hub.comments[1]["body"]


def accept(nights, *cells):
    pull = Client(nights.context).pull(1)
    report = nights.run(*cells).report
    return lambda: accept_on_branch(nights.root, nights.context, pull, report, by="carol")


def test_accept_commits_to_the_branch_with_the_default_branchs_templates(nights, hub, pull):
    nights.configure(templates="theirs")
    nights.write("theirs/tables/matrix.md.j2", "{{ 1 / 0 }}")
    nights.push("feature")
    assert [cell.case for cell in accept(nights, "a flipped", "b same", "c error")()] == ["a"]
    assert hub.git("rev-parse", "feature~") == nights.project.git("rev-parse", "HEAD")
    changed = hub.git("diff", "--name-only", "feature~", "feature").split()
    assert changed == ["README.md", "baselines/a.yaml"]
    assert "Requested-by: carol" in hub.git("log", "-1", "feature")


def test_accept_refuses_a_branch_that_moved_and_a_fork(nights, hub, pull):
    late = accept(nights, "a flipped")
    nights.push("feature")
    with pytest.raises(GitHubError, match="has moved"):
        late()
    pull["fork"] = "mallory/widgets"
    with pytest.raises(GitHubError, match="fork"):
        accept(nights, "a flipped")()


def test_accept_writes_through_no_link(nights, hub, pull, tmp_path):
    outside = tmp_path / "outside.md"
    (nights.root / "README.md").rename(outside)
    (nights.root / "README.md").symlink_to(outside)
    nights.push("feature")
    with pytest.raises((GitHubError, UsageError), match=r"README\.md"):
        accept(nights, "a flipped")()
    assert outside.read_text() == README


def test_a_command_gets_one_answer_within_the_limit(nights, hub, pull):
    client = Client(nights.context)
    for text in ("Running.", "Running.", "```\n" + "x\n" * 50_000):
        answer(client, 1, 77, text)
    answer(client, 1, 78, "Another.")
    assert [it["user"] for it in hub.comments.values()] == [BOT, BOT] and len(hub.writes) == 3
    assert "```\n\n… (cut" in hub.comments[1]["body"]


def test_only_writers_may_write_and_an_error_denies(nights, hub):
    hub.permissions = {"boss": "admin", "dev": "write", "guest": "read"}
    client = Client(nights.context)
    allowed = [name for name in ("boss", "dev", "guest", "nobody") if client.may_write(name)]
    assert allowed == ["boss", "dev"]
    hub.fault = lambda _: "502-before"
    assert not client.may_write("boss")


def test_it_names_an_orphaned_baseline_and_the_crashes_beside_a_count(nights, hub, pull):
    nights.night("a same")
    nights.night("a same", unwatched=["the baseline of gone is not watched"])
    [comment] = hub.comments.values()
    assert "the baseline of gone is not watched" in comment["body"]
    nights.night(nights.cell("a", "flipped", errors=1, crashes=1))
    assert "0 of 3, 1 crashed" in comment["body"]


def check(nights, *cells, requested=False, **fields):
    head = Head(nights.root, nights.project.git("rev-parse", "HEAD"), requested)
    return nights.publish(nights.run(*cells, **fields), head=head)


def headline(hub):
    return hub.comments[1]["body"].splitlines()[1]


def test_a_flip_of_the_base_is_listed_and_fails_nothing(nights, hub, pull):
    check(nights, nights.cell("a", "flipped", standing=True), "b same")
    assert "✅" in headline(hub) and "Already so on the base" in hub.comments[1]["body"]
    assert "/flipwatch accept" not in hub.comments[1]["body"]
    check(nights, nights.cell("a", "flipped", standing=True, on_base=False))
    assert [each["state"] for each in hub.statuses] == ["success", "failure"]


def test_removed_and_regraded_cases_are_in_the_headline(nights, hub, pull):
    nights.project.git("rm", "-q", "cases/a.yaml", "baselines/a.yaml")
    nights.write("cases/b.yaml", {"prompt": "Do it.", "graders": [{"run": ":"}]})
    nights.write("cases/c.yaml", {"prompt": "Else.", "graders": [{"run": "true"}]})
    nights.write(".claude/skills/x/SKILL.md", "x")
    nights.write(".claude/skills/x/run.sh", "exit 1")
    nights.push("feature")
    check(nights, nights.cell("b", "edited", verdict="pass"), "c edited")
    words = "removes `a` from the watch, and lets `c` get worse, and edits the graders of `b`"
    assert "⚠️" in headline(hub) and words in headline(hub)
    assert "no case ran: `.claude/skills/x/run.sh`" in hub.comments[1]["body"]


def test_a_verdict_does_not_outlive_its_commit(nights, hub, pull):
    check(nights, "a same")
    nights.push("feature")
    head = Head(nights.root, nights.project.git("rev-parse", "HEAD"))
    tell_pull(nights.root, nights.context, 1, head, None)
    assert "⏳" in headline(hub)
    tell_pull(nights.root, nights.context, 1, head, "cases/a.yaml:2: unknown key")
    assert "not checked" in headline(hub) and "cases/a.yaml:2" in hub.comments[1]["body"]
    # A part of the suite cannot vouch for a commit.
    check(nights, "a same", requested=True, options=RunOptions(cases=["a"]))
    assert [each["state"] for each in hub.statuses] == ["success", "pending", "error"]


def test_the_status_follows_a_rerun(nights, hub, pull):
    check(nights, "a flipped", "b flipped")
    for case in "ab":
        check(nights, f"{case} same", requested=True, options=RunOptions(cases=[case]))
    assert [each["state"] for each in hub.statuses] == ["failure", "failure", "success"]


def test_an_informational_status_never_fails(nights, hub, pull):
    nights.configure(github={"status": "informational"})
    nights.push()
    check(nights, "a flipped")
    assert [(it["state"], it["description"]) for it in hub.statuses] == [
        ("success", "1 case flipped")
    ]


def test_without_the_permission_for_a_status_there_is_a_note(nights, hub, pull):
    hub.fault = lambda request: "403" if "/statuses/" in request.path else None
    assert "statuses: write" in check(nights, "a same").notices[0]
    assert hub.comments


def test_a_merge_queue_gets_a_status_and_no_comment(nights, hub):
    nights.env |= {
        "GITHUB_EVENT_NAME": "merge_group",
        "GITHUB_REF": "refs/heads/gh-readonly-queue/x",
    }
    check(nights, "a flipped")
    assert [request.path.split("/")[-2] for request in hub.requests] == ["statuses"]


def test_a_case_that_was_edited_on_the_base_is_the_bases(nights, hub, pull):
    check(nights, "a edited", "b same")
    assert "✅" in headline(hub) and "Already so on the base" in hub.comments[1]["body"]


@pytest.mark.parametrize(
    ("entry", "cells", "state"),
    [
        ({"case": "a"}, ["a error"], "error"),
        ({"case": "a"}, ["a flipped", "b same"], "success"),
        ({"release": "2.0.0"}, ["a flipped"], "failure"),
    ],
)
def test_what_is_ignored_is_never_plain_green(nights, hub, pull, entry, cells, state):
    nights.configure(github={"ignore": [entry | {"reason": "Known.", "until": "2099-01-01"}]})
    nights.push()
    check(nights, *cells)
    assert "✅" not in headline(hub) and hub.statuses[0]["state"] == state


def test_a_fact_whose_baseline_is_dropped_is_compared_with_the_bases(nights, hub, pull):
    fact = CellResult(case="audit/x", agent="ann", status="new", kind="audit", trials=1)
    fact.verdict = "allowed"
    held = {("audit/x", "ann"): Baseline(kind="audit", expected="blocked")}
    report = RunReport(cells=[fact], changed_settings=["audit"])
    place = Publication(Client(nights.context), GitHubSettings(), Templates(), PublishOutcome())
    nights.write("baselines/notes.txt", "Any change here.")
    nights.push("feature")
    PullCheck(place, 1, Head(nights.root)).conclude(report, nights.suite.with_baselines(held), {})
    assert "lets `audit/x` get worse, and changes the setting `audit`" in headline(hub)
