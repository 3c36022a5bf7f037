"""`origin`, reached from a temporary repository, so that the checkout is never changed."""

import base64
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from flipwatch.github.api.client import Client, GitHubError
from flipwatch.github.api.context import Context
from flipwatch.report.inert import one_line
from flipwatch.util.git import GitError, git, top_of
from flipwatch.util.text import clip

AUTHOR = ("flipwatch", "flipwatch@users.noreply.invalid")
SEAL = "Flipwatch-Tree"


class Remote:
    def __init__(self, root: Path, context: Context, *, dry_run: bool = False) -> None:
        self._root = root
        self._context = context
        self._dry_run = dry_run
        self._scratch = tempfile.TemporaryDirectory(prefix="flipwatch-git-")
        self._folder = Path(self._scratch.name).resolve()
        self.prefix = git("rev-parse", "--show-prefix", cwd=root, check=False)
        """The suite's folder in the repository: empty, or with a trailing slash."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    @cached_property
    def url(self) -> str:
        """Empty where there is no `origin`."""
        url = git("remote", "get-url", "origin", cwd=self._root, check=False)
        if not url or re.match(r"/|[^/]+:", url):
            return url
        return str(Path(git("rev-parse", "--show-toplevel", cwd=self._root), url))

    @cached_property
    def suites(self) -> list[str]:
        """The subfolders that hold one, each with a trailing slash."""
        asked = ("ls-files", "-z", "--full-name", ":/*/flipwatch.yaml", ":/*/flipwatch.yml")
        files = git(*asked, cwd=self._root, check=False).split("\0") if self.prefix else []
        return [name.rpartition("/")[0] + "/" for name in files if name]

    @cached_property
    def default_branch(self) -> str:
        if self._context.default_branch:
            return self._context.default_branch
        listing = self.git("ls-remote", "--symref", "origin", "HEAD")
        if named := re.match(r"ref: refs/heads/(\S+)", listing):
            return named[1]
        # A bare repository's HEAD may name a branch that nobody ever pushed.
        return git("branch", "--show-current", cwd=self._root, check=False) or "main"

    def fetch(self, branch: str) -> str | None:
        """The branch's last commit, or None if there is no such branch."""
        try:
            self.git("fetch", "-q", "--depth=1", "--no-tags", "origin", f"refs/heads/{branch}")
        except GitHubError as error:
            if "couldn't find remote ref" in str(error):
                return None
            raise
        return self.git("rev-parse", "FETCH_HEAD")

    def checkout(self, branch: str) -> "Tree":
        commit = self.fetch(branch)
        if commit is None:
            raise GitHubError(f"`origin` has no branch `{branch}`", 404)
        return self.tree(commit)

    def tree(self, commit: str | None, *, links: bool = True) -> "Tree":
        """A commit's files, or none. Without `links`, nothing in them leads out of the folder."""
        top = Path(tempfile.mkdtemp(dir=self._folder))
        tree = Tree(self, top, top / self.prefix, commit, links)
        if commit:
            tree.git("read-tree", "--reset", "-u", commit)
        return tree

    def push(self, commit: str | None, branch: str, *, over: str | None) -> None:
        """Set or delete the branch, but only if it is still at `over`."""
        ref = f"refs/heads/{branch}"
        if not self._dry_run:
            lease = f"--force-with-lease={ref}:{over or ''}"
            self.git("push", "-q", lease, "origin", f"{commit or ''}:{ref}")

    def signed(self, client: Client, commit: str, base: str) -> str:
        """The commits since `base`, made again by GitHub, which signs them."""
        if self._dry_run:
            return commit
        # GitHub needs the trees first. No rule on branches covers a ref outside refs/heads.
        ref, parent = f"refs/flipwatch/{commit}", base
        self.git("push", "-q", "--force", "origin", f"{commit}:{ref}")
        try:
            for each in self.git("rev-list", "--reverse", f"{base}..{commit}").split():
                tree, _, message = self.git("log", "-1", "--format=%T%n%B", each).partition("\n")
                parent = client.signed_commit(message, tree, parent)
            self.git("fetch", "-q", "--no-tags", "origin", parent)
        finally:
            self.git("push", "-q", "origin", f":{ref}")
        return parent

    def usable_name(self, branch: str) -> str:
        """Git cannot have `flipwatch/baselines` beside a branch `flipwatch`."""
        parents = (branch[:at] for at, letter in enumerate(branch) if letter == "/")
        return branch.replace("/", "-") if any(map(self.fetch, parents)) else branch

    def is_sealed(self, commit: str) -> bool:
        """Whether the bot made the commit, and nobody has amended its files."""
        text = self.git("cat-file", "commit", commit)
        return f"{SEAL}: {text.split()[1]}" in text.splitlines()

    def git(self, *args: str, cwd: Path | None = None, env: dict[str, str] | None = None) -> str:
        try:
            return git(*args, cwd=cwd or self._folder, env=self._environment | (env or {}))
        except GitError as error:
            cause = re.sub(r"//[^/@\s]*@", "//", one_line(error))
            raise GitHubError(f"git: {clip(cause, 600)}") from None

    @cached_property
    def _environment(self) -> dict[str, str]:
        if not self.url:
            top_of(self._root)  # raises with git's own words, if it refuses the folder
            raise GitHubError(f"{self._root} is not in a git repository with an `origin`")
        # Beside the work trees, not in them, so that no file of a branch can become git's own.
        store = self._folder / "git"
        git("init", "-q", "--bare", "--template=", store, cwd=self._folder)
        config = {"remote.origin.url": self.url, "core.autocrlf": "false", "gc.auto": "0"}
        config |= {"maintenance.auto": "false", **self._authorization()}
        environment = {"GIT_DIR": str(store), "GIT_LFS_SKIP_SMUDGE": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            environment[f"GIT_{role}_NAME"], environment[f"GIT_{role}_EMAIL"] = AUTHOR
        # Settings in the environment keep the token out of the process list, and off the disk.
        for index, (key, value) in enumerate(config.items()):
            environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return environment | {"GIT_CONFIG_COUNT": str(len(config))}

    def _authorization(self) -> dict[str, str]:
        """The token goes only to the host that it was made for."""
        origin, context = urlsplit(self.url), self._context
        servers = map(urlsplit, (context.server_url, context.api_url))
        trusted = (origin.scheme, origin.hostname) in {(it.scheme, it.hostname) for it in servers}
        if not context.token or not trusted or origin.password:
            return {}
        basic = base64.b64encode(f"x-access-token:{context.token}".encode()).decode()
        key = f"http.{origin.scheme}://{origin.netloc}/.extraheader"
        return {key: f"Authorization: Basic {basic}"}


@dataclass
class Tree:
    """A temporary copy of a commit's files, in which more commits can be made."""

    remote: Remote
    top: Path
    root: Path
    """The suite's folder."""
    commit: str | None
    links: bool = True

    def record(self, paths: Sequence[Path], message: str, *, seal: bool = False) -> bool:
        """Commit these files, if they have changed."""
        names = [str(path.resolve().relative_to(self.top)) for path in paths]
        self.git("--literal-pathspecs", "add", "--force", "--", *names)
        tree = self.git("write-tree")
        if self.commit and tree == self.git("rev-parse", f"{self.commit}^{{tree}}"):
            return False
        parent = ["-p", self.commit] if self.commit else []
        message = f"{message}\n{SEAL}: {tree}" if seal else message
        self.commit = self.git("commit-tree", "--no-gpg-sign", *parent, "-m", message, tree)
        return True

    def git(self, *args: str) -> str:
        env = {"GIT_WORK_TREE": str(self.top), "GIT_INDEX_FILE": f"{self.top}.index"}
        return self.remote.git("-c", f"core.symlinks={self.links}", *args, cwd=self.top, env=env)
