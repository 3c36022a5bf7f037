"""The action's decisions, step by step, against a real Gitea. tests/e2e runs them under act."""

import json
import re
import signal

import psutil
import pytest
import yaml

from flipwatch.github.action.plan import plan_step
from flipwatch.github.action.plan_comment import select_again
from flipwatch.github.action.publish import publish_step
from flipwatch.github.action.steps import ActionsRunner, CommentRequest, Plan
from flipwatch.github.api.context import Context
from tests.support.gitea import shared_gitea
from tests.support.npm_registry import NpmRegistry
from tests.support.project import wait_until
from tests.support.releases import PINNED


class Job:
    def __init__(self, project, repo):
        self.project, self.repo = project, repo
        self.files = {name: project.tmp / name for name in ("event", "output", "summary")}
        project.git("remote", "add", "origin", repo.url)
        project.shell_agent("echo hello > out.txt")
        project.case("greets", expected="pass", graders=[{"file_exists": "out.txt"}])
        self.push()

    def push(self, branch="main", to=None):
        commit = self.project.commit()
        self.project.git("push", "-q", to or self.repo.push_url(), f"HEAD:refs/heads/{branch}")
        return commit

    def plan(self, event="schedule", payload=None, *, env=None, **inputs):
        self.files["event"].write_text(json.dumps(payload or {}))
        for name in ("output", "summary"):
            self.files[name].write_text("")
        self.env = {
            **self.repo.env(),
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": str(self.files["event"]),
            "GITHUB_OUTPUT": str(self.files["output"]),
            "GITHUB_STEP_SUMMARY": str(self.files["summary"]),
            "RUNNER_TEMP": str(self.project.tmp),
            "FLIPWATCH_INPUTS": json.dumps({"suite": str(self.project.root), **inputs}),
            **(env or {}),
        }
        return plan_step(Context.from_env(self.env), ActionsRunner(self.env))

    def start(self):
        env = self.env | {"GITHUB_TOKEN": "", "FLIPWATCH_PLAN": self.outputs["plan"]}
        return self.project.start("action", "run", env=env)

    def finish(self):
        process = self.start()
        self.log = "".join(process.communicate(timeout=300))
        assert process.returncode == 0, self.log
        return publish_step(self.planned, Context.from_env(self.env), ActionsRunner(self.env))

    @property
    def outputs(self):
        return dict(line.split("=", 1) for line in self.files["output"].read_text().splitlines())

    @property
    def planned(self):
        with open(self.outputs["plan"]) as file:  # noqa: PTH123
            return Plan.model_validate_json(file.read())

    def pull(self, *, fork=False):
        if not fork:
            self.push("change")
            return self.repo.open_pull("change")
        visitor = self.repo.gitea.user("visitor")
        self.push("theirs", self.repo.fork(visitor).push_url(visitor))
        return self.repo.open_pull("visitor:theirs", user=visitor)

    def comment(self, number, body, by, **changes):
        """Plan for a comment, and return the bot's answer, if there is one already."""
        comment = self.repo.comment(number, body, user=by)
        issue = self.repo.api("GET", f"/issues/{number}")
        self.plan(
            "issue_comment", {"action": "created", "issue": issue, "comment": comment} | changes
        )
        last = self.repo.comments(number)[-1]
        return last["body"] if last["id"] > comment["id"] else None


@pytest.fixture
def job(project):
    return Job(project, shared_gitea().repository())


def test_only_a_new_command_from_a_person_who_can_write_is_obeyed(job):
    number = job.pull()["number"]
    alice, reader = job.repo.collaborator("alice"), job.repo.collaborator("reader", "read")
    from_bot = {"id": 1, "body": "/flipwatch run", "user": {"login": "alice", "type": "Bot"}}
    for body, by, changes, status in [
        ("/flipwatch run", reader, {}, "refused"),
        ("/flipwatch run", job.repo.gitea.user("stranger"), {}, "refused"),
        ("/flipwatch run", alice, {"action": "edited"}, "idle"),
        ("/flipwatch run", alice, {"comment": from_bot}, "idle"),
        ("> /flipwatch run", alice, {}, "idle"),
    ]:
        assert job.comment(number, body, by, **changes) is None
        assert job.outputs == {"status": status}
    assert not [request for request in job.repo.requests if request.is_write]


def test_with_no_token_a_real_runner_obeys_nobody(job):
    payload = {"action": "created", "issue": {"number": 1}}
    payload["comment"] = {"id": 1, "body": "/flipwatch run", "user": {"login": "bot"}}
    job.plan("issue_comment", payload, env={"GITHUB_TOKEN": ""})
    assert job.outputs == {"status": "invalid"}


