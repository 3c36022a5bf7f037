"""A shell script that shows a probe's change with only Node.js and git."""

import base64
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from flipwatch.agents import package_of
from flipwatch.engine.releases.recording import BOX, LANDMARKS, PORT, SESSION, Recording
from flipwatch.report.inert import one_line
from flipwatch.report.templates import Templates
from flipwatch.sandbox.stubs import stub_script

if TYPE_CHECKING:
    from flipwatch.engine.releases.flipped import BisectedFlip

_PLAIN = re.compile(r"[\w@%+=:,./-]+")
# An issue's text is made inert, which would alter these. Empty quotes break them up harmlessly.
_WOULD_BE_ALTERED = re.compile(r"<(?=!--)|#(?=\d|#\[)|:(?=:)|GH-(?=\d)|/issues(?=/\d)", re.I)
_UNPRINTABLE = re.compile(r"[\x01-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")


def quoted(text: str) -> str:
    """One shell word, in which the recording's placeholders become variables."""
    if _PLAIN.fullmatch(text) and "@" not in text and not _WOULD_BE_ALTERED.search(text):
        return text
    text = _WOULD_BE_ALTERED.sub(r"\g<0>''", text.replace("'", "'\\''"))
    text = _UNPRINTABLE.sub(lambda found: f"'\"$(printf '{_octal(found[0])}')\"'", text)
    for name in (BOX, PORT, SESSION):
        text = text.replace(name, f"'\"${name.strip('@')}\"'")
    return f"'{text}'"


def _octal(character: str) -> str:
    return "".join(f"\\{byte:03o}" for byte in character.encode())


def reproduction(flip: "BisectedFlip", clues: list[str], templates: Templates) -> str:
    # Two releases that were asked in the same way share one loop.
    plays: list[tuple[list[str], Recording]] = []
    for version, recording in flip.recordings.items():
        if plays and plays[-1][1] == recording:
            plays[-1][0].append(version)
        else:
            plays.append(([version], recording))
    found = flip.found
    ends = map(found.measured, (found.last_unchanged, found.changed_by))
    about = [flip.case.hypothesis, *(f"{e.version}: {e.verdict}. {e.reason}" for e in ends)]
    return templates.render(
        "releases/reproduction.sh.j2",
        about=[one_line(line) for line in about if line],
        package=package_of(flip.spec),
        case=flip.case,
        files=list(_file_commands(flip)),
        plays=plays,
        clues=clues,
        landmarks=LANDMARKS,
        quoted=quoted,
        replies=_replies,
    )


def _replies(recording: Recording) -> str:
    return "\n".join(json.dumps(each, separators=(",", ":")) for each in recording.replies)


def _file_commands(flip: "BisectedFlip") -> Iterator[str]:
    setup = flip.case.setup
    for name, path in flip.files.items():
        yield _copy(quoted(f"work/{name}"), path)
    stubs = {name: stub_script(name, stub) for name, stub in setup.stubs.items()}
    for folder, files in (("work", setup.files), ("home", setup.home), ("bin", stubs)):
        for name, text in files.items():
            yield f"put {quoted(f'{folder}/{name}')} {quoted(text)}"


def _copy(target: str, path: Path) -> str:
    if path.is_symlink():
        return f"put {target} '' && ln -sf {quoted(str(path.readlink()))} {target}"
    if path.is_dir():
        return f"mkdir -p {target}"
    data = path.read_bytes()
    text = data.decode(errors="replace")
    if text.encode() == data and "\0" not in text:
        return f"put {target} {quoted(text)}"
    return f"put {target} '' && echo {base64.b64encode(data).decode()} | base64 -d > {target}"
