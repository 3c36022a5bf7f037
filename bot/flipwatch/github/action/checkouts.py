"""The commits that a job needs beside its own checkout, and the trust placed in each."""

import shutil
import tempfile
from pathlib import Path

from flipwatch.engine.store import STATE
from flipwatch.github.api.client import GitHubError
from flipwatch.github.api.context import Context, Pull
from flipwatch.github.api.remote import Remote
from flipwatch.model.config import Config
from flipwatch.model.errors import UsageError
from flipwatch.suite.config import find_config, has_config, read_config
from flipwatch.util.git import git


def check_out(root: Path, context: Context, ref: str, folder: Path) -> tuple[Path, str]:
    """Copy a ref of `origin`, with no remote or token. Returns its suite and its commit."""
    with Remote(root, context) as remote:
        remote.git("fetch", "-q", "--depth=1", "--no-tags", "origin", f"{ref}:refs/heads/wanted")
        store = Path(remote.git("rev-parse", "--absolute-git-dir"))
        git("init", "-q", "--template=", folder, cwd=folder.parent)
        git("fetch", "-q", "--depth=1", store.as_uri(), "wanted", cwd=folder)
    git("checkout", "-q", "--detach", "FETCH_HEAD", cwd=folder)
    return within(folder, folder / remote.prefix), git("rev-parse", "HEAD", cwd=folder)


def merge_of(root: Path, context: Context, pull: Pull, folder: Path) -> Path | None:
    """The suite in GitHub's trial merge. A conflict leaves none, or one of an earlier head."""
    try:
        suite, _ = check_out(root, context, f"refs/pull/{pull.number}/merge", folder)
    except GitHubError:
        return None
    header = git("cat-file", "commit", "HEAD", cwd=folder).partition("\n\n")[0]
    return suite if f"parent {pull.head.sha}" in header.splitlines() else None


def within(top: Path, suite: Path) -> Path:
    if not suite.resolve().is_relative_to(top.resolve()):
        raise UsageError(f"the suite's folder `{suite.name}` leads out of the repository")
    return suite.resolve()


def trusted_config(root: Path, context: Context, folder: Path) -> Path:
    """The default branch's flipwatch.yaml. Until it has one, the defaults are what is trusted."""
    try:
        with Remote(root, context) as remote:
            ref = f"refs/heads/{remote.default_branch}"
        suite, _ = check_out(root, context, ref, folder / "trusted")
    except GitHubError:
        if not is_rehearsal(context):
            raise
        return find_config(root)
    if has_config(suite):
        return find_config(suite)
    return defaults(folder)


def defaults(folder: Path) -> Path:
    (path := folder / "defaults.yaml").write_text("agents: {}\n")
    return path


def base_suite(root: Path, context: Context, branch: str, trusted: Path) -> Path | None:
    """The suite as a pull request's base has it. `trusted` is the default branch's config."""
    branch = branch.removeprefix("refs/heads/")
    if is_rehearsal(context) or not has_config(trusted.parent):
        return None
    if branch in ("", context.default_branch):
        return trusted.parent
    folder = Path(tempfile.mkdtemp(dir=context.environ.get("RUNNER_TEMP") or None)) / "base"
    suite, _ = check_out(root, context, f"refs/heads/{branch}", folder)
    return suite if suite.is_dir() and has_config(suite) else None


def config_in(config: Path) -> Config:
    file = read_config(config, config.name, None)
    if file.document.problems:
        raise UsageError(*file.document.problems)
    return file.config


def containment(config: Path, *, fork: bool) -> list[str]:
    flags = [f"--trusted-config={config}", "--read-only-history"]
    return [*flags, "--require-isolation"] if fork else flags


def drop_state(suite: Path) -> None:
    """A pull request can commit a .flipwatch/ of its own: forged history, or links out of it."""
    state = suite / STATE
    if state.is_symlink() or state.is_file():
        state.unlink()
    elif state.exists():
        shutil.rmtree(state)


def keeps_credentials(root: Path) -> bool:
    """Whether actions/checkout left its token where git, and so an agent, can find it."""
    pattern = r"^http\..*extraheader$"
    return bool(
        git("config", "--local", "--includes", "--get-regexp", pattern, cwd=root, check=False)
    )


def is_rehearsal(context: Context) -> bool:
    """A person is trying the workflow under act, with no token."""
    return not context.token and context.environ.get("ACT") == "true"
