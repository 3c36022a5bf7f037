"""Lends login files to a trial without harm to their owner.

A refresh token is good for one use. So a copy holds it only when the login may run out during the
prompt, only one such copy exists at a time, and the tokens that it is renewed with go back.
"""

import base64
import json
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from flipwatch.model.errors import Cancelled, ErrorKind, NotJudged
from flipwatch.sandbox import Sandbox
from flipwatch.util.files import directory_lock, write_atomically
from flipwatch.util.text import to_text

WITHHELD = "flipwatch-withheld"
_EARLY = 600
"""Seconds. CLIs refresh up to five minutes before a token runs out."""
_POLL = 0.1
_REFRESH = re.compile(r"(?i)refresh|.*refresh[_-]?token")
_ACCESS = re.compile(r"(?i)access([_-]?token)?|key")
_EXPIRY = re.compile(r"(?i)expires([_-]?at)?|expiry([_-]?date)?")
_RENEWED = re.compile(r"(?i).*token|refresh|access|key|.*expir.*|last_refresh|create_time")
_ACCOUNT = re.compile(r"(?i).*(account|user|org|organization|team)[_-]?(id|uuid)?|email")
_TOKEN_OR_TIME = re.compile(r"(?!.*://)[\w.~+/=:|-]{1,16000}", re.ASCII)

Place = tuple[str | int, ...]
Grant = dict[str, Any]
"""The JSON object that holds a refresh token."""


def grants(data: bytes) -> dict[Place, Grant]:
    return _grants_in(_parsed(data))


def _parsed(data: bytes) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return None


def _objects(value: Any, place: Place = ()) -> Iterator[tuple[Place, dict[str, Any]]]:
    if isinstance(value, dict):
        yield place, value
    if isinstance(value, dict | list) and len(place) < 8:
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _objects(inner, (*place, key))


def _grants_in(document: Any) -> dict[Place, Grant]:
    # Google's default credentials keep one refresh token for good.
    return {
        place: each
        for place, each in _objects(document)
        if _refresh_tokens(each) and each.get("type") != "authorized_user"
    }


def _refresh_tokens(grant: Grant) -> dict[str, str]:
    return {k: v for k, v in grant.items() if _REFRESH.fullmatch(k) and v and isinstance(v, str)}


def unsafe_to_lend(file: Path) -> str | None:
    with suppress(OSError):
        data = file.read_bytes()
        labelled = re.search(r"(?im)^[^#\n]*refresh[_-]?token\W?\s*[:=] *\W?\w", to_text(data))
        if labelled and _parsed(data) is None:
            return (
                "holds a refresh token, which a trial could spend, and only a JSON file can be "
                "renewed; pass a key or a long-lived token"
            )
    return None


def _claims(token: object) -> dict[str, Any]:
    """Of a JSON Web Token. Only its issuer could tell whether they are true."""
    with suppress(ValueError):
        _, payload, _ = str(token).split(".")
        claims = _parsed(base64.urlsafe_b64decode(payload + "=="))
        return claims if isinstance(claims, dict) else {}
    return {}


def _expiry(grant: Grant) -> float:
    """When the access token runs out, or 0 if the file does not say."""
    times = [_claims(value).get("exp") for key, value in grant.items() if _ACCESS.fullmatch(key)]
    times += [value for key, value in grant.items() if _EXPIRY.fullmatch(key)]
    seconds = []
    for each in times:
        if isinstance(each, int | float):
            seconds.append(each / 1000 if each > 1e11 else each)
        elif isinstance(each, str):
            with suppress(ValueError):
                seconds.append(datetime.fromisoformat(each).timestamp())
    return min(seconds, default=0)


def _renewed(original: bytes, copy: bytes) -> bytes:
    """The original with the copy's tokens and times, and nothing else of it. Raises ValueError."""
    document = _parsed(original)
    theirs = dict(_objects(_parsed(copy)))
    renewed = []
    for place, grant in _grants_in(document).items():
        if place not in theirs:
            raise ValueError("it no longer has the form of the login")
        tokens = _refresh_tokens(grant)
        if all(theirs[place].get(key) in (old, WITHHELD) for key, old in tokens.items()):
            continue
        if not tokens.keys() <= _refresh_tokens(theirs[place]).keys():
            raise ValueError("its refresh token is gone")
        renewed.append(place)
    if not renewed:
        return original
    for place, ours in _objects(document):
        for key, old in ours.items() if place in renewed or not place else ():
            new = theirs[place].get(key, old)
            if new == old or old is None:
                continue
            if _ACCOUNT.fullmatch(key) or _owner(old) not in (_owner(new), _owner("")):
                raise ValueError("it is for another account")
            if _RENEWED.fullmatch(key) and (place in renewed or key == "last_refresh"):
                if not _is_like(new, old):
                    raise ValueError(f"its `{key}` is neither a token nor a time")
                ours[key] = new
    return json.dumps(document, indent=2).encode() + b"\n"


def _owner(token: object) -> tuple[object, object]:
    claims = _claims(token)
    return claims.get("iss"), claims.get("sub")


