"""Where programs run, and what they cost as seen from outside."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.system import Command, fail


@contextmanager
def on_cores(cores: Sequence[int]) -> Iterator[None]:
    """Programs that start inside keep to these cores."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextmanager
def kept_busy(core: int) -> Iterator[None]:
    spin = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(100_000))"
    with on_cores([core]):
        spinner = subprocess.Popen([sys.executable, "-c", spin])
    try:
        yield
    finally:
        spinner.kill()
        spinner.wait()


@contextmanager
def started(command: Command, output: int) -> Iterator[subprocess.Popen[bytes]]:
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        words = [str(word) for word in command]
        with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=output, stderr=log) as child:
            yield child
            child.communicate()
        if child.returncode:
            log.seek(0)
            raise fail(command, child.returncode, log.read())


def seconds_to_first_output(command: Command) -> float:
    """Or to a successful end without any: llama.cpp prints from a thread of its own, and loses
    the token if it exits before that thread has run."""
    start = time.monotonic()
    with started(command, subprocess.PIPE) as child:
        assert child.stdout
        child.stdout.read(1)
        return time.monotonic() - start


@dataclass
class Memory:
    """Peaks, in MB."""

    resident: float = 0
    anonymous: float = 0


def peak_memory(command: Command) -> Memory:
    """The kernel keeps no peak of anonymous memory, so it is read every two milliseconds."""
    peak = Memory()
    with started(command, subprocess.DEVNULL) as child:
        while child.poll() is None:
            status = Path(f"/proc/{child.pid}/status").read_text()
            sizes = re.findall(r"(\w+):\s+(\d+) kB", status)
            megabytes = {name: int(size) * 1024 / 1e6 for name, size in sizes}
            anonymous = megabytes.get("RssAnon", 0) + megabytes.get("RssShmem", 0)
            peak.resident = max(peak.resident, megabytes.get("VmHWM", 0))
            peak.anonymous = max(peak.anonymous, anonymous)
            time.sleep(0.002)
    return peak
