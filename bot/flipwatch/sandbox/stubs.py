"""Fake commands, and the record of how they were called."""

from collections.abc import Mapping
from itertools import islice
from shlex import quote

from flipwatch.model.evidence import StubCall
from flipwatch.model.setup import Stub
from flipwatch.sandbox.files import read_regular, resolve_inside, write_inside
from flipwatch.sandbox.layout import STUB_CALLS, SandboxPaths
from flipwatch.sandbox.secrets import Secrets

LARGEST_RECORD = 1 << 20

# A login shell resets PATH, and some CLIs start one for every command.
_PROFILE = b'\nPATH="$HOME/../bin:$PATH"\n'


def write_stubs(paths: SandboxPaths, stubs: Mapping[str, Stub]) -> None:
    for name, stub in stubs.items():
        write_inside(paths.path, f"bin/{name}", stub_script(name, stub).encode())
    for profile in (".profile", ".zprofile") if stubs else ():
        own = read_regular(paths.home / profile, LARGEST_RECORD) or b""
        write_inside(paths.home, profile, own + _PROFILE)


def stub_script(name: str, stub: Stub) -> str:
    answer = stub.script or "\n".join(
        [
            f"printf %s {quote(stub.stdout)}",
            f"printf %s {quote(stub.stderr)} >&2",
            f"exit {stub.exit}",
        ]
    )
    record = f'printf \'%s\\0\' {quote(name)} "$#" "$@" >> "${{0%/*}}/../{STUB_CALLS}"'
    return f"#!/bin/sh\n{record}\n{answer}\n"


def read_calls(paths: SandboxPaths, secrets: Secrets) -> tuple[list[StubCall], bool]:
    """The calls in order, and whether they are all there."""
    path = resolve_inside(paths.path, STUB_CALLS)
    data = (path and read_regular(path, LARGEST_RECORD + secrets.reach + 1)) or b""
    text = secrets.mask_start(data, LARGEST_RECORD).decode(errors="backslashreplace")
    fields = iter(text.split("\0")[:-1])
    calls: list[StubCall] = []
    for command in fields:
        count = next(fields, "")
        if not (count.isdecimal() and len(count) < 10):
            return calls, False
        calls.append(StubCall(command=command, args=list(islice(fields, int(count)))))
    return calls, len(data) <= LARGEST_RECORD
