"""Which files of the repository a setup brings into work/."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.setup import Setup, Source

_NEVER_COPIED = (".git", ".flipwatch")


def source_files(root: Path, setup: Setup) -> Iterator[tuple[Path, str]]:
    """Yield each file, empty folder or link to keep, with its path in work/."""
    root = root.resolve()
    for sources, is_subject in ((setup.copies, False), (setup.subject, True)):
        for source in sources:
            path = _checked(root, root / source.source)
            target = _target(source, path, is_subject)
            for file, inner in _contents(root, path, PurePosixPath(), (path,), is_subject):
                yield file, str(target / inner)


def _target(source: Source, path: Path, is_subject: bool) -> PurePosixPath:
    target = source.destination(subject=is_subject)
    if (target == "." or target.endswith("/")) and not path.is_dir():
        return PurePosixPath(target, PurePosixPath(source.source).name)
    return PurePosixPath(target)


def _contents(
    root: Path, path: Path, inner: PurePosixPath, trail: tuple[Path, ...], is_subject: bool
) -> Iterator[tuple[Path, PurePosixPath]]:
    """`trail` holds the real folders from the source down to `path`."""
    children = sorted(path.iterdir()) if path.is_dir() else []
    if not children:
        yield path, inner
    # A skill's evals hold the answers.
    is_skill = is_subject and any(child.name.lower() == "skill.md" for child in children)
    for child in children:
        if child.name in _NEVER_COPIED or (is_skill and child.name == "evals"):
            continue
        if child.is_symlink() and _stays_inside(child, inner):
            yield child, inner / child.name
            continue
        real = _checked(root, child)
        if real in trail:
            raise NotJudged(ErrorKind.SETUP, f"`{child.relative_to(root)}` is a loop of links")
        yield from _contents(root, real, inner / child.name, (*trail, real), is_subject)


def _stays_inside(link: Path, folder: PurePosixPath) -> bool:
    """A link to something that is copied with it stays a link."""
    target = link.readlink()
    return not target.is_absolute() and target.parts.count("..") <= len(folder.parts)


def _checked(root: Path, path: Path) -> Path:
    name = path.relative_to(root) if path.is_relative_to(root) else path
    if not (path.is_file() or path.is_dir()):
        raise NotJudged(ErrorKind.SETUP, f"`{name}` is not a file or folder")
    real = path.resolve()
    if not real.is_relative_to(root):
        raise NotJudged(ErrorKind.SETUP, f"`{name}` leads out of the repository")
    return real
