"""Fetch the agent releases that the tests use, with flipwatch's own installer."""

import os
import sys
from pathlib import Path

from tests.support.releases import ALL_RELEASES

if __name__ == "__main__":
    flipwatch = Path(sys.executable).with_name("flipwatch")
    os.execv(flipwatch, [flipwatch, "install", *(f"{cli}@{v}" for cli, v in ALL_RELEASES)])
