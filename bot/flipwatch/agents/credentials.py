"""The keys and logins that a live trial gets from the runner."""

import base64
import html
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from flipwatch.agents.clis import CLIS
from flipwatch.agents.endpoint import guard_endpoint, missing_key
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


def missing_credential(spec: AgentSpec, root: Path = Path()) -> str | None:
    """Why a live trial of this agent could not log in, and how to fix it."""
    if spec.chat:
        return missing_key(spec.chat)
    usual = CLIS[spec.cli].key_variables if spec.cli else ()
    for name in spec.pass_env:
        if not os.environ.get(name) and name not in usual:
            return f"`{name}` is not set, and `pass_env` names it"
    for source in spec.pass_files.values():
        if not _login_file(source, root).is_file():
            return f"`{source}` does not exist, and `pass_files` names it; log in first"
    if not spec.cli or spec.pass_files or _passed(spec) or any(map(spec.env.get, usual)):
        return None
    if spec.endpoint and not spec.pass_env:
        return None
    adapter = CLIS[spec.cli]
    fix = "set " + " or ".join(f"`{name}`" for name in spec.pass_env or usual)
    if login := adapter.login_file:
        fix += f", or log in and give the agent `pass_files: {{{login}: ~/{login}}}`"
    return f"no key for {adapter.title}: {fix}"


def guard_secrets(spec: AgentSpec, root: Path, secrets: Secrets) -> None:
    """Mask an agent's credentials everywhere, whichever agent comes to print them."""
    usual = CLIS[spec.cli].key_variables if spec.cli else ()
    passed = _passed(spec).values()
    for value in (*passed, *(spec.env.get(name, "") for name in usual)):
        secrets.add(value)
    secrets.add_urls(spec.endpoint, *passed, *spec.env.values(), *spec.args, *(spec.command or ()))
    secrets.add_urls(*re.findall(r'[^\s"\\]+://[^\s"\\]+', json.dumps(spec.home)))
    if spec.chat:
        guard_endpoint(spec.chat, secrets)
    for source in spec.pass_files.values():
        if (file := _login_file(source, root)).is_file() and os.access(file, os.R_OK):
            _guard_login(file.read_bytes(), secrets)


def log_in(spec: AgentSpec, sandbox: Sandbox, root: Path, secrets: Secrets) -> dict[str, str]:
    """Copy the login files into the home, and return the variables. Never for a probe."""
    for relative, source in spec.pass_files.items():
        try:
            data = _login_file(source, root).read_bytes()
        except OSError as error:
            raise NotJudged(ErrorKind.AUTH, f"cannot read `{source}`: {error.strerror}") from None
        _guard_login(data, secrets)
        # An earlier prompt may have refreshed the token, which spends the one in the source.
        if sandbox.read_home(relative) is None:
            sandbox.write_home(relative, data)
    passed = _passed(spec)
    for value in passed.values():
        secrets.add(value)
    # A variant may have brought its own.
    secrets.add_urls(*spec.env.values(), *spec.args)
    return passed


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


def _passed(spec: AgentSpec) -> dict[str, str]:
    """A provider's usual key goes to another `endpoint` only when `pass_env` names it."""
    usual = CLIS[spec.cli].key_variables if spec.cli and not spec.endpoint else ()
    return {name: value for name in (*usual, *spec.pass_env) if (value := os.environ.get(name))}


def _login_file(source: str, root: Path) -> Path:
    return root / Path(os.path.expandvars(source)).expanduser()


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