def test_what_cannot_be_done_gets_an_answer_and_no_run(job):
    number, alice = job.pull()["number"], job.repo.collaborator("alice")
    issue = job.repo.api("POST", "/issues", {"title": "Not the bot's"}, user=alice)["number"]
    for where, words, answer in [
        (number, "help", "| `/flipwatch rerun` |"),
        (number, "rnu", "did you mean `run`?"),
        (number, "rerun", "no cell is listed here"),
        (number, "run 0123abc", "the head is now"),
        (number, "accept --agent mine@1.0.0", "takes no release"),
        (issue, "run", "the issues that flipwatch opens"),
        (issue, "accept", "is for pull requests"),
    ]:
        assert answer in job.comment(where, f"/flipwatch {words}", alice)
        assert "plan" not in job.outputs


def test_a_command_on_a_fork_needs_the_opt_in_and_the_whole_head(job):
    pull, alice = job.pull(fork=True), job.repo.collaborator("alice")
    number, head = pull["number"], pull["head"]["sha"]
    assert "allow_forks" in job.comment(number, f"/flipwatch run {head}", alice)

    job.project.shell_agent("true", github={"allow_forks": True})
    job.push()
    for words in ("run", f"run {head[:12]}"):
        assert f"`/flipwatch run {head}`" in job.comment(number, f"/flipwatch {words}", alice)
    assert "cannot push to a fork" in job.comment(number, f"/flipwatch accept {head}", alice)

    assert job.comment(number, f"/flipwatch run {head}", alice) is None
    assert "--require-isolation" in job.planned.containment
    assert (job.planned.suite / "agent.sh").read_text() == "echo hello > out.txt"


def test_a_fork_cannot_opt_itself_in(job):
    job.project.shell_agent("true", github={"allow_forks": True})
    payload = {"pull_request": job.pull(fork=True)}

    assert job.plan("pull_request", payload) == 5
    assert job.outputs == {"status": "refused"}
    assert job.plan("pull_request", payload, env={"RUNNER_ENVIRONMENT": "github-hosted"}) == 0
    assert job.plan("pull_request_target", payload) == 2


def test_act_with_a_token_and_no_pull_request_stops_before_the_run(job, capsys):
    assert job.plan("pull_request", env={"ACT": "true"}) == 2
    said = capsys.readouterr().out
    assert "`-e FILE`" in said
    assert "--pull" not in said
    assert job.plan("pull_request", env={"ACT": "true", "GITHUB_TOKEN": ""}) == 0


def test_a_pull_request_brings_no_history_of_its_own(job, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (job.project.root / ".flipwatch").symlink_to(elsewhere)

    job.plan("pull_request", {"pull_request": job.pull()})

    assert job.finish() == 0
    assert list(elsewhere.iterdir()) == []


def test_the_pull_request_that_adds_flipwatch_is_checked_with_the_defaults(job):
    job.project.git("rm", "-q", "flipwatch.yaml")
    job.push()
    job.project.shell_agent("echo hello > out.txt")

    job.plan("pull_request", {"pull_request": job.pull()})

    assert (job.finish(), job.outputs["status"]) == (0, "ok")
    assert "Isolation: `bwrap`" in job.files["summary"].read_text()


def test_an_invalid_suite_fails_with_an_annotation_at_its_line(job):
    job.project.write("sub/flipwatch.yaml", job.project.read("flipwatch.yaml"))
    job.project.write("sub/cases/typo.yaml", "prompt: Hi.\ngradres: []\n")

    job.plan(suite=str(job.project.root / "sub"))

    assert (job.finish(), job.outputs["status"]) == (2, "invalid")
    assert "::error title=flipwatch,file=sub/cases/typo.yaml,line=2::" in job.log
    assert "did you mean `graders`?" in job.files["summary"].read_text()


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"command": "rn"}, "the input `command`"),
        ({"fail-on-flip": "maybe"}, "the input `fail-on-flip`"),
        ({"args": "--case 'open"}, "the input `args`: no closing quotation"),
        ({"suite": "absent"}, "is the repository checked out?"),
        ({"command": "merge"}, "needs the input `shards`"),
    ],
)
def test_a_bad_input_is_named(job, inputs, cause):
    assert job.plan(**inputs) == 2
    assert cause in job.files["summary"].read_text()


def test_a_flip_may_leave_the_job_green_but_a_cell_not_judged_never_does(job):
    job.project.write("agent.sh", "true")
    job.plan(env={"GITHUB_TOKEN": ""}, **{"fail-on-flip": "false"})
    assert (job.finish(), job.outputs["status"]) == (0, "flipped")

    job.project.case("breaks", expected="pass", graders=[{"run": "no-such-program"}])
    job.plan(env={"GITHUB_TOKEN": ""}, **{"fail-on-flip": "false"})
    assert (job.finish(), job.outputs["status"]) == (4, "flipped")


