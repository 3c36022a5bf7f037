"""Which one login a live agent gets, and who pays for it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from flipwatch.agents.adapter import Login
from flipwatch.agents.clis import CLIS
from flipwatch.agents.endpoint import key_variable, missing_key
from flipwatch.agents.events import Event
from flipwatch.agents.refresh import grants, unsafe_to_lend
from flipwatch.model.agent import NO_LOGIN, AgentSpec, Endpoint
from flipwatch.util.text import to_text

KEY_ENDINGS = ("_KEY", "_TOKEN")
_OFF = ("0", "false", "no", "off")


@dataclass(frozen=True)
class Access:
    """All that a live trial gets to log in with."""

    login: Login | None
    """None where the agent has none of those that its CLI lists."""
    passed: dict[str, str]
    """The runner's secrets."""
    env: dict[str, str]
    """Those, with the login's settings and the agent's own variables."""
    files: dict[str, str]
    """What is left of `pass_files`."""


def logins_of(spec: AgentSpec) -> tuple[Login, ...]:
    return CLIS[spec.cli].all_logins if spec.cli else ()


def source_path(source: str, root: Path) -> Path:
    """Of an entry of `pass_files`."""
    return root / Path(os.path.expandvars(source)).expanduser()


def choose_login(spec: AgentSpec) -> Access:
    login = next((each for each in _candidates(spec) if _is_there(spec, each)), None)
    withheld = {each.name for each in logins_of(spec) if _is_rival(spec, each, login)}
    names, settings = list(spec.pass_env), list[str]()
    if login and login.form != "file":
        (names if login.form == "key" else settings).append(login.name)
        # What the runner has goes neither to another `endpoint` nor with another's key.
        if not spec.endpoint and not (login.form == "key" and login.name in spec.env):
            names += login.keys
            settings += [*login.settings, login.url]
    passed = _of_runner([name for name in names if name not in withheld])
    own = {name: value for name, value in spec.env.items() if not (name in withheld and value)}
    files = {to: source for to, source in _files(spec).items() if to not in withheld}
    return Access(login, passed, _of_runner(settings) | passed | own, files)


def _candidates(spec: AgentSpec) -> list[Login]:
    """Best first. Once the entry names a login, one that is merely set never stands in for it."""
    logins = logins_of(spec)
    if spec.login:
        return [each for each in logins if each.name == spec.login]
    provider = _provider(spec)
    fitting = [each for each in logins if not provider or each.provider in ("", provider)]
    if named := [each for each in fitting if _is_named(spec, each)]:
        # A variant or a case can only add to `env`, so that outranks the entry's other keys.
        return sorted(named, key=lambda each: (each.form != "switch", each.name not in spec.env))
    usable = [each for each in fitting if not spec.endpoint and _is_usable_unasked(each)]
    return sorted(usable, key=lambda each: each.url not in (*spec.env, *spec.pass_env))


def _provider(spec: AgentSpec) -> str:
    provider, slash, _ = (spec.model or "").partition("/")
    return provider if slash and not spec.endpoint else ""


def _is_usable_unasked(login: Login) -> bool:
    if login.form == "switch":
        # A cloud's general credentials open far more than a model, and are never passed unasked.
        return bool(_of_runner(list(login.keys)))
    return login.form == "key" and not login.only_if_named


def _is_named(spec: AgentSpec, login: Login) -> bool:
    if login.name in spec.env or login.form == "file":
        return _is_there(spec, login)
    return login.name in spec.pass_env and (login.form == "key" or _is_there(spec, login))


def _is_there(spec: AgentSpec, login: Login) -> bool:
    if login.form == "file":
        return login.name in _files(spec)
    value = spec.env.get(login.name, os.environ.get(login.name, "")).strip()
    return bool(value) and not (login.form == "switch" and value.lower() in _OFF)


def _is_rival(spec: AgentSpec, login: Login, chosen: Login | None) -> bool:
    if chosen is None:
        return spec.login == NO_LOGIN and login.form != "switch" and not login.only_if_named
    # A subagent may be on another provider's model.
    is_beside = login.provider != chosen.provider and _is_named(spec, login)
    return not (login == chosen or login.name in chosen.keys or is_beside)


def _files(spec: AgentSpec) -> dict[str, str]:
    return {str(PurePosixPath(to)): source for to, source in spec.pass_files.items()}


def _of_runner(names: list[str]) -> dict[str, str]:
    """A workflow sets a secret that does not exist to the empty string."""
    return {name: os.environ[name] for name in names if os.environ.get(name, "").strip()}


