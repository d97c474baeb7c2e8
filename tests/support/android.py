"""The phone's executable, run on an emulated core with its system calls recorded."""

import re
from dataclasses import dataclass
from pathlib import Path

from support.program import Program


@dataclass(frozen=True, kw_only=True)
class Traced(Program):
    """It has no HOME or PATH. What is under `root` hides this machine's files."""

    executable: Path

    @property
    def root(self) -> Path:
        return self.home.with_name("root")

    @property
    def command(self) -> list[str]:
        self._traces.mkdir(parents=True, exist_ok=True)
        emulator = ["qemu-aarch64", "-cpu", self.core, "-L", self.root, "-U", "HOME,PATH"]
        return list(map(str, [*emulator, "-strace", "-D", self._traces / "%d", self.executable]))

    @property
    def trace(self) -> str:
        """Of every run so far."""
        return "".join(path.read_text(errors="replace") for path in self._traces.iterdir())

    @property
    def calls(self) -> set[str]:
        """By name, or by number where qemu knows none. Threads write into each other's lines."""
        found = re.findall(r"\d (?:(\w+)\(|Unknown syscall (\d+))", self.trace)
        return {name or number for name, number in found}

    @property
    def _traces(self) -> Path:
        return self.home.with_name("traces")