def test_a_token_left_in_the_checkout_is_warned_of(job, capsys):
    job.project.git("config", "http.https://example.invalid/.extraheader", "AUTHORIZATION: x")
    job.plan()
    assert "persist-credentials: false" in capsys.readouterr().out


def test_a_cancelled_job_ends_its_agent_and_leaves_a_partial_report(job):
    started = job.project.tmp / "started"
    job.project.write("agent.sh", f"echo $$ > {started}.new; mv {started}.new {started}; sleep 600")
    job.plan()
    process = job.start()
    wait_until(started.exists)

    process.send_signal(signal.SIGINT)
    process.communicate(timeout=120)

    assert process.returncode == 130
    assert not psutil.pid_exists(int(started.read_text()))
    assert job.outputs["status"] == "error"
    assert json.loads((job.planned.folder / "run/report.json").read_text())["cancelled"]


def test_a_rubric_gate_with_nothing_to_judge_does_not_pass(job):
    job.plan("pull_request", {"pull_request": job.pull()}, command="evaluate", args="--rubric plan")

    assert (job.finish(), job.outputs["status"]) == (5, "nothing-ran")
    assert "NO_FIXTURES" in job.files["summary"].read_text()


@pytest.mark.parametrize(
    ("cells", "command"),
    [
        ([("a", "x"), ("b", "y:m")], "run --cell=a:x --cell=b:y:m"),
        ([("a", "x"), ("agent/x", "x")], "run --agent=x"),
        ([("rubric/plan", "fixtures")], "evaluate --rubric=plan --gate=none"),
        ([("a", "x"), ("rubric/plan", "fixtures")], "run --cell=a:x"),
    ],
)
def test_a_rerun_covers_each_kind_of_cell(tmp_path, cells, command):
    plan = Plan(task="run", folder=tmp_path, checkout=tmp_path, suite=tmp_path)
    select_again(plan, CommentRequest(number=1, comment_id=1, by="alice"), cells)
    assert " ".join([plan.task, *plan.arguments]) == command


def statuses(job, commit):
    return [
        each["status"] for each in job.repo.api("GET", f"/commits/{commit}/statuses?sort=oldest")
    ]


def test_a_pull_request_that_breaks_the_suite_loses_its_verdict(job):
    pull = job.pull()
    job.plan("pull_request", {"pull_request": pull})
    assert job.finish() == 0
    job.project.write("cases/greets.yaml", "prompt: Hi.\ngradres: []\n")
    pull["head"]["sha"] = head = job.push("change")

    job.plan("pull_request", {"pull_request": pull})

    assert job.finish() == 2
    [comment] = job.repo.comments(pull["number"])
    assert "cases/greets.yaml:2" in comment["body"] and "✅" not in comment["body"]
    assert sorted(statuses(job, head)) == ["error", "pending"]


def test_a_pull_request_without_keys_lists_live_cases_as_not_run(job):
    agents = yaml.safe_load(job.project.read("flipwatch.yaml"))["agents"]
    agents["live"] = agents["mine"] | {"pass_env": ["A_KEY"]}
    job.project.config(agents=agents, isolation="none")
    job.project.write("baselines/greets.yaml", {"agents": {"live": {"expected": "pass"}}})
    job.push()
    pull = job.pull()

    job.plan("pull_request", {"pull_request": pull})

    assert job.finish() == 0
    assert "`greets` on `live`: `A_KEY` is not set" in job.repo.comments(pull["number"])[0]["body"]


def test_a_broken_configuration_on_the_base_gets_an_issue(job):
    whole = job.project.read("flipwatch.yaml")
    job.project.write("flipwatch.yaml", whole + "agnets: {}\n")
    job.push()
    assert job.plan() == 2
    assert "flipwatch.yaml:" in job.repo.issues("open")[0]["body"]
    job.project.write("flipwatch.yaml", whole)
    job.push()
    job.plan()
    assert (job.finish(), job.repo.issues("open")) == (0, [])


def test_a_misspelt_case_is_named(job):
    number, alice = job.pull()["number"], job.repo.collaborator("alice")
    assert "`greest`; did you mean `greets`" in job.comment(
        number, "/flipwatch run --case greest", alice
    )


def test_the_pull_request_that_mends_the_bases_configuration_passes(job):
    whole = job.project.read("flipwatch.yaml")
    job.project.write("flipwatch.yaml", whole + "agnets: {}\n")
    job.push()
    job.project.write("flipwatch.yaml", whole)
    job.plan("pull_request", {"pull_request": job.pull()})
    assert job.finish() == 0


