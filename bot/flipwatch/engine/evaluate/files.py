"""Reading a repository that may come from a pull request, whose text goes on to a judge."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from flipwatch.graders.wording import encodable
from flipwatch.model.errors import Problem, UsageError
from flipwatch.suite.sources import escapes
from flipwatch.suite.text import read_file, read_text

Model = TypeVar("Model", bound=BaseModel)
LARGEST_RECORD = 50 * 2**20


def inside(root: Path, path: Path) -> bool:
    """A regular file of the repository. Git's own folder can hold a token, so it is not."""
    if escapes(root, str(path)) or not path.is_file():
        return False
    return ".git" not in path.resolve().relative_to(root).parts


def text_inside(root: Path, name: str) -> str | None:
    if not inside(root, root / name):
        return None
    text = read_file(root / name, name, limit=LARGEST_RECORD, lenient=True).text
    return encodable(text).replace("\r\n", "\n")


def read_json(path: Path, model: type[Model], root: Path) -> Model:
    name = path.relative_to(root).as_posix()
    if not inside(root, path):
        raise UsageError(Problem("is not a regular file inside the repository", name))
    try:
        return model.model_validate(json.loads(read_text(path, name, limit=LARGEST_RECORD)))
    except json.JSONDecodeError as error:
        raise UsageError(Problem(f"not JSON: {error.msg.lower()}", name, error.lineno)) from None
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        cause = f"`{key}`: {first['msg'].lower()}" if key else "expected a JSON object"
        raise UsageError(Problem(cause, name)) from None
