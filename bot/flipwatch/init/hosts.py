"""Where the repository is hosted, and where its workflows can get the action."""

import json
import re
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlsplit

from flipwatch.util.git import git

_ADDRESS = re.compile(
    r"(?:[\w+]+://)?(?:[^/]*@)?(?P<host>[\w.-]+)(?::\d+/|[:/])(?P<name>[\w.-]+/[\w.-]+?)"
    r"(?:\.git|/archive/(?P<commit>[0-9a-f]{40})\.(?:zip|tar\.gz))?/?"
)
# `github.com-work` is the usual alias for a second SSH key.
_PUBLIC = re.compile(r"(ssh\.|www\.)?github\.com([-_][\w-]+)?")
_NOT_A_SERVER = re.compile(
    r"(.*\.)?(github\.com|ghe\.com|gitlab\.com|bitbucket\.org|codeberg\.org)"
)


def origin_host(top: Path) -> str:
    address = _ADDRESS.fullmatch(_origin(top))
    return address["host"].lower() if address else ""


def is_enterprise_server(host: str) -> bool:
    """An SSH alias or an IP address tells nothing."""
    return bool(re.fullmatch(r".+\.[a-z]+", host)) and not _NOT_A_SERVER.fullmatch(host)


def installed_action(top: Path) -> str | None:
    """This flipwatch as a `uses:`, if it came from a place that the workflows of `top` reach."""
    try:
        source = json.loads(metadata.distribution("flipwatch").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    url, commit = source.get("url", ""), source.get("vcs_info", {}).get("commit_id")
    if url.startswith("file:"):
        folder = Path(unquote(urlsplit(url).path)).resolve()
        if not git("ls-files", "action.yml", cwd=folder, check=False):
            return None
        clone = Path(git("rev-parse", "--show-toplevel", cwd=folder))
        if clone == top:
            return "./" + folder.relative_to(top).as_posix().removesuffix(".")
        url, commit = _origin(folder), commit or git("rev-parse", "HEAD", cwd=folder, check=False)
        pushed = ("for-each-ref", f"--contains={commit}", "refs/remotes/origin")
        if clone != folder or not git(*pushed, cwd=folder, check=False):
            return None
    home = _ADDRESS.fullmatch(url)
    if not home or not (commit := commit or home["commit"]):
        return None
    host = home["host"].lower()
    return (
        f"{home['name']}@{commit}" if _PUBLIC.fullmatch(host) or host == origin_host(top) else None
    )


def _origin(folder: Path) -> str:
    return git("remote", "get-url", "origin", cwd=folder, check=False)
