"""Fetch the agent releases that the tests use, with flipwatch's own installer."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.releases import ALL_RELEASES


def main() -> int:
    agents = {f"{cli}-{version}": {"cli": cli, "version": version} for cli, version in ALL_RELEASES}
    with tempfile.TemporaryDirectory() as suite:
        Path(suite, "flipwatch.yaml").write_text(json.dumps({"agents": agents}))
        flipwatch = Path(sys.executable).with_name("flipwatch")
        return subprocess.call([flipwatch, "install", "--suite", suite])


if __name__ == "__main__":
    sys.exit(main())
