"""Replace several files so that a full disk or an interruption leaves each of them whole."""

import fcntl
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from flipwatch.model.errors import Problem, UsageError


@contextmanager
def editing(root: Path) -> Iterator[None]:
    """One editor of a suite at a time. The lock is on the folder, so it leaves no file behind."""
    folder = os.open(root, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def replace_files(contents: Mapping[Path, bytes]) -> list[Path]:
    """Every new file is on the disk before any old one is replaced. Call it inside `editing`."""
    drafts: dict[Path, Path] = {}
    path = Path()
    try:
        for path, data in contents.items():
            # A README that is a link stays one.
            target = path.resolve()
            target.parent.mkdir(parents=True, exist_ok=True)
            # A fixed name: the next edit takes the place of what a killed one left.
            draft = drafts[target] = target.with_name(f".{target.name}.flipwatch")
            draft.unlink(missing_ok=True)
            with draft.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise UsageError(Problem(f"cannot be written: {error.strerror}", str(path))) from None
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
    return list(contents)
