"""The little of /etc that a contained command gets."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from flipwatch.sandbox.programs import Needs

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


def user_ids() -> tuple[int, int]:
    return os.getuid() or _ORDINARY_ID, os.getgid() or _ORDINARY_ID


def build_etc(etc: Path, home: Path) -> Needs:
    """Fill a folder to stand in for /etc. Returns what must be mounted inside it."""
    (etc / "ssl").mkdir(parents=True)
    for name in _COPIED:
        with suppress(OSError):
            shutil.copyfile(f"/etc/{name}", etc / name)
    user, group = user_ids()
    (etc / "passwd").write_text(f"agent:x:{user}:{group}::{home}:/bin/sh\n")
    (etc / "group").write_text(f"agent:x:{group}:\n")
    needs = Needs()
    for name in _MOUNTED:
        needs.show(f"/etc/{name}")
    return needs
