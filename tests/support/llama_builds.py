"""The two real builds of llama-server that the tests run, and RPC workers for them."""

import contextlib
import functools
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

from support import conda
from support.places import unpacked_by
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
    return conda.environment("llama.cpp", "llama.cpp=*=cpu*", "mesa-lavapipe")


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
