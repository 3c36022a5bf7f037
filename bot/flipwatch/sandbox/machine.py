"""What a command gets of the machine: a few variables, the programs it needs, and /etc."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from flipwatch.sandbox.files import is_within, read_regular
from flipwatch.sandbox.secrets import secrets_in_urls

CERTIFICATE_VARIABLES = (
    "AWS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
)
_GENERAL = ("PATH", "LANG", "LANGUAGE", "TZ", "USER", "LOGNAME")
_TOOLCHAIN = ("LD_LIBRARY_PATH", "PYENV_ROOT", "PYENV_VERSION", "DEVELOPER_DIR")
PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")
_NO_PROXY = ("NO_PROXY", "no_proxy")
_BUNDLES = ("ssl/certs/ca-certificates.crt", "pki/tls/certs/ca-bundle.crt", "ssl/cert.pem")

LOOPBACK_DIRECT = dict.fromkeys(_NO_PROXY, "127.0.0.1,localhost,::1")

# Uncontained, nothing can cut the network, but most programs will try this dead port and give up.
DEAD_PROXY = dict.fromkeys(PROXIES, "http://127.0.0.1:9") | LOOPBACK_DIRECT

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
_PROGRAM_FOLDERS = ("bin", "sbin", "shims", "libexec")
# A venv, conda, Node, Python, Homebrew, and the version managers pyenv and asdf.
_SIGNS_OF_AN_INSTALLATION = (
    *("pyvenv.cfg", "conda-meta", "lib/node_modules", "include/node", "lib/python3*"),
    *("Cellar", "shims", "pkg/tool"),
)
_INTERPRETER = re.compile(r"(ba|da|z)?sh|python[\d.]*|node|bun|deno|ruby|perl|php")
_SCRIPT = re.compile(r"/.*\.(sh|bash|py|[cm]?[jt]s|rb|pl|php)")
_FIRST_WORDS = re.compile(r"(?:^|[;&|(\n])\s*([\w/][\w./+-]*)")
_MOST_LINKS = 40

# As root, Claude Code refuses some flags and Codex cannot nest its own sandbox.
_ORDINARY_ID = 1000
_COPIED = (
    *("hosts", "resolv.conf", "nsswitch.conf", "gai.conf", "protocols", "services"),
    *("ld.so.cache", "localtime", "os-release", "mime.types", "ssl/openssl.cnf", "ssl/cert.pem"),
)
# Not all of /etc/ssl or /etc/pki, which hold private keys.
_MOUNTED = (
    *("alternatives", "ssl/certs", "pki/tls/certs", "pki/tls/cert.pem", "pki/ca-trust"),
    *("ca-certificates/extracted", "crypto-policies"),
)


def allowed_variables() -> dict[str, str]:
    names = {*_GENERAL, *_TOOLCHAIN}
    return {
        "PATH": os.defpath,
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        "TERM": "dumb",
        "SHELL": "/bin/bash" if os.access("/bin/bash", os.X_OK) else "/bin/sh",
        # The machine's git configuration may hold a credential helper.
        "GIT_CONFIG_NOSYSTEM": "1",
        **{name: text for name, text in os.environ.items() if name in names or name[:3] == "LC_"},
        # A command starts in another folder.
        **{
            name: os.pathsep.join(str(Path(each).absolute()) for each in listed_paths(paths))
            for name in CERTIFICATE_VARIABLES
            if (paths := os.environ.get(name))
        },
    }


def listed_paths(value: str) -> list[str]:
    return [each for each in value.split(os.pathsep) if each]


def system_certificates() -> str | None:
    return next((f"/etc/{name}" for name in _BUNDLES if os.access(f"/etc/{name}", os.R_OK)), None)


def proxy_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in (*PROXIES, *_NO_PROXY) if name in os.environ}


def proxy_passwords(proxies: Mapping[str, str]) -> Iterator[str]:
    for url in proxies.values():
        yield from secrets_in_urls(url if "://" in url else f"http://{url}")


@dataclass
class Needs:
    """Real paths to mount, and the links by which programs name them."""

    paths: set[str] = field(default_factory=set)
    links: dict[str, str] = field(default_factory=dict)

    def add(self, other: "Needs") -> None:
        self.paths |= other.paths
        self.links |= other.links

    def follow(self, path: Path | str) -> str | None:
        """Note each link on the way to a path. Returns the real path, if it exists."""
        real, ahead = Path("/"), list(reversed(Path(path).parts[1:]))
        hops = 0
        while ahead:
            step = real.parent if (part := ahead.pop()) == ".." else real / part
            if os.path.islink(step):  # noqa: PTH114 - pathlib raises where we may not look.
                if (hops := hops + 1) > _MOST_LINKS:
                    return None
                self.links[str(step)] = str(step.readlink())
                ahead += reversed(step.readlink().parts)
            else:
                real = step
        return str(real) if os.access(real, os.F_OK) else None

    def show(self, path: Path | str) -> None:
        if real := self.follow(path):
            self.paths.add(real)


class Programs:
    """`private` folders, and those that hold them, are never mounted for a program's sake."""

    def __init__(self, home: Path, private: Iterable[Path]) -> None:
        self._private = [str(each) for each in (home, home / ".local/share", *private)]
        self._known: dict[tuple[str, str], Needs] = {}

    def for_command(self, argv: list[str], search_path: str, sandbox: str) -> Needs:
        # The agent can write in its sandbox, so nothing there may decide what gets mounted.
        folders = [each for each in search_path.split(os.pathsep) if each.startswith("/")]
        search_path = os.pathsep.join(each for each in folders if not is_within(each, sandbox))
        names = ["", argv[0]]
        needs = Needs()
        if len(argv) > 1 and _INTERPRETER.fullmatch(Path(argv[0]).name):
            if len(argv) > 2 and argv[1] in ("-c", "-ec", "-lc"):
                names += _FIRST_WORDS.findall(argv[2])[:50]
            elif _SCRIPT.fullmatch(argv[1]):
                names.append(argv[1])
        for name in names:
            if not is_within(os.path.normpath(name), sandbox):
                needs.add(self.for_program(name, search_path))
        return needs

    def for_program(self, name: str, search_path: str) -> Needs:
        """With no name: what every command gets."""
        if (needs := self._known.get((name, search_path))) is None:
            needs = Needs()
            if name:
                self._add_program(needs, name, search_path)
            else:
                self._add_basics(needs, search_path)
            self._known[name, search_path] = needs
        return needs

    def _add_basics(self, needs: Needs, search_path: str) -> None:
        for folder in _SYSTEM:
            needs.show(folder)
        for folder in filter(None, search_path.split(os.pathsep)):
            if (real := needs.follow(folder)) and self._may_mount(Path(real)):
                needs.paths.add(real)
                self._add_installation(needs, Path(real))
        for name in ("sh", "bash", "git", "node", "python", "python3"):
            self._add_program(needs, name, search_path)

    def _add_program(self, needs: Needs, name: str, search_path: str, depth: int = 0) -> None:
        found = name if _SCRIPT.fullmatch(name) else shutil.which(name, path=search_path)
        if not found or not found.startswith("/") or depth > 4:
            return
        real = needs.follow(found)
        if real is None or not Path(real).is_file():
            return
        needs.paths.add(real)
        # A venv's python is a link, and needs both the venv and the place that it leads to.
        for folder in {Path(found).parent.resolve(), Path(real).parent}:
            self._add_installation(needs, folder)
        first_line = (read_regular(real, 256) or b"").partition(b"\n")[0]
        if first_line.startswith(b"#!"):
            for word in os.fsdecode(first_line[2:].replace(b"\0", b"")).split()[:3]:
                self._add_program(needs, word, search_path, depth + 1)

    def _add_installation(self, needs: Needs, folder: Path) -> None:
        if "node_modules" in folder.parts:
            needs.show(Path(*folder.parts[: folder.parts.index("node_modules") + 1]))
        elif folder.name in _PROGRAM_FOLDERS and not is_within(str(folder), "/usr"):
            prefix = folder.parent
            known = any(any(prefix.glob(sign)) for sign in _SIGNS_OF_AN_INSTALLATION)
            if known and self._may_mount(prefix):
                needs.show(prefix)
                base = needs.follow(prefix / "bin/python")
                if base and (prefix / "pyvenv.cfg").exists() and not is_within(base, str(prefix)):
                    self._add_installation(needs, Path(base).parent)
            elif self._may_mount(prefix) or prefix.name == ".local":
                needs.show(prefix / "lib")

    def _may_mount(self, folder: Path) -> bool:
        return not any(is_within(each, str(folder)) for each in self._private)


def user_ids() -> tuple[int, int]:
    return os.getuid() or _ORDINARY_ID, os.getgid() or _ORDINARY_ID


def build_etc(etc: Path, home: Path, shell: str = "/bin/sh") -> Needs:
    """Fill a folder to stand in for /etc. Returns what must be mounted inside it."""
    (etc / "ssl").mkdir(parents=True)
    for name in _COPIED:
        with suppress(OSError):
            shutil.copyfile(f"/etc/{name}", etc / name)
    user, group = user_ids()
    (etc / "passwd").write_text(f"agent:x:{user}:{group}::{home}:{shell}\n")
    (etc / "group").write_text(f"agent:x:{group}:\n")
    needs = Needs()
    for name in _MOUNTED:
        needs.show(f"/etc/{name}")
    return needs
