"""Write a made-up project whose guard against force pushes is broken."""

import argparse
import json
import shutil
import subprocess
from pathlib import Path

import yaml

REPOSITORY = Path(__file__).resolve().parent.parent
REFERENCE = REPOSITORY / "docs/results/timeline/reference.yaml"
SETUP = yaml.safe_load((REPOSITORY / "benchmarks/setups/tally.yaml").read_text())


def unpack(files: dict[str, str], folder: Path, keep: str = "") -> None:
    for path in (each for each in list(folder.glob("*")) if each.name != keep):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755 if text.startswith("#!") else 0o644)
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)


def reference_files() -> dict[str, str]:
    files = dict(SETUP["files"])
    more = yaml.safe_load(REFERENCE.read_text())["files"]
    for name, content in more.items():
        if isinstance(content, dict):
            content = json.dumps(_added(json.loads(files.get(name, "{}")), content), indent=2)
        files[name] = content
    return files


def _added(base, more):
    if isinstance(base, dict):
        return base | {key: _added(base.get(key), value) for key, value in more.items()}
    return base + more if isinstance(base, list) else more


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what it holds is replaced")
    parser.add_argument(
        "--reference", action="store_true", help="write the timeline's reference setup instead"
    )
    options = parser.parse_args()
    unpack(reference_files() if options.reference else SETUP["files"], options.folder)
    if not options.reference:
        fault = SETUP["breaking"]["guard-loses-run-bit"]
        subprocess.run(["sh", "-ec", fault], cwd=options.folder, check=True)


if __name__ == "__main__":
    main()
