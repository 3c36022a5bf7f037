"""Run a command, and write what its whole tree cost: python reaper.py FILE COMMAND...

Bubblewrap leaves an orphan behind, whose CPU time never reaches the command's own parent. A
subreaper inherits such orphans. It is a small process because a child's peak memory starts at
its parent's.
"""

import ctypes
import os
import sys
import time
from contextlib import suppress

PR_SET_CHILD_SUBREAPER = 36


def main(output: str, *command: str) -> int:
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        sys.exit("cannot become a subreaper")
    began = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    wall = time.perf_counter() - began
    usages = [usage]
    with suppress(ChildProcessError):
        while True:
            usages.append(os.wait4(-1, 0)[2])
    cpu = sum(each.ru_utime + each.ru_stime for each in usages)
    megabytes = max(each.ru_maxrss for each in usages) * 1024 / 1e6
    with open(output, "w") as file:  # noqa: PTH123
        print(cpu, wall, megabytes, file=file)
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
