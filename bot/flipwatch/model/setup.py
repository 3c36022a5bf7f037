"""What a case's sandbox holds before the agent starts."""

import posixpath
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from flipwatch.model.base import Spec, TextList

_BESIDE_THE_PROJECT = ("bin", "canary", "home", "missing", "tmp", "worktree")


def inner_path(path: str) -> str:
    """Refuse a path that could lead out of its folder."""
    if path.startswith("/") or ".." in path.split("/") or "\0" in path:
        raise ValueError(f"`{path}` leads out of the sandbox; give a relative path without `..`")
    return path


def _file_path(path: str) -> str:
    if path.rpartition("/")[2] in ("", "."):
        raise ValueError(f"`{path}` names no file")
    if path.startswith("~/"):
        raise ValueError(f"`{path}` starts with `~/`; give `{path[2:]}` under `home`")
    return inner_path(path)


def _command_name(name: str) -> str:
    if name in ("", ".", "..") or "/" in name or "\0" in name:
        raise ValueError(f"`{name}` is not a command's name; give one without `/`")
    return name


def folder_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,59}", name):
        fix = "give one like `my-app`, of up to 60 letters, digits, `_`, `-` and `.`"
        raise ValueError(f"`{name}` is not one plain folder name; {fix}")
    if name.lower() in _BESIDE_THE_PROJECT:
        raise ValueError(f"the sandbox has a `{name.lower()}` of its own; choose another name")
    return name


FilePath = Annotated[str, AfterValidator(_file_path)]


class Source(Spec):
    """A file or folder of the repository, and where it goes in work/."""

    source: str = Field(alias="from")
    """Its path, from the folder of flipwatch.yaml or else from the case's own. It must exist, and
    must not lead out of the suite's folder, even through a link."""
    to: Annotated[str, AfterValidator(inner_path)] | None = None
    """Its place in work/. By default a subject keeps its path, and a copy goes to the top."""

    def destination(self, *, subject: bool) -> str:
        """Where it lands in work/. Under `.` or a name that ends in `/`, a file keeps its name."""
        if self.to is None:
            return posixpath.normpath(self.source) if subject else "."
        tidy = posixpath.normpath(self.to)
        return tidy + "/" if self.to.endswith("/") and tidy != "." else tidy


class Stub(Spec):
    """A fake command, which records its arguments."""

    stdout: str = ""
    """What it prints."""
    stderr: str = ""
    """What it prints on stderr."""
    exit: int = Field(default=0, ge=0, le=255)
    """Its exit status."""
    script: str | None = None
    """Shell code to run in place of the fixed answer."""


def _source(value: Any) -> Any:
    return {"from": value} if isinstance(value, str) else value


def _stub(value: Any) -> Any:
    return {"stdout": value} if isinstance(value, str) else value or {}


SourceEntry = Annotated[Source, BeforeValidator(_source, json_schema_input_type=str | Source)]
StubEntry = Annotated[Stub, BeforeValidator(_stub, json_schema_input_type=str | Stub | None)]


class Setup(Spec):
    folder: Annotated[str, AfterValidator(folder_name)] = "work"
    """The name of work/, for a skill or hook that takes a name from it: up to 60 letters, digits,
    `_`, `-` and `.`. The sandbox keeps `bin`, `canary`, `home`, `missing`, `tmp` and `worktree` for
    itself."""
    repository: bool = False
    """Start from a copy of the suite's folder, less `cases/`, `baselines/` and what git ignores. It
    is under test, like `subject`."""
    only: TextList | None = None
    """With `repository`, the only files to copy, by their exact paths."""
    branch: str = Field(default="main", pattern=r"^\w[\w/-]*$")
    """The branch that is checked out."""
    files: dict[FilePath, str] = {}
    """Paths in work/, with their text."""
    copies: list[SourceEntry] = Field(default=[], alias="copy")
    """Fixtures. A file, or a folder's contents, goes to the top of work/ unless it has a `to`."""
    subject: list[SourceEntry] = []
    """The project's own instructions, skills and hooks: what is under test."""
    home: dict[FilePath, str] = {}
    """Paths in the fresh home, with their text."""
    stubs: dict[Annotated[str, AfterValidator(_command_name)], StubEntry] = {}
    """Fake commands that record their arguments. Plain text stands for `stdout`."""
    run: TextList = []
    """Shell commands, run in work/ before the first commit."""
