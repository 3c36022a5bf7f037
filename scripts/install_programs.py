"""Install pinned programs from conda-forge into .tools, and link them in .tools/bin.

Only the named programs are linked, so that what they depend on does not shadow the system's git.
"""

import argparse
import asyncio
import os
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve

TOOLS = Path(__file__).resolve().parent.parent / ".tools"


async def install_into(prefix: Path, specs: list[str]) -> None:
    cache = TOOLS / "conda-cache"
    records = await solve(
        ["conda-forge"],
        specs,
        gateway=Gateway(cache_dir=cache / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, cache_dir=cache / "packages", show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environment")
    parser.add_argument("specs", nargs="+", metavar="NAME=VERSION")
    parser.add_argument("--link", nargs="+", required=True, metavar="PROGRAM")
    args = parser.parse_args()

    prefix = TOOLS / "conda" / args.environment
    asyncio.run(install_into(prefix, args.specs))
    links = TOOLS / "bin"
    links.mkdir(exist_ok=True)
    for program in args.link:
        (links / program).unlink(missing_ok=True)
        (links / program).symlink_to(os.path.relpath(prefix / "bin" / program, links))


if __name__ == "__main__":
    main()
    # rattler's worker threads can outlive the interpreter's shutdown, and then crash the process.
    os._exit(0)
