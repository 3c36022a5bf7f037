"""A suite pushed to a forge, and made-up runs of it to publish night after night."""

import datetime

from flipwatch.engine.store import Run
from flipwatch.github.api.context import Context
from flipwatch.github.publish.run import publish
from flipwatch.model.baseline import Baseline, HistoryEntry
from flipwatch.model.errors import TrialError
from flipwatch.model.report import CellResult, Exhibit, RunReport
from flipwatch.suite import fingerprint, load_suite

FIRST_NIGHT = datetime.datetime(2026, 3, 1, 2, tzinfo=datetime.UTC)
AGENTS = {name: {"command": ["true"]} for name in ("ann", "bob")}
README = "# Widgets\n\n<!-- flipwatch:matrix -->\n<!-- /flipwatch:matrix -->\n"


class Nights:
    def __init__(self, project, origin, env, folder=""):
        self.project, self.env, self.folder = project, dict(env), folder
        self.root = project.root / folder
        self.count = 0
        self._suite = None
        project.git("remote", "add", "origin", str(origin))

    def seed(self, cases=("a", "b", "c"), **config):
        """Every case passes on both agents."""
        self.configure(**config)
        self.write("README.md", README)
        for case in cases:
            self.write(f"cases/{case}.yaml", {"prompt": "Do it.", "graders": [{"run": "true"}]})
            passing = {name: {"expected": "pass", "passed": 10, "trials": 10} for name in AGENTS}
            self.write(f"baselines/{case}.yaml", {"format": 1, "agents": passing})
        self.push()
        return self

    def configure(self, **config):
        self.write("flipwatch.yaml", {"agents": AGENTS, **config})

    def write(self, path, content):
        self._suite = None
        self.project.write(self.folder + path, content)

    def push(self, branch="main"):
        self.project.commit()
        self.project.git("push", "-q", self.push_to, f"HEAD:refs/heads/{branch}")

    push_to = "origin"

    def pull(self):
        self._suite = None
        self.project.git("pull", "-q", "--ff-only", self.push_to, "main")

    @property
    def suite(self):
        self._suite = self._suite or load_suite(self.root)
        return self._suite

    @property
    def context(self):
        return Context.from_env(self.env)

    def cell(self, case, status="same", agent="ann", **fields):
        """As the engine would give it. Whatever can vary from night to night does."""
        suite, night = self.suite, self.count + 1
        baseline = suite.baselines.get(case, {}).get(agent)
        expected = baseline and baseline.expected
        usual = {"case": case, "agent": agent, "status": status, "version": "2.0.0"}
        usual |= {"baseline": baseline, "expected": expected, "path": f"cases/{case}.yaml"}
        if case in suite.cases:
            usual["fingerprint"] = fingerprint(suite, suite.cases[case].for_cli(None))
        if status == "error":
            usual["error"] = TrialError(kind="auth", message=f"bad key (request {night})")
        elif status != "skipped":
            verdict = fields.get("verdict", expected if status == "same" else "fail")
            usual |= {"verdict": verdict, "observed": verdict, "trials": night}
            usual["explanation"] = f"failed {night} of {night} tonight"
        if status in ("flipped", "new", "edited"):
            usual["reproduce"] = f"flipwatch run --case {case} --agent {agent}"
            usual["exhibit"] = Exhibit(reasons=[f"run: exit 1 after {night} s"], diff="+oops")
            usual["proposed"] = Baseline(
                kind=fields.get("kind", "rate"),
                expected=verdict,
                trials=10 + night,
                run=f"night-{night:03}",
                since=FIRST_NIGHT.date() + datetime.timedelta(night),
                fingerprint=usual.get("fingerprint"),
                figures={"seconds": night / 7},
            )
        return CellResult(**usual | fields)

    def run(self, *cells, **fields):
        """Store a run. A cell is a CellResult, or the words for one: "a flipped bob"."""
        cells = [self.cell(*each.split()) if isinstance(each, str) else each for each in cells]
        self.count += 1
        started = FIRST_NIGHT + datetime.timedelta(self.count)
        report = RunReport(id=f"night-{self.count:03}", started=started, cells=cells, **fields)
        run = Run.create(self.root, report.options)
        run.save_report(report)
        seen = {"run": report.id, "at": started}
        entries = [HistoryEntry(**seen, case=c.case, agent=c.agent, trials=c.trials) for c in cells]
        run.save_history_entries(entries)
        return run

    def publish(self, run, *, may_fail=False, **options):
        env = self.env | {"GITHUB_RUN_ID": str(1000 + self.count)}
        outcome = publish(self.root, run, Context.from_env(env), **options)
        assert may_fail or not outcome.failures, outcome.failures
        return outcome

    def night(self, *cells, **fields):
        return self.publish(self.run(*cells, **fields))
