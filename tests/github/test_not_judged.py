"""Errors and dead runners: what must never look like a quiet night."""

import datetime

from flipwatch.github.publish.run import check_overdue
from flipwatch.model.errors import TrialError
from tests.support.fake_github_nights import FIRST_NIGHT


def watch(nights, days):
    now = FIRST_NIGHT + datetime.timedelta(days)
    outcome = check_overdue(nights.root, nights.context, hours=36, now=now)
    assert not outcome.failures
    return outcome.overdue


def test_errors_get_one_issue_that_names_the_cause_and_no_pull_request(nights, hub):
    missing = TrialError(kind="not_installed", message="no `bob` on PATH")
    nights.night("a error", "b error", nights.cell("a", "error", "bob", error=missing))
    [issue] = hub.posts.values()
    assert issue["title"] == "3 cases could not be judged: auth, not installed"
    assert "bad key" in issue["body"] and "no `bob` on PATH" in issue["body"]
    nights.night("a same", "b same", "a skipped bob")
    assert (issue["title"], issue["state"]) == ("1 case could not be judged: not installed", "open")
    nights.night("a same bob")
    assert issue["state"] == "closed" and "(judged again)" in hub.comments_on(1)[-1]["body"]


def test_the_watchdog_reports_an_overdue_run_once_and_the_next_run_clears_it(nights, hub):
    nights.night("a same")
    assert not watch(nights, 2) and hub.writes == []
    assert watch(nights, 3) and watch(nights, 4)
    [issue] = hub.issues
    assert issue["title"] == "The scheduled run is overdue" and len(hub.writes) == 1
    assert "2026-03-02 at 02:00 UTC, more than 36 hours ago" in issue["body"]
    nights.night("a same", cancelled=True)
    nights.night(nights.cell("rubric/x", kind="rubric"))
    nights.night("a skipped")
    assert issue["state"] == "open"
    nights.night("a same")
    assert issue["state"] == "closed"


def test_the_watchdog_notices_a_broken_suite_that_never_ran(nights, hub):
    nights.write("flipwatch.yaml", "not: [a suite")
    assert not watch(nights, 0)
    assert watch(nights, 2) and "No run has been published" in hub.issues[0]["body"]


def test_the_watchdog_shares_the_issue_with_errors_and_touches_no_other(nights, hub):
    nights.night("a error", "b flipped")
    drift = dict(hub.issues[0])
    watch(nights, 5)
    assert hub.issues[0] == drift and len(hub.issues) == 2
    assert "overdue" in hub.issues[1]["body"] and "bad key" in hub.issues[1]["body"]
