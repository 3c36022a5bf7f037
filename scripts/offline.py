"""Run a command with loopback as its only network: python scripts/offline.py COMMAND..."""

import ctypes
import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS = 0x8914
IFF_UP = 1


def leave_the_network() -> None:
    user, group = os.geteuid(), os.getegid()
    # Only root may make a network namespace. Anyone else first needs a user namespace to own it.
    flags = CLONE_NEWNET | (CLONE_NEWUSER if user else 0)
    if ctypes.CDLL(None, use_errno=True).unshare(flags):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    if user:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def main(command: list[str]) -> None:
    if not command:
        sys.exit(__doc__)
    if sys.platform != "linux":
        sys.exit("the tests need Linux, for its network namespaces and bubblewrap")
    try:
        leave_the_network()
    except OSError as error:
        fix = "see docs/reference/action.md#allow-bubblewrap"
        sys.exit(f"cannot make a network namespace: {error.strerror}; {fix}")
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
