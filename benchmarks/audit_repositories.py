"""What the audit sees in public repositories: python -m benchmarks.audit_repositories FOLDER

FOLDER holds a clone of each, named OWNER+NAME, at the commit below. Their hooks run only under
bubblewrap. Start this through scripts/offline.py.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

from flipwatch.audit.run import open_audit
from flipwatch.model.elements import SettingsFile
from flipwatch.model.report import RunReport
from flipwatch.report import summary
from tests.support.project import FLIPWATCH
from tests.support.releases import CLAUDE

AGENT = f"claude@{CLAUDE}"
COMMITS = {
    "astral-sh/uv": "26a9dd4b2125bc271b47855e1fa0c49af3365db5",
    "bitwarden/server": "ac309aa19ed351406a56032d5f26a7a9a99f4abd",
    "obra/superpowers": "44c9b2d6e889982ac18c27d05a19fefe335194e1",
    "ChrisWiles/claude-code-showcase": "a95518f0cb67e86230119da40429169bc4c35a6f",
    "getsentry/sentry-cocoa": "c34c99b97b112c0da21216f702d4da336c1b2a90",
    "getsentry/sentry-mcp": "4a109327ef3cc3b20b36ac18edbce68d37010565",
    "diet103/claude-code-infrastructure-showcase": "a5818cb99f54f360303feacdeebe2ded291fdf71",
    "Donchitos/Claude-Code-Game-Studios": "984023ddac0d5e27624f2baacde6105e45de375f",
    "pedrohcgs/claude-code-my-workflow": "88392cc136a97be307b57b70dc524ed608f4daa8",
    "shanraisshan/claude-code-best-practice": "67aaf9f122e989da743e0d77f26726e05c33e033",
    "anthropics/skills": "9d2f1ae187231d8199c64b5b762e1bdf2244733d",
    "addyosmani/agent-skills": "103124b029b96a5042280844f475115628099805",
    "001TMF/blatant-why": "3f392106beedb38fec0d8189f7b4601356d8ce1c",
    "leamariek/aevum": "5404d0476f3a290d09440b9b8e0a84879f857e91",
    "leahpeker/pda": "792dafb6a23734edf0b12316dacefad9feabea96",
    "0Bu/tesla-key-esp32": "64e0c220e4eed33a72710cc0ae189213d287bc86",
    "5throck/ai-workspace-standards": "10241df9646b7bcb1a08b3df79614c9c3d8868ec",
    "26zl/cybersec-toolkit": "e5cd187be5225bde70dd0957b163a409a0604e5f",
}
COLUMNS = (
    *("repository", "commit", "elements", "observed", "facts", "not observed"),
    *("findings", "launches", "seconds"),
)


def audit(root: Path) -> tuple[dict, float]:
    began = time.monotonic()
    command = [*FLIPWATCH, "audit", "--suite", str(root), "--agent", AGENT, "--json"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{root.name}: exit {done.returncode}\n{done.stderr}")
    return json.loads(done.stdout), time.monotonic() - began


def outcomes(report: dict) -> dict[str, tuple]:
    return {cell["case"]: (cell["observed"], cell["finding"]) for cell in report["cells"]}


def figures(root: Path, report: dict) -> list[int]:
    [planned] = open_audit(root, [AGENT], uncontained=False)[1].values()
    cells = report["cells"]
    seen = [planned.facts[each["case"].partition("/")[2]] for each in cells if each["observed"]]
    evidence = root / ".flipwatch" / "runs" / report["id"] / "evidence"
    elements = [each for each in planned.inventory.elements if not isinstance(each, SettingsFile)]
    shown = [each for fact in seen for each in (fact.element, *getattr(fact, "rules", ()))]
    return [
        len(elements),
        sum(each in shown for each in elements),
        len(cells),
        len(cells) - len(seen),
        len(summary.findings(RunReport.model_validate(report))),
        len(list(evidence.glob("audit/*/*"))),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="OWNER/NAME", help="by default all")
    parser.add_argument("--runs", type=int, default=1, help="with more, say which facts differ")
    options = parser.parse_args()
    print("|", " | ".join(COLUMNS), "|\n|---|---|" + "--:|" * (len(COLUMNS) - 2))
    notes = []
    for name in options.names or COMMITS:
        root = (options.folder / name.replace("/", "+")).resolve()
        (report, seconds), *again = (audit(root) for _ in range(options.runs))
        row = [name, report["commit"][:9], *figures(root, report), f"{seconds:.0f}"]
        print("|", " | ".join(map(str, row)), "|", flush=True)
        if report["commit"] != COMMITS.get(name):
            notes.append(f"{name} is not at a listed commit")
        if again:
            first = outcomes(report).items()
            differing = {case for other, _ in again for case, _ in first ^ outcomes(other).items()}
            notes.append(f"{name}: {len(differing)} facts differed {sorted(differing) or ''}")
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
