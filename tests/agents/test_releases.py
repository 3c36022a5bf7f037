import io
import os
import platform
import signal
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from flipwatch.agents.install import Releases
from flipwatch.agents.npm import Package
from flipwatch.agents.packed import unpacked
from flipwatch.model.errors import Cancelled, NotJudged, UsageError
from flipwatch.sandbox import Stop
from tests.support import toy_cli
from tests.support.npm_registry import NpmRegistry
from tests.support.project import wait_until

TOOL = Package("tool", "cli")
PINNED_TOY = {"cli": "claude", "package": "toy", "version": "1.1.0"}
BUILD = f"tool-{sys.platform}-{'arm64' if platform.machine() in ('arm64', 'aarch64') else 'x64'}"


@pytest.fixture
def registry(monkeypatch, tmp_path):
    with NpmRegistry() as registry:
        for name, value in {**registry.env, "npm_config_cache": str(tmp_path / "npm")}.items():
            monkeypatch.setenv(name, value)
        yield registry


def output(program):
    return subprocess.run([program], capture_output=True, text=True, check=True).stdout.strip()


def test_versions_are_the_stable_ones_in_semantic_order(registry, tmp_path):
    for version in ("1.10.0", "1.2.0", "2.0.0-beta.1", "1.9.0-linux-x64", "1.9.0"):
        registry.publish("tool", version)
    releases = Releases(tmp_path)
    assert releases.versions(TOOL) == ["1.2.0", "1.9.0", "1.10.0"]
    assert releases.resolve(TOOL, "latest") == "1.9.0"
    registry.publish("tool", "1.11.0")
    assert releases.resolve(TOOL, "latest") == "1.9.0"
    assert Releases(tmp_path).resolve(TOOL, "latest") == "1.11.0"
    with pytest.raises(NotJudged, match=r"no release `1\.9`"):
        releases.resolve(TOOL, "1.9")


@pytest.mark.parametrize(
    ("settings", "taken"),
    [
        ("min-release-age=7", "1.1.0"),
        (f"before={datetime.now(UTC) - timedelta(days=20):%Y-%m-%d}", "1.0.0"),
        ("min-release-age=1\npackage-lock=false", "1.2.0"),
        ("min-release-age=400", None),
    ],
)
def test_latest_is_the_newest_release_that_npm_allows(
    registry, tmp_path, monkeypatch, settings, taken
):
    if "age" in settings and b"--min-release-age" not in subprocess.check_output(
        ["npm", "i", "-h"]
    ):
        pytest.skip("this npm has no `min-release-age`")
    for version, days in {"1.0.0": 30, "1.1.0": 10, "1.2.0-beta.1": 9, "1.2.0": 2}.items():
        registry.publish("tool", version, days_old=days)
    (tmp_path / "npmrc").write_text(settings)
    monkeypatch.setenv("npm_config_userconfig", str(tmp_path / "npmrc"))
    said = []
    releases = Releases(tmp_path, on_held_back=said.append)

    if taken is None:
        with pytest.raises(NotJudged, match="age limit"):
            releases.install(TOOL, "latest")
        return
    with releases.install(TOOL, "latest") as release:
        assert release.version == releases.resolve(TOOL, "latest") == taken
    assert registry.downloads == [("tool", taken)]
    assert [taken in each and "1.2.0" in each for each in said] == [True] * (taken != "1.2.0")


def test_a_run_says_that_npm_holds_latest_back(registry, project):
    registry.publish("toy", "1.0.0", "#!/bin/sh\necho 1.0.0\n")
    registry.publish("toy", "1.1.0", days_old=0)
    project.config(agents={"toy": {"cli": "claude", "package": "toy"}})
    project.case("hello", script=[{"say": "Hi."}], graders=["git_clean"])
    before = f"{datetime.now(UTC) - timedelta(days=5):%Y-%m-%d}"
    env = {**registry.env, "npm_config_before": before, "FLIPWATCH_CACHE": str(project.tmp)}

    # This program is no agent, so its cell is not judged.
    run = project.run(env=env, code=4)

    assert run.cell["version"] == "1.0.0"
    assert any("1.1.0 is newer than npm's" in each for each in run.json["notices"])
    assert "so `latest` is 1.0.0" in project.flipwatch("install", env=env).stderr