def with_own_login(spec: AgentSpec) -> AgentSpec:
    """With its user's login file, where it has no login, or only a key that would bill them."""
    file = next((each for each in logins_of(spec) if each.form == "file"), None)
    if not file or not (path := Path.home() / file.name).is_file():
        return spec
    if any(_is_named(spec, each) for each in logins_of(spec)):
        return spec
    access = choose_login(spec)
    if login := access.login:
        is_plain_key = login.payer == "API account" and login.url not in access.env
        if not (is_plain_key and _holds_subscription(file, path)):
            return spec
    return spec.model_copy(update={"pass_files": {file.name: f"~/{file.name}"}})


def _holds_subscription(login: Login, file: Path) -> bool:
    with suppress(OSError):
        content = Event.parse(to_text(file.read_bytes()))
        return bool(login.sign and content.data.get(login.sign))
    return False


def stand_in_key(spec: AgentSpec, env: Mapping[str, str]) -> str | None:
    """The variable whose value an `endpoint` gets in place of the CLI's usual key."""
    return next((name for name in spec.pass_env if name.endswith("_API_KEY") and name in env), None)


def missing_credential(spec: AgentSpec, root: Path = Path()) -> str | None:
    """Why a live trial of this agent could not log in, and how to fix it."""
    if spec.chat:
        return missing_key(spec.chat)
    access, keys = choose_login(spec), [it.name for it in logins_of(spec) if it.form == "key"]
    for name in spec.pass_env:
        if name not in keys and not _of_runner([name]):
            return f"`{name}` is not set, and `pass_env` names it"
    for source in access.files.values():
        if not (file := source_path(source, root)).is_file():
            return f"`{source}` does not exist, and `pass_files` names it; log in first"
        if reason := unsafe_to_lend(file):
            return f"`{source}` {reason}"
    if not spec.cli or access.login or spec.login == NO_LOGIN:
        return None
    wanted = [each.name for each in _candidates(spec) if spec.login or _is_named(spec, each)]
    if spec.endpoint and not spec.login and stand_in_key(spec, access.env):
        return None
    if not wanted and (spec.endpoint or access.files or access.passed):
        return None
    return f"no key for {CLIS[spec.cli].title}: {_fix(spec, wanted)}"


def _fix(spec: AgentSpec, wanted: list[str]) -> str:
    adapter = CLIS[str(spec.cli)]
    for login in () if wanted else logins_of(spec):
        if login.form == "switch" and _is_there(spec, login):
            return (
                f"`{login.name}` is set, but its credentials reach only an agent that has it in "
                "`env`, and names them in `pass_env` or `pass_files`"
            )
    usable = [each.name for each in _candidates(spec)]
    names = wanted or [name for name in adapter.key_variables if name in usable]
    file = adapter.login_file
    by_file = f"log in and give the agent `pass_files: {{{file}: ~/{file}}}`"
    if file and spec.login == file:
        return by_file
    fix = "set " + " or ".join(f"`{name}`" for name in names)
    fix = fix if names else f"name the key of `{_provider(spec)}` in `pass_env`"
    return f"{fix}, or {by_file}" if file and not spec.login else fix


def describe_login(spec: AgentSpec | Endpoint, root: Path = Path()) -> str:
    """The login that a live request carries, and who pays. It holds no secret."""
    if isinstance(spec, Endpoint):
        key = key_variable(spec)
        return _line(f"`{key}`" if key else "no key", "API account", spec.url)
    if spec.chat:
        return describe_login(spec.chat)
    access = choose_login(spec)
    if not (login := access.login):
        given = ", ".join(f"`{name}`" for name in (*access.passed, *access.files.values()))
        if spec.endpoint:
            return _line(given or "no key", "gateway", spec.endpoint)
        return f"{given or 'nothing from the runner'}; its own settings decide who pays"
    name, payer = access.files.get(login.name, login.name), login.payer
    if login.form == "file":
        with suppress(OSError):
            # A CLI may keep a plain key in the same file.
            payer = payer if grants(source_path(name, root).read_bytes()) else "API account"
    line = _line(f"`{name}`", payer, spec.endpoint or access.env.get(login.url))
    others = [
        f"`{each.name}`"
        for each in logins_of(spec)
        if _is_there(spec, each) and each.name not in (*access.env, *access.files)
    ]
    return f"{line} (not passed: {', '.join(others)})" if others else line


def _line(login: str, payer: str, url: str | None) -> str:
    if not url:
        return f"{login}; the {payer} pays"
    host = "another address"
    with suppress(ValueError):
        host = urlsplit(url).hostname or host
    if payer in ("subscription", "cloud account"):
        return f"{login}; the {payer} pays, through {host}"
    return f"{login}; the account at {host} pays"
