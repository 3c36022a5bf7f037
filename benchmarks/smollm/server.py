"""SmolLM2 behind `transformers serve`, on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PACKAGES = ["torch==2.13.0", "transformers[serving]==5.27.1"]
START_SECONDS = 900
DOWNLOAD = (
    "import sys, huggingface_hub as hub;"
    "print(hub.snapshot_download(sys.argv[1], allow_patterns=['*.json', '*.safetensors', '*.txt']))"
)


def make_venv(venv: Path) -> None:
    if not (venv / "bin" / "transformers").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin" / "python", "-m", "pip", "install", *PACKAGES], check=True)


def sampling_copy(venv: Path, folder: Path) -> None:
    """The model's own settings are greedy, and the server then ignores a request's temperature."""
    command = [venv / "bin" / "python", "-c", DOWNLOAD, MODEL]
    found = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)
    folder.mkdir(parents=True)
    for file in Path(found.stdout.strip()).iterdir():
        if file.name == "generation_config.json":
            settings = json.loads(file.read_text()) | {"do_sample": True}
            (folder / file.name).write_text(json.dumps(settings))
        else:
            (folder / file.name).symlink_to(file.resolve())


@contextmanager
def serve(venv: Path, folder: Path) -> Iterator[str]:
    """Yields the base URL. The model and the server's log go in `folder`."""
    sampling_copy(venv, folder / MODEL)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    with (folder / "server.log").open("wb") as log:
        server = subprocess.Popen(
            [venv / "bin" / "transformers", "serve", MODEL, *options],
            cwd=folder,  # where a folder of that name outranks the hub's
            env=os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        _wait_for(server, f"http://127.0.0.1:{port}/health", folder / "server.log")
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGTERM)
            server.wait()


def _wait_for(server: subprocess.Popen[bytes], url: str, log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        try:
            httpx.get(url, trust_env=False).raise_for_status()
            return
        except httpx.HTTPError:
            time.sleep(2)
    sys.exit(f"the server did not start; see {log}")
