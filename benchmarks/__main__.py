"""Run all the benchmarks, or those named: python -m benchmarks [NAME...]"""

import argparse
import subprocess
import sys

NAMES = ("audit", "overhead", "decisions", "decisions_history", "ab")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    names = parser.parse_args().names or NAMES
    if unknown := [name for name in names if name not in NAMES]:
        parser.error(f"no benchmark is named `{unknown[0]}`; choose from {', '.join(NAMES)}")
    failed = []
    for name in names:
        print(f"\n## {name}\n", flush=True)
        # A process each, since one leaves the network and another measures its own memory.
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