def test_accept_on_a_pull_request_leaves_the_bases_flip(job):
    job.project.write("agent.sh", "true")
    job.push()
    job.plan()
    assert job.finish() == 3
    number = job.pull()["number"]
    job.comment(number, "/flipwatch accept", job.repo.collaborator("alice"))
    assert job.finish() == 0
    assert "nothing was committed" in job.repo.comments(number)[-1]["body"]


def test_a_merge_queue_gets_a_status_and_no_comment(job):
    job.project.write("agent.sh", "true")
    head = job.push("gh-readonly-queue/main/pr-1")
    queue = {"head_sha": head, "base_ref": "refs/heads/main"}

    job.plan("merge_group", {"merge_group": queue})

    assert job.finish() == 3
    assert sorted(statuses(job, head)) == ["failure", "pending"]
    assert job.repo.issues("all") == []


@pytest.mark.parametrize(("of", "code"), [("HEAD", 0), ("HEAD~", 3)])
def test_a_comment_runs_the_merge_with_the_base_if_it_is_of_this_head(job, of, code):
    git = job.project.git
    job.project.write("agent.sh", "true")
    job.push()
    job.project.write("note.txt", "A branch from before the mend.")
    number = job.pull()["number"]
    # Gitea makes no trial merges, so the git side is a plain repository laid out like GitHub's.
    git("clone", "-q", "--bare", ".", origin := str(job.project.tmp / "origin.git"))
    git("remote", "set-url", "origin", origin)
    git("push", "-q", "origin", f"HEAD:refs/pull/{number}/head")
    job.project.write("agent.sh", "echo hello > out.txt")
    git("add", "agent.sh")
    merge = git("commit-tree", "-p", of, "-m", "Merge", git("write-tree").strip()).strip()
    git("push", "-q", "origin", f"{merge}:refs/pull/{number}/merge")

    job.comment(number, "/flipwatch run", job.repo.collaborator("alice"))

    assert job.finish() == code


def test_comments_accept_a_part_and_rebuild_an_edited_branch(job):
    job.project.case("waves", expected="pass", graders=[{"file_exists": "out.txt"}])
    job.project.write("agent.sh", "true")
    job.push()
    job.plan()
    assert job.finish() == 3
    [issue], [rolling] = job.repo.issues("open"), job.repo.api("GET", "/pulls")
    alice, branch = job.repo.collaborator("alice"), rolling["head"]["ref"]

    assert "/pulls/3" in job.comment(issue["number"], "/flipwatch accept --case waves", alice)
    job.project.git("fetch", "-q", job.repo.push_url(), "refs/pull/3/head")
    assert job.project.git("diff", "--name-only", "FETCH_HEAD").split() == ["baselines/waves.yaml"]

    job.project.git("fetch", "-q", job.repo.push_url(), branch)
    job.project.git("checkout", "-q", "FETCH_HEAD")
    job.project.write("note.txt", "Mine.")
    theirs = job.push(branch)
    job.project.git("checkout", "-q", "-")
    job.comment(rolling["number"], "/flipwatch rebuild", alice)
    assert job.outputs == {"status": "ok"}
    tip = job.project.git("ls-remote", job.repo.push_url(), f"refs/heads/{branch}")
    assert tip and theirs not in tip


def test_a_registry_that_refuses_the_watch_is_told_with_its_cause(job):
    job.project.config(agents={"toy": {"cli": "claude", "package": "private", "version": "latest"}})
    job.project.case("greets", script=[{"say": "Hi."}], graders=[{"output_contains": "Hi"}])
    job.push()
    with NpmRegistry() as registry:
        registry.refusal = 403
        job.plan(command="watch", env=registry.env | {"FLIPWATCH_CACHE": str(job.project.tmp)})
        assert job.finish() == 4
    [issue] = job.repo.issues("open")
    assert "403" in issue["body"] and "403" in job.files["summary"].read_text()


def test_a_pull_request_is_told_what_it_adds_to_each_request(job):
    job.project.git("rm", "-rq", "cases")
    job.project.config(
        agents={"claude": {"cli": "claude", "version": PINNED["claude"]}}, audit=True
    )
    job.project.write("CLAUDE.md", "Run the tests before you commit.\n")
    job.push()
    job.plan()
    assert job.finish() == 0
    job.project.write("CLAUDE.md", "Run the tests before you commit.\n" + "Keep it short.\n" * 100)
    pull = job.pull()

    job.plan("pull_request", {"pull_request": pull})

    assert job.finish() == 0
    [comment] = job.repo.comments(pull["number"])
    assert 250 < int(re.search(r"(\d+) more than on the base", comment["body"])[1]) < 500
