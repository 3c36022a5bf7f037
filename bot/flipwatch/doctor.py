"""Checks that this machine and token can run a suite. It installs and changes nothing."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from typing import Literal

from flipwatch.agents.cli_agent import package_of
from flipwatch.agents.clis import adapter_of
from flipwatch.agents.install import Releases
from flipwatch.agents.prepare import prepare
from flipwatch.engine.estimate import logins_of_jobs
from flipwatch.engine.job import CellJob
from flipwatch.engine.plan import lacking_credential, plan
from flipwatch.github.api.client import GitHubError, Transport
from flipwatch.github.api.context import Context
from flipwatch.model.agent import AgentSpec
from flipwatch.model.base import Record
from flipwatch.model.errors import NotJudged
from flipwatch.model.report import RunOptions
from flipwatch.sandbox import Secrets
from flipwatch.sandbox.bubblewrap import find_bubblewrap
from flipwatch.suite import Suite

OLDEST = {"git": (2, 31), "node": (20,)}

# No call lists a workflow token's permissions. But an empty request to create something is
# refused as invalid where it is allowed, and as forbidden where it is not.
_ROUTES = {"issues": "issues", "pull-requests": "pulls", "contents": "git/refs"}
_INVALID = 422


class Diagnosis(Record):
    subject: str
    status: Literal["ok", "warning", "problem"]
    """After a `problem`, a run would fail. After a `warning`, it would do less."""
    finding: str
    fix: str | None = None


def check_machine(suite: Suite | None) -> Iterator[Diagnosis]:
    yield _check_program("git", "install git 2.31 or later", needed=True)
    specs = suite.agents.values() if suite else ()
    installs = any(spec.release or (spec.cli and adapter_of(spec).bridge) for spec in specs)
    for name in ("node", "npm"):
        yield _check_program(name, "install Node.js 20 or later, with npm", needed=installs)
    yield _check_isolation(suite.config.isolation if suite else "auto")


def check_agents(suite: Suite) -> Iterator[Diagnosis]:
    releases, jobs = Releases(), plan(suite, RunOptions())
    for name, spec in suite.agents.items():
        if not spec.team:
            yield _check_agent(suite, name, spec, releases)
        yield from _check_credentials(suite, name, [job for job in jobs if job.cell.agent == name])
    for who, login in logins_of_jobs(suite, jobs).items():
        finding = f"{login}; it was not tried"
        yield Diagnosis(subject=f"login of {who}", status="ok", finding=finding)


def _check_program(name: str, fix: str, *, needed: bool) -> Diagnosis:
    try:
        printed = subprocess.check_output([name, "--version"], text=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        finding = "it does not run" if shutil.which(name) else "it is not on PATH"
    else:
        version = printed.strip().removeprefix("git version ")
        if tuple(map(int, re.findall(r"\d+", version))) >= OLDEST.get(name, ()):
            return Diagnosis(subject=name, status="ok", finding=version)
        finding = f"{version} is too old"
    return Diagnosis(
        subject=name, status="problem" if needed else "warning", finding=finding, fix=fix
    )


def _check_isolation(setting: str) -> Diagnosis:
    program, obstacle = find_bubblewrap()
    if program and setting != "none":
        return Diagnosis(subject="isolation", status="ok", finding="bubblewrap contains the agents")
    return Diagnosis(
        subject="isolation",
        status="problem" if setting == "bwrap" else "warning",
        finding="agents cannot be contained" if obstacle else "agents are not contained",
        fix=obstacle or "set `isolation: auto` in flipwatch.yaml",
    )


def _check_agent(suite: Suite, name: str, spec: AgentSpec, releases: Releases) -> Diagnosis:
    subject = f"agent {name}"
    try:
        if lacking := _not_cached(spec, releases):
            finding = f"{lacking} is not in the cache"
            return Diagnosis(
                subject=subject, status="warning", finding=finding, fix="run `flipwatch install`"
            )
        with prepare(name, spec, root=suite.root, releases=releases, secrets=Secrets([])) as agent:
            version = agent.version
    except NotJudged as reason:
        fix = reason.fix or f"mend `agents.{name}` in flipwatch.yaml, or install what it names"
        return Diagnosis(subject=subject, status="problem", finding=reason.cause, fix=fix)
    program = spec.command[0].replace("{root}", str(suite.root)) if spec.command else None
    # One in the sandbox, such as ./agent.sh, is not there until a trial begins.
    if program and (program.startswith("/") or "/" not in program) and not shutil.which(program):
        fix = f"install it, or mend `agents.{name}.command` in flipwatch.yaml"
        return Diagnosis(
            subject=subject, status="problem", finding=f"cannot run `{program}`", fix=fix
        )
    return Diagnosis(subject=subject, status="ok", finding=version or "ready")


def _not_cached(spec: AgentSpec, releases: Releases) -> str | None:
    """What `prepare` would download."""
    if spec.release and not releases.is_cached(package_of(spec), spec.release):
        return releases.resolve(package_of(spec), spec.release)
    bridge = adapter_of(spec).bridge if spec.cli else None
    if bridge and not releases.is_cached(bridge.package, bridge.version):
        return f"{bridge.package.command} {bridge.version}"
    return None


def _check_credentials(suite: Suite, name: str, jobs: list[CellJob]) -> Iterator[Diagnosis]:
    subject = f"credentials of {name}"
    lacking: dict[str, list[CellJob]] = {}
    for job in jobs:
        if lack := lacking_credential(suite, job.cell, live=not job.scripted):
            lacking.setdefault(lack, []).append(job)
    for lack, affected in lacking.items():
        lost = any(job.blocked for job in affected)
        fate = "cannot be judged" if lost else "would be skipped"
        finding = f"{len(affected)} of its {len(jobs)} cells {fate}"
        yield Diagnosis(
            subject=subject, status="problem" if lost else "warning", finding=finding, fix=lack
        )


def check_token(context: Context) -> Iterator[Diagnosis]:
    if not context.token or not context.repository:
        finding = "there is none, so `publish` only prints what it would do"
        fix = "to check one, set GITHUB_TOKEN and GITHUB_REPOSITORY"
        yield Diagnosis(subject="GitHub token", status="warning", finding=finding, fix=fix)
        return
    api, repository = Transport(context), f"/repos/{context.repository}"
    try:
        may_push = (api.get(repository).get("permissions") or {}).get("push")
        refusals = {name: _refusal(api, f"{repository}/{route}") for name, route in _ROUTES.items()}
    except GitHubError as error:
        fix = "check GITHUB_TOKEN, GITHUB_REPOSITORY and GITHUB_API_URL"
        yield Diagnosis(subject="GitHub token", status="problem", finding=str(error), fix=fix)
        return
    for name, status in refusals.items():
        subject = f"GitHub token, {name}"
        # Gitea has no route for making a ref.
        if status == _INVALID or (name == "contents" and status in (404, 405) and may_push):
            yield Diagnosis(subject=subject, status="ok", finding="it may write")
        else:
            fix = f"add `{name}: write` to the job's `permissions`"
            yield Diagnosis(subject=subject, status="problem", finding="it may not write", fix=fix)


def _refusal(api: Transport, path: str) -> int | None:
    try:
        api.write("POST", path, {})
    except GitHubError as error:
        if error.status not in (403, 404, 405, _INVALID):
            raise
        return error.status
    return None