def test_concurrent_runs_download_once_run_no_script_and_then_need_no_npm(
    registry, tmp_path, monkeypatch
):
    scripts = {"postinstall": f"touch {tmp_path}/ran"}
    registry.publish("tool", "1.0.0", "#!/bin/sh\necho one\n", scripts=scripts)
    seen = []
    runs = [Releases(tmp_path, on_install=lambda *what: seen.append(what)) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for release in pool.map(lambda run: run.install(TOOL, "1.0.0"), runs):
            with release:
                assert output(release.program) == "one"
    assert registry.downloads == seen == [("tool", "1.0.0")]
    assert sum(run.installs for run in runs) == 1
    assert not (tmp_path / "ran").exists()

    monkeypatch.setenv("PATH", "")
    Releases(tmp_path).install(TOOL, "v1.0.0").close()
    with pytest.raises(NotJudged, match="`npm` is not on PATH"):
        Releases(tmp_path).install(TOOL, "latest")


def test_an_install_that_was_killed_leaves_nothing_in_the_way(registry, tmp_path):
    registry.publish("tool", "1.0.0", "#!/bin/sh\necho one\n")
    registry.open.clear()
    code = "from flipwatch.agents.install import *\n"
    code += "Releases().install(Package('tool', 'cli'), '1.0.0')"
    env = os.environ | {"FLIPWATCH_CACHE": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", code], env=env, start_new_session=True) as run:
        wait_until(lambda: registry.downloads)
        os.killpg(run.pid, signal.SIGKILL)
    registry.open.set()
    releases = Releases(tmp_path)
    assert not releases.is_cached(TOOL, "1.0.0")
    with releases.install(TOOL, "1.0.0") as release:
        assert output(release.program) == "one"
    assert not list(releases.folder.glob("*partial*"))


def test_a_stop_ends_a_download(registry, tmp_path):
    registry.publish("tool", "1.0.0")
    registry.open.clear()
    releases = Releases(tmp_path, stop=(stop := Stop()))
    with ThreadPoolExecutor(1) as pool:
        install = pool.submit(releases.install, TOOL, "1.0.0")
        wait_until(lambda: registry.downloads)
        stop.set()
        assert isinstance(install.exception(60), Cancelled)
    assert not list(releases.folder.glob("*partial*"))


def test_the_least_recently_used_release_is_evicted_unless_it_is_in_use(registry, tmp_path):
    versions = ["1.0.0", "2.0.0", "3.0.0", "4.0.0"]
    for version in versions:
        registry.publish("tool", version, files={"bulk": "x" * 1_000_000})
    releases = Releases(tmp_path, cap_gb=0.0035)

    def cached():
        return [version for version in versions if releases.is_cached(TOOL, version)]

    with releases.install(TOOL, "1.0.0"):
        for version in ("2.0.0", "3.0.0", "2.0.0", "4.0.0"):
            releases.install(TOOL, version).close()
        assert cached() == ["1.0.0", "2.0.0", "4.0.0"]
        Releases(tmp_path, cap_gb=1e-9).evict()
        assert cached() == ["1.0.0"]


def test_a_release_that_cannot_be_fetched_whole_is_not_cached(registry, tmp_path):
    registry.publish("tool", "1.0.0", broken=True)
    registry.publish(BUILD, "2.0.0", broken=True)
    registry.publish("tool", "2.0.0", optionalDependencies={BUILD: "2.0.0"})
    releases = Releases(tmp_path)
    for version, cause in (("1.0.0", "404"), ("2.0.0", "came without"), ("3.0.0", "No matching")):
        with pytest.raises(NotJudged, match=cause) as caught:
            releases.install(TOOL, version)
        assert caught.value.error.kind == "not_installed"
        assert not releases.is_cached(TOOL, version)


def test_the_program_is_unpacked_from_the_build_for_this_platform(registry, tmp_path):
    pack = "process.stdout.write(zlib.brotliCompressSync('#!/bin/sh\\necho native\\n'))"
    packed = subprocess.run(["node", "-e", pack], capture_output=True, check=True).stdout
    registry.publish(BUILD, "1.0.0", files={"bin/tool.br": packed})
    registry.publish("tool", "1.0.0", optionalDependencies={BUILD: "1.0.0"})
    with Releases(tmp_path).install(Package("tool", "cli", "bin/tool"), "1.0.0") as release:
        assert output(release.program) == "native"


def test_files_inside_the_program_are_unpacked_beside_it_and_nowhere_else(registry, tmp_path):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name in ("package/lib/index.js", "package/../escaped"):
            archive.addfile(tarfile.TarInfo(name))
    parts = (b"a.tgz", data.getvalue())
    program = b"#!/bin/sh\n" + b"".join(len(it).to_bytes(8, "little") + it for it in parts)
    registry.publish("tool", "1.0.0", program)
    registry.publish("tool", "1.1.0")
    releases, package = Releases(tmp_path), Package("tool", "cli", packed="a.tgz")
    with releases.install(package, "1.0.0") as packed, releases.install(package, "1.1.0") as plain:
        assert (unpacked(packed.program) / "lib/index.js").is_file()
        assert not list(tmp_path.rglob("escaped"))
        assert unpacked(plain.program) is None


@pytest.mark.parametrize("name", ["../x", "--global", "git+ssh://host/x", "file:x", "a b"])
def test_only_a_packages_name_is_given_to_npm(name, tmp_path):
    with pytest.raises(UsageError, match="not the name of an npm package"):
        Releases(tmp_path).install(Package(name, "cli"), "1.0.0")


def test_a_cache_that_cannot_be_written_names_the_fix(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(NotJudged, match="set FLIPWATCH_CACHE"):
        Releases(tmp_path / "file").install(TOOL, "1.0.0")


def test_the_install_command_fetches_what_it_can_and_reports_the_rest(registry, project, tmp_path):
    registry.publish("@us/fork", "1.0.0", "#!/bin/sh\necho fork\n")
    fork = {"cli": "claude", "package": "@us/fork"}
    agents = {"ours": fork, "gone": fork | {"version": "9.0.0"}, "mine": {"command": ["true"]}}
    project.config(agents=agents)
    project.case("any", graders=[{"output_contains": "x"}])
    env = registry.env | {"FLIPWATCH_CACHE": str(tmp_path / "cache")}
    ours, gone = project.flipwatch("install", "--json", env=env, code=4).json
    assert (ours["agent"], ours["version"], output(ours["program"])) == ("ours", "1.0.0", "fork")
    assert "@us/fork@9.0.0" in gone["error"]
    assert project.flipwatch("install", "gone@1.0.0", env=env).stdout == "gone 1.0.0 is installed\n"
    assert "did you mean `ours`" in project.flipwatch("install", "our", env=env, code=2).stderr


@pytest.fixture
def toy(registry, project, tmp_path):
    """A project with one probe, and the releases 1.0.0 to 1.2.0 of the toy CLI."""
    for minor in range(3):
        toy_cli.publish(registry, f"1.{minor}.0", reads=["AGENTS.md"])
    toy_cli.reading_probe(project, "reads", "AGENTS.md")
    project.env |= registry.env | {"FLIPWATCH_CACHE": str(tmp_path / "cache")}
    return project


@pytest.mark.parametrize("file", ["flipwatch.yaml", "flipwatch.yml"])
def test_installing_a_cli_by_name_honours_the_suites_pin(toy, file):
    toy.write(file, {"agents": {"claude": PINNED_TOY}})
    assert toy.flipwatch("install", "claude").stdout == "claude 1.1.0 is installed\n"


def test_a_column_whose_model_has_an_at_sign_is_installed_by_its_name(toy):
    toy.config(agents={"a": PINNED_TOY | {"models": ["m@1"]}})
    assert toy.flipwatch("install", "a:m@1").stdout == "a:m@1 1.1.0 is installed\n"


def test_a_column_whose_model_has_an_at_sign_can_be_tried_on_another_release(toy):
    toy.config(agents={"a": PINNED_TOY | {"models": ["m@1"]}})
    history = toy.root / ".flipwatch/history.jsonl"
    tried = toy.run("--agent", "a:m@1@1.0.0", "--trials", 1).cell
    assert (tried["agent"], tried["version"], history.exists()) == ("a:m@1", "1.0.0", False)
    usual = toy.run("--agent", "a:m@1", "--trials", 1).cell
    assert (usual["agent"], usual["version"], history.exists()) == ("a:m@1", "1.1.0", True)
