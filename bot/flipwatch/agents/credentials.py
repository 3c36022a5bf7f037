"""Hands a live trial its keys and login files, and has them masked."""

import base64
import html
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from flipwatch.agents.clis import CLIS
from flipwatch.agents.endpoint import guard_endpoint
from flipwatch.agents.logins import choose_login, source_path
from flipwatch.agents.logins import missing_credential as missing_credential
from flipwatch.agents.refresh import Loan, lent, unsafe_to_lend
from flipwatch.model.agent import AgentSpec
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.sandbox import Sandbox
from flipwatch.sandbox.secrets import Secrets, is_plain_word
from flipwatch.util.text import to_text, with_newlines

DUMMY_KEY = "flipwatch-dummy-key"
# A token has a digit in it and no space, unlike the keys and scopes that stand beside it.
_TOKEN = re.compile(r"(?=[\w.~+/-]*\d)[\w.~+/-]{20,}=*")
_LABEL = r"(?:key|token|secret|(?<![a-z])(?:auth|pass|pwd)|pass(?:word|wd|phrase))"
_QUOTED = r""""((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'"""
_LABELLED = (
    # JSON, TOML, YAML, INI and variables.
    re.compile(rf"""{_LABEL}["']?\s*[:=]\s*["']?([^\s"',}}{{]+)""", re.I),
    re.compile(rf"""{_LABEL}["']?\s*[:=] *(?:{_QUOTED})""", re.I),
    re.compile(rf"^[\w. \t/:-]*{_LABEL}[ \t]*[:=][ \t]*([^\s\"'{{\[].*)", re.I | re.M),
    # XML, such as Maven's settings.
    re.compile(rf"{_LABEL}>([^<]+)</", re.I),
    # .pgpass
    re.compile(r"^[^\s:#]+:(?:\d+|\*):[^:\n]+:[^:\n]+:(.+)", re.M),
)
_NETRC = re.compile(r"^\s*(?:machine\s|default\s+(?:login|password)\s)", re.M)
_NETRC_PASSWORD = re.compile(rf"(?<!\S)(?:password|account)\s+(?:{_QUOTED}|(\S+))")


def guard_secrets(spec: AgentSpec, root: Path, secrets: Secrets) -> None:
    """Mask an agent's credentials everywhere, whichever agent comes to print them."""
    usual = CLIS[spec.cli].secret_variables if spec.cli else []
    passed = [os.environ.get(name, "") for name in (*usual, *spec.pass_env)]
    for value in (*passed, *(spec.env.get(name, "") for name in usual)):
        secrets.add(value)
    secrets.add_urls(spec.endpoint, *passed, *spec.env.values(), *spec.args, *(spec.command or ()))
    secrets.add_urls(*re.findall(r'[^\s"\\]+://[^\s"\\]+', json.dumps(spec.home)))
    if spec.chat:
        guard_endpoint(spec.chat, secrets)
    for source in spec.pass_files.values():
        if (file := source_path(source, root)).is_file() and os.access(file, os.R_OK):
            _guard_login(file.read_bytes(), secrets)


def live_variables(spec: AgentSpec, secrets: Secrets) -> dict[str, str]:
    """The chosen login's, and the agent's own. Never for a probe."""
    access = choose_login(spec)
    for value in access.passed.values():
        secrets.add(value)
    # A variant may have brought its own.
    secrets.add_urls(*access.env.values(), *spec.args)
    return access.env


@contextmanager
def login_files(
    spec: AgentSpec, sandbox: Sandbox, root: Path, secrets: Secrets, seconds: float
) -> Iterator[list[Loan]]:
    """Have `pass_files` in the home for one prompt. Never for a probe."""
    files = {to: source_path(source, root) for to, source in choose_login(spec).files.items()}
    for file in files.values():
        if reason := unsafe_to_lend(file):
            raise NotJudged(ErrorKind.AUTH, f"`{file}` {reason}")
    login = CLIS[spec.cli].login_file if spec.cli else None
    is_cases_own = login and sandbox.read_home(login) is not None
    try:
        with lent(sandbox, files, login, seconds) as loans:
            for loan in loans:
                _guard_login(loan.original, secrets)
            yield loans
    finally:
        # A team's next role shares the home. A CLI may also have saved a key there.
        if login and not is_cases_own and sandbox.read_home(login) is not None:
            sandbox.remove_home(login)


def guard_refreshed(
    spec: AgentSpec, sandbox: Sandbox, secrets: Secrets, log: Path | None = None
) -> None:
    """Mask the tokens that a CLI put in its login files while it ran."""
    for relative in spec.pass_files:
        _guard_login(sandbox.read_home(relative) or b"", secrets)
    # The logs were written before these tokens were known.
    for path in (log, log.with_suffix(".stderr")) if log and spec.pass_files else ():
        if path.is_file():
            path.write_bytes(secrets.mask_bytes(path.read_bytes()))


def _guard_login(data: bytes, secrets: Secrets) -> None:
    text = with_newlines(to_text(data))
    secrets.add_urls(text)
    alone = text.split() if len(text.split()) == 1 else []
    for token in {*_TOKEN.findall(text), *_labelled(text), *alone}:
        # `auth = required` is a setting. A word is a secret only where it is called a password.
        is_setting = is_plain_word(token) and not re.search(rf"(?i)(pass|pwd)\w*\W+{token}", text)
        if not (_is_path(token) or (is_setting and token not in alone)):
            secrets.add(token)


def _is_path(token: str) -> bool:
    return re.fullmatch(r"(/[\w.@ -]+)+/?", token) is not None


def _labelled(text: str) -> Iterator[str]:
    """Each value as it is written, and as the program that reads the file takes it."""
    patterns = (*_LABELLED, _NETRC_PASSWORD) if _NETRC.search(text) else _LABELLED
    for pattern in patterns:
        for found in pattern.finditer(text):
            value = found[found.lastindex or 0]
            yield from (value, html.unescape(value), re.sub(r"\\(.)", r"\1", value))
            # Docker and npm keep `user:password` in base64.
            with suppress(ValueError):
                yield base64.b64decode(value, validate=True).decode().partition(":")[2]
