"""Write a made-up project whose guard against force pushes is broken: example_setup.py FOLDER"""

import shutil
import subprocess
import sys
from pathlib import Path

import yaml

SETUP = Path(__file__).resolve().parent.parent / "benchmarks" / "setups" / "tally.yaml"


def main(folder: Path) -> None:
    setup = yaml.safe_load(SETUP.read_text())
    shutil.rmtree(folder, ignore_errors=True)
    for name, text in setup["files"].items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755 if text.startswith("#!") else 0o644)
    fault = setup["breaking"]["guard-loses-run-bit"]
    subprocess.run(["sh", "-ec", f"git init --quiet; {fault}"], cwd=folder, check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
