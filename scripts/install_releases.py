"""Fetch the agent releases that the tests use, with flipwatch's own installer."""

import os
import sys
from pathlib import Path

from flipwatch.agents.clis import CLIS
from flipwatch.agents.install import Releases
from flipwatch.agents.npm import Package
from tests.support.releases import ALL_RELEASES, QWEN, QWEN_PACKAGE

if __name__ == "__main__":
    releases = Releases()
    releases.install(Package(QWEN_PACKAGE, "qwen"), QWEN).close()
    for adapter in CLIS.values():
        for bridge in filter(None, (adapter.in_mode(mode).bridge for mode in adapter.modes)):
            releases.install(bridge.package, bridge.version).close()
    flipwatch = Path(sys.executable).with_name("flipwatch")
    os.execv(flipwatch, [flipwatch, "install", *(f"{cli}@{v}" for cli, v in ALL_RELEASES)])
