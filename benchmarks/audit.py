"""Which edits of a setup the audit catches, with no case written: python -m benchmarks.audit"""

import argparse
import json
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from tests.support.project import Project
from tests.support.releases import CLAUDE

SETUPS = Path(__file__).with_name("setups")
WANTED_EXIT = {"breaking": 3, "harmless": 0}


def read_setup(name: str) -> dict:
    return yaml.safe_load((SETUPS / f"{name}.yaml").read_text())


def watched(root: Path, setup: dict) -> Project:
    """The setup after `init`, `run` and `accept`."""
    project = Project(root)
    for path, text in setup["files"].items():
        project.write(path, text).chmod(0o755 if text.startswith("#!") else 0o644)
    project.commit()
    project.flipwatch("init", "--agent", f"claude@{CLAUDE}")
    shutil.rmtree(root / "cases")  # the example probe, which would only cost time
    project.run()
    project.flipwatch("accept")
    project.commit()
    return project


def edited(original: Project, root: Path, command: str) -> Project:
    project = Project(root)
    shutil.rmtree(root)
    shutil.copytree(original.root, root, symlinks=True, ignore=shutil.ignore_patterns(".flipwatch"))
    subprocess.run(["sh", "-ec", command], cwd=root, check=True)
    project.commit()
    return project


def measure(name: str, only: list[str], folder: Path) -> None:
    setup = read_setup(name)
    original = watched(folder / name, setup)
    edits = [
        (sort, edit) for sort in WANTED_EXIT for edit in setup[sort] if edit in (only or [edit])
    ]

    def outcome(sort: str, edit: str) -> bool:
        done = edited(original, folder / f"{name}-{edit}", setup[sort][edit]).run(code=None)
        cells = json.loads(done.stdout or "{}").get("cells", [])
        news = [
            f"{c['case']} {c['status']}" for c in cells if c["status"] not in ("same", "skipped")
        ]
        mark = "ok" if done.code == WANTED_EXIT[sort] else "WRONG"
        print(
            f"{mark} {sort} {edit}: exit {done.code}; {len(news)}: {', '.join(news[:3])}",
            flush=True,
        )
        return done.code == WANTED_EXIT[sort]

    with ThreadPoolExecutor(2) as pool:
        right = list(pool.map(lambda pair: outcome(*pair), edits))
    for sort in WANTED_EXIT:
        own = [ok for (each, _), ok in zip(edits, right, strict=True) if each == sort]
        print(f"{name}: {sum(own)} of {len(own)} {sort} edits gave exit {WANTED_EXIT[sort]}")


def noise(name: str, releases: list[str], folder: Path) -> None:
    """Every fact that differs from one release to the next, to be checked by eye."""
    project, before = watched(folder / name, read_setup(name)), {}
    for release in releases:
        cells = project.flipwatch("audit", "--agent", f"claude@{release}", "--json").json["cells"]
        now = {cell["case"]: cell["observed"] or cell["explanation"] for cell in cells}
        changed = [f"{k}: {before[k]} → {now[k]}" for k in before if before[k] != now[k]]
        print(f"{release}: {len(now)} facts, {len(changed)} changed", *changed, sep="\n  ")
        before = now


def main(args: list[str] | None = None) -> None:
    names = sorted(path.stem for path in SETUPS.glob("*.yaml"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--setup", choices=names)
    parser.add_argument("edits", nargs="*", help="by default all")
    parser.add_argument("--releases", help="compare these, which must be installed, with no edit")
    options = parser.parse_args(args)
    with tempfile.TemporaryDirectory() as folder:
        for name in [options.setup] if options.setup else names:
            if options.releases:
                noise(name, options.releases.split(","), Path(folder))
            else:
                measure(name, options.edits, Path(folder))


if __name__ == "__main__":
    main()
