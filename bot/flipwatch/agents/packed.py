"""Files that are packed into a Node executable, which would unpack them into each fresh home."""

import io
import mmap
import zlib
from pathlib import Path

from flipwatch.model.errors import ErrorKind, NotJudged

_FOLDER = "flipwatch-unpacked"
_LENGTH = 8


def unpacked(program: Path) -> Path | None:
    """They lie beside the program, so a contained trial can read them and not write them."""
    folder = program.parent / _FOLDER
    return folder if folder.is_dir() else None


def unpack(program: Path, asset: str) -> None:
    """The program is only read, as an install runs none of a release's code."""
    import tarfile

    if (data := _asset(program, asset)) is None:
        return  # This release keeps its files in another way, and must unpack them itself.
    try:
        with tarfile.open(fileobj=io.BytesIO(data), mode="r|gz") as archive:
            for member in archive:
                parts = Path(member.name).parts[1:]  # npm puts everything in `package/`
                if member.isfile() and parts and ".." not in parts:
                    path = program.parent.joinpath(_FOLDER, *parts)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes((archive.extractfile(member) or io.BytesIO()).read())
                    path.chmod(0o755 if member.mode & 0o100 else 0o644)
    except (tarfile.TarError, zlib.error, EOFError) as error:
        raise NotJudged(ErrorKind.NOT_INSTALLED, f"cannot unpack `{asset}`: {error}") from None


def _asset(program: Path, name: str) -> bytes | None:
    """Node stores an asset as its name and its content, each after its length."""
    label = len(name).to_bytes(_LENGTH, "little") + name.encode()
    with program.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as whole:
        if (at := whole.find(label)) < 0:
            return None
        start = at + len(label) + _LENGTH
        return whole[start : start + int.from_bytes(whole[start - _LENGTH : start], "little")]
