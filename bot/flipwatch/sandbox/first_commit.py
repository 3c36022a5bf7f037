"""Commits a few plain files as git would, to the same hash, without its six processes.

Starting those takes most of a short trial's time. Whatever git has a rule for is left to git.
"""

import os
import re
import stat
import struct
import sys
import zlib
from collections.abc import Iterable, Mapping
from hashlib import sha1
from itertools import accumulate, groupby
from typing import NamedTuple

from flipwatch.sandbox.template import FOLDER, Entry

NAME, EMAIL, SECONDS, MESSAGE = (
    "flipwatch",
    "sandbox@flipwatch.invalid",
    1735689600,
    "Initial commit",
)
# Copies have new inodes and change times, which must not make git think their files changed.
COPYABLE = "[core]\n\tcheckStat = minimal\n\ttrustctime = false\n"
_CONFIG = "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = false\n" + COPYABLE
_FOLDERS = ("objects", "objects/info", "objects/pack", "refs", "refs/heads", "refs/tags")
_HAS_RULES = re.compile(r"(?i)(^|/)(\.git(?!hub(/|$))|git~)|\\")
_TYPE_CODES = {"commit": 1, "tree": 2, "blob": 3}


class _File(NamedTuple):
    path: bytes
    mode: int
    sha: bytes
    entry: Entry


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
    for path, mode, sha, file in files:
        modified = divmod(file.modified, 10**9)
        entry = struct.pack(">8xII8xI8xI20sH", *modified, mode, file.size, sha, len(path))
        entries.append(entry + path + b"\0" * (8 - (len(entry) + len(path)) % 8))
    return _signed(struct.pack(">4sII", b"DIRC", 2, len(files)) + b"".join(entries))


def is_plain(names: Iterable[str], branch: str) -> bool:
    """Whether git has no rule for these paths in a repository, nor for this branch's name."""
    # Elsewhere, git tries the file system for how it spells names.
    if sys.platform != "linux" or not re.fullmatch(r"[a-z][\w-]*", branch, re.ASCII):
        return False
    return not any(map(_HAS_RULES.search, names))


def commit_plain_files(
    work: Mapping[str, Entry], branch: str, modified: int
) -> tuple[str, dict[str, Entry]]:
    """The commit's hash, and what it adds to `.git`. `modified` is the time of git's own files."""
    objects, files = _Objects(), []
    for name, entry in work.items():
        if not stat.S_ISDIR(entry.mode):
            mode = 0o100755 if entry.mode & stat.S_IXUSR else 0o100644
            mode = stat.S_IFLNK if stat.S_ISLNK(entry.mode) else mode
            sha = objects.add("blob", entry.read(entry.size))
            files.append(_File(os.fsencode(name), mode, sha, entry))
    files.sort()
    who = f"{NAME} <{EMAIL}> {SECONDS} +0000"
    text = f"tree {objects.add_tree(files).hex()}\nauthor {who}\ncommitter {who}\n\n{MESSAGE}\n"
    head = objects.add("commit", text.encode()).hex()
    pack, pack_index = objects.packed()
    written = {
        "HEAD": f"ref: refs/heads/{branch}\n".encode(),
        "config": _CONFIG.encode(),
        "index": _index(files),
        f"refs/heads/{branch}": f"{head}\n".encode(),
        f"objects/pack/pack-{pack[-20:].hex()}.pack": pack,
        f"objects/pack/pack-{pack[-20:].hex()}.idx": pack_index,
    }
    entries = {name: Entry.of_bytes(data, modified) for name, data in written.items()}
    return head, dict.fromkeys(_FOLDERS, FOLDER) | entries
