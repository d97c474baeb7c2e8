"""The two real builds of llama-server that the tests run, and RPC workers for them."""

import contextlib
import fcntl
import functools
import shutil
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from support.places import cache_folder, unpacked_by
from support.waiting import wait_until

NAMES = ["debian", "conda"]

# llama.cpp passes over a Vulkan device that is really the CPU, unless it is named.
LAVAPIPE = {"GGML_VK_VISIBLE_DEVICES": "0"}


@functools.cache
def server(name: str) -> Path:
    """Debian testing's or conda-forge's llama-server. Without micromamba the second skips."""
    folder = unpacked_by("llama-cpp", "server") if name == "debian" else _conda() / "bin"
    return folder / "llama-server"


def _conda() -> Path:
    folder = cache_folder() / "llama.cpp-conda-forge"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Filled in place and marked, since an environment cannot be moved.
        if not (folder / ".complete").exists():
            if not shutil.which("micromamba"):
                pytest.skip("conda-forge's llama.cpp needs micromamba, which is missing")
            shutil.rmtree(folder, ignore_errors=True)
            create = ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge"]
            subprocess.run([*create, "llama.cpp=*=cpu*", "mesa-lavapipe"], check=True)
            (folder / ".complete").touch()
    return folder


@contextlib.contextmanager
def rpc_worker(log: Path) -> Iterator[str]:
    """Debian's worker on loopback, as HOST:PORT. It logs each client."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [server("debian").with_name("ggml-rpc-server"), "-d", "CPU", "-p", str(port)]

    def listens() -> bool:
        assert worker.poll() is None, log.read_text()
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with log.open("w") as output:
        environment = {"GGML_RPC_DEBUG": "1"}
        worker = subprocess.Popen(command, stdout=output, stderr=output, env=environment)
    try:
        wait_until(listens)
        yield f"127.0.0.1:{port}"
    finally:
        worker.kill()
        worker.wait()
