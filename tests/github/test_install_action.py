"""The action's first step, on the wheels that `make test` has kept."""

import hashlib
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from scripts.install_action import as_pip_is_set
from tests.support.act import OFFLINE_PIP, copy_sources


@pytest.fixture
def checkout(project):
    return copy_sources(project.root)


def offer_uv(project, script, *, digest=None):
    """Pins a wheel whose `uv` is this script."""
    with zipfile.ZipFile(path := project.tmp / "uv-1-py3-none-any.whl", "w") as wheel:
        program = zipfile.ZipInfo("uv-1.data/scripts/uv")
        program.external_attr = 0o100755 << 16
        wheel.writestr(program, f"#!/bin/sh\n{script}\n")
        wheel.writestr("uv-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: uv\nVersion: 1\n")
        wheel.writestr("uv-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("uv-1.dist-info/RECORD", "")
    digest = digest or hashlib.sha256(path.read_bytes()).hexdigest()
    project.write("requirements/dev.txt", f"uv==1 \\\n  --hash=sha256:{digest}\n  # via a file\n")


def install(project, **env):
    env |= OFFLINE_PIP | {"FLIPWATCH_CACHE": str(project.tmp / "cache")}
    env["PIP_FIND_LINKS"] += f" {project.tmp}"
    command = [sys.executable, "-I", project.root / "scripts/install_action.py"]
    return subprocess.run(command, env=project.env | env, capture_output=True, text=True)


def test_uv_installs_from_where_pip_would_whatever_the_job_tells_uv(project, checkout):
    offer_uv(project, f'exec {shutil.which("uv")} "$@"')

    done = install(project, UV_CONSTRAINT="missing.txt")

    assert (done.returncode, done.stderr) == (0, "")
    program = done.stdout.strip().removeprefix("flipwatch=")
    assert subprocess.check_output([program, "--version"]).startswith(b"flipwatch ")
    assert not list(project.tmp.glob("flipwatch-uv-*"))


@pytest.mark.parametrize("altered", ["uv", "a dependency"])
def test_nothing_with_another_hash_is_installed_by_uv_or_then_by_pip(project, checkout, altered):
    script = f'touch {project.tmp}/ran; exec {shutil.which("uv")} "$@"'
    offer_uv(project, script, digest="0" * 64 if altered == "uv" else None)
    [wheel] = Path(OFFLINE_PIP["PIP_FIND_LINKS"]).glob("mdurl-*")
    version = wheel.name.split("-")[1]
    project.write("requirements/runtime.txt", f"mdurl=={version} --hash=sha256:{'0' * 64}\n")

    done = install(project)

    assert (done.returncode, done.stdout) == (1, "")
    assert "so pip does" in done.stderr
    assert "DO NOT MATCH THE HASHES" in done.stderr
    assert (project.tmp / "ran").exists() == (altered != "uv")


def test_uv_gets_the_settings_that_pip_would_obey():
    listing = (
        ":env:.index-url='https://me:pw@mirror.invalid/simple'\n"
        "download.proxy='http://other.invalid'\n"
        "global.cert='/ca.pem'\n"
        "global.index-url='https://old.invalid/simple'\n"
        "global.no-index='true'\n"
        "install.find-links='\\n/a\\n/b'\n"
        "install.no-index='false'\n"
    )
    variables = {
        "UV_DEFAULT_INDEX": "https://me:pw@mirror.invalid/simple",
        "SSL_CERT_FILE": "/ca.pem",
        "UV_FIND_LINKS": "/a,/b",
    }
    assert as_pip_is_set(listing) == (variables, [])