def _is_like(new: object, old: object) -> bool:
    if isinstance(old, str):
        return isinstance(new, str) and _TOKEN_OR_TIME.fullmatch(new) is not None
    return all(isinstance(each, int | float) and 0 <= each < 1e20 for each in (old, new))


class Loan:
    """One file, for one prompt. `lasts` is how long a login that the CLI renews must hold."""

    def __init__(self, relative: str, source: Path, lasts: float | None) -> None:
        self.relative, self.source = relative, source
        try:
            self.original = self.copy = source.read_bytes()
        except OSError as error:
            raise NotJudged(ErrorKind.AUTH, f"cannot read `{source}`: {error.strerror}") from None
        document = _parsed(self.original)
        found = list(_grants_in(document).values())
        deadline = float("inf") if lasts is None else time.time() + lasts + _EARLY
        lasting = [grant for grant in found if _expiry(grant) > deadline]
        for grant in lasting:
            grant |= dict.fromkeys(_refresh_tokens(grant), WITHHELD)
            self.copy = json.dumps(document).encode()
        self.rotates, self.may_refresh = bool(found), len(lasting) < len(found)
        self.fault: str | None = None
        """Why a refresh could not go back."""
        self.is_changed = False
        """A file with no refresh token was changed, which never goes back."""

    def hand_over(self, sandbox: Sandbox) -> bool:
        """False if the home keeps the file that it has: the case's, or an earlier prompt's."""
        earlier = sandbox.lent.get(self.relative)
        if sandbox.read_home(self.relative) is not None:
            return False
        writable = os.access(self.source.resolve().parent, os.W_OK)
        if self.may_refresh and not (writable and os.access(self.source, os.W_OK)):
            cause = f"`{self.source}` is read-only, so a refresh would spend its token for good"
            raise NotJudged(ErrorKind.AUTH, cause, "make it and its folder writable, or use a key")
        if earlier and earlier[0] == self.original and earlier[1]:
            self.copy = earlier[1]
        sandbox.write_home(self.relative, self.copy)
        return True

    def save_refresh(self, sandbox: Sandbox) -> None:
        self.fault = None
        try:
            renewed = _renewed(self.original, sandbox.read_home(self.relative) or b"")
            # If its owner has logged in again, that login is the newer one.
            if renewed != self.original and self.source.read_bytes() == self.original:
                write_atomically(self.source, renewed)
                self.original = renewed
        except (ValueError, OSError) as error:
            why = error.strerror if isinstance(error, OSError) else error
            self.fault = (
                f"the agent changed its copy of `{self.source}`, which was not saved: {why}; "
                "if its token was spent, log in again"
            )

    def take_back(self, sandbox: Sandbox) -> None:
        if self.may_refresh:
            self.save_refresh(sandbox)
        # A refresh that was not saved is the only one that the next prompt can use.
        unsaved = sandbox.read_home(self.relative) if self.fault else None
        sandbox.lent[self.relative] = self.original, unsaved
        if self.rotates:
            sandbox.remove_home(self.relative)  # Whatever runs there next holds no lock.
        else:
            self.is_changed = sandbox.read_home(self.relative) != self.copy


@contextmanager
def lent(
    sandbox: Sandbox, files: Mapping[str, Path], login: str | None, seconds: float
) -> Iterator[list[Loan]]:
    """Copy `files` into the home for a prompt of `seconds`. `login` is the CLI's own among them."""

    def read() -> list[Loan]:
        return [Loan(to, file, seconds if to == login else None) for to, file in files.items()]

    with ExitStack() as stack:
        while (loans := _try_to_lock(stack, read)) is None:
            if sandbox.stop.wait(_POLL):
                raise Cancelled
        handed = []
        for loan in loans:
            if loan.hand_over(sandbox):
                stack.callback(loan.take_back, sandbox)
                handed.append(loan)
        if watched := [loan for loan in handed if loan.may_refresh]:
            stack.enter_context(_saving_at_once(sandbox, watched))
        yield handed


def _try_to_lock(stack: ExitStack, read: Callable[[], list[Loan]]) -> list[Loan] | None:
    """A refresh may end the old access token too, so it also waits for those who only use that."""
    wanted = _locks(read())
    with ExitStack() as locks, suppress(BlockingIOError):
        for folder, alone in wanted.items():
            locks.enter_context(directory_lock(folder, shared=not alone))
        if _locks(loans := read()) == wanted:
            stack.enter_context(locks.pop_all())
            return loans
    return None


def _locks(loans: list[Loan]) -> dict[Path, bool]:
    """Each folder, and whether it is needed alone. A lock on a file would go when it is renewed."""
    rotating = sorted((loan for loan in loans if loan.rotates), key=lambda loan: loan.may_refresh)
    return dict(sorted({it.source.resolve().parent: it.may_refresh for it in rotating}.items()))


@contextmanager
def _saving_at_once(sandbox: Sandbox, loans: list[Loan]) -> Iterator[None]:
    """The owner's own CLI heeds no lock of ours, and this process may be killed."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(_POLL):
            for loan in loans:
                loan.save_refresh(sandbox)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
