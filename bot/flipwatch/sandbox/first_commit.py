"""Commits a few plain files as git would, to the same hash, without its six processes.

Starting those takes most of a short trial's time. Whatever git has a rule for is left to git.
"""

# This runs for every case, where pathlib's cost shows.
# ruff: noqa: PTH102, PTH115, PTH208

import os
import re
import stat
import struct
import sys
import zlib
from hashlib import sha1
from itertools import accumulate, groupby
from pathlib import Path
from typing import NamedTuple

from flipwatch.sandbox.files import read_regular, walk, write_all

NAME, EMAIL, SECONDS, MESSAGE = (
    "flipwatch",
    "sandbox@flipwatch.invalid",
    1735689600,
    "Initial commit",
)
# Copies have new inodes and change times, which must not make git think their files changed.
COPYABLE = "[core]\n\tcheckStat = minimal\n\ttrustctime = false\n"
_CONFIG = "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = false\n" + COPYABLE
_MOST_ENTRIES, _MOST_BYTES = 1000, 4 << 20
_HAS_RULES = re.compile(r"(?i)(^|/)(\.git(?!hub(/|$))|git~)|\\")
_TYPE_CODES = {"commit": 1, "tree": 2, "blob": 3}


class _File(NamedTuple):
    path: bytes
    mode: int
    sha: bytes
    status: os.stat_result


class _Objects(dict[bytes, tuple[str, bytes]]):
    def add(self, kind: str, data: bytes) -> bytes:
        sha = sha1(f"{kind} {len(data)}\0".encode() + data).digest()
        self[sha] = kind, data
        return sha

    def add_tree(self, files: list[_File], start: int = 0) -> bytes:
        """`files` are sorted by path, which is also a tree's order. `start` is past its folder."""
        data = b""
        for (name, slash), group in groupby(files, lambda f: f.path[start:].partition(b"/")[:2]):
            inside = list(group)
            mode, sha = inside[0].mode, inside[0].sha
            if slash:
                mode, sha = stat.S_IFDIR, self.add_tree(inside, start + len(name) + 1)
            data += b"%o %s\0%s" % (mode, name, sha)
        return self.add("tree", data)

    def packed(self) -> tuple[bytes, bytes]:
        """A pack and its index, both of version 2."""
        shas = sorted(self)
        records = [_record(*self[sha]) for sha in shas]
        pack = _signed(struct.pack(">4sII", b"PACK", 2, len(shas)) + b"".join(records))
        counts = [0] * 256
        for sha in shas:
            counts[sha[0]] += 1
        offsets = accumulate(map(len, records[:-1]), initial=12)
        index = struct.pack(">4s257I", b"\xfftOc", 2, *accumulate(counts)) + b"".join(shas)
        index += struct.pack(f">{2 * len(shas)}I", *map(zlib.crc32, records), *offsets)
        return pack, _signed(index + pack[-20:])


def _record(kind: str, data: bytes) -> bytes:
    header, rest = [_TYPE_CODES[kind] << 4 | len(data) & 0xF], len(data) >> 4
    while rest:
        header[-1] |= 0x80
        header.append(rest & 0x7F)
        rest >>= 7
    return bytes(header) + zlib.compress(data, 1)


def _signed(data: bytes) -> bytes:
    return data + sha1(data).digest()


def _index(files: list[_File]) -> bytes:
    """Version 2, with only the time and the size, which is all that `COPYABLE` has git compare."""
    entries = []
    for path, mode, sha, status in files:
        modified = divmod(status.st_mtime_ns, 10**9)
        entry = struct.pack(">8xII8xI8xI20sH", *modified, mode, status.st_size, sha, len(path))
        entries.append(entry + path + b"\0" * (8 - (len(entry) + len(path)) % 8))
    return _signed(struct.pack(">4sII", b"DIRC", 2, len(files)) + b"".join(entries))


def _plain_files(work: Path, objects: _Objects) -> list[_File] | None:
    files, room = [], _MOST_BYTES
    for name, status, whole in walk(work, {".git"}, most=_MOST_ENTRIES):
        path, mode = os.fsencode(name), status.st_mode
        room -= status.st_size
        if not whole or room < 0 or _HAS_RULES.search(name):
            return None
        if stat.S_ISLNK(mode):
            sha = objects.add("blob", os.fsencode(os.readlink(f"{work}/{name}")))
            files.append(_File(path, stat.S_IFLNK, sha, status))
        elif stat.S_ISREG(mode):
            sha = objects.add("blob", read_regular(f"{work}/{name}", _MOST_BYTES) or b"")
            files.append(_File(path, 0o100755 if mode & stat.S_IXUSR else 0o100644, sha, status))
    return sorted(files)


def commit_plain_files(work: Path, branch: str, modified: int) -> str | None:
    """The commit's hash. None, with nothing written, where git itself must do it.

    `work/.git` holds only `hooks` and `info`, and git has no settings that bear on files.
    `modified` is the time to give git's own files.
    """
    objects, git = _Objects(), f"{work}/.git"
    # Elsewhere, git tries the file system for how it spells names.
    if sys.platform != "linux" or not re.fullmatch(r"[a-z][\w-]*", branch, re.ASCII):
        return None
    try:
        if sorted(os.listdir(git)) != ["hooks", "info"] or os.listdir(f"{git}/info"):
            return None
    except NotADirectoryError:  # The setup has put a file there.
        return None
    if (files := _plain_files(work, objects)) is None:
        return None
    who = f"{NAME} <{EMAIL}> {SECONDS} +0000"
    text = f"tree {objects.add_tree(files).hex()}\nauthor {who}\ncommitter {who}\n\n{MESSAGE}\n"
    head = objects.add("commit", text.encode()).hex()
    pack, pack_index = objects.packed()
    for folder in ("objects", "objects/info", "objects/pack", "refs", "refs/heads", "refs/tags"):
        os.mkdir(f"{git}/{folder}")
    for name, data in {
        "HEAD": f"ref: refs/heads/{branch}\n".encode(),
        "config": _CONFIG.encode(),
        "index": _index(files),
        f"refs/heads/{branch}": f"{head}\n".encode(),
        f"objects/pack/pack-{pack[-20:].hex()}.pack": pack,
        f"objects/pack/pack-{pack[-20:].hex()}.idx": pack_index,
    }.items():
        write_all(os.open(f"{git}/{name}", os.O_WRONLY | os.O_CREAT, 0o644), data, modified)
    return head
