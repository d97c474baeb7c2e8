"""Runs palmtune as a user does, natively or on an emulated core."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.places import built_program

HANG_SECONDS = 600

# The flags in /proc/cpuinfo that each tier needs. They are read here, not asked of the program, so
# that a fault in its detection fails tests instead of skipping them.
NATIVE_TIERS = {
    "portable": set(),
    "avx2": {"avx2", "fma", "f16c"},
    "avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512_vnni"},
}

# The qemu core for each Arm tier: one that has the tier's instructions and not the next one's.
EMULATED_TIERS = {"neon": "cortex-a53", "dotprod": "cortex-a76", "i8mm": "max,sve=off,sme=off"}


@dataclass(frozen=True)
class Program:
    """The built program, with its data under `home`."""

    home: Path
    core: str | None = None

    @property
    def command(self) -> list[str]:
        if self.core is None:
            return [str(built_program(os.environ.get("PALMTUNE_PRESET", "release")))]
        return ["qemu-aarch64", "-cpu", self.core, str(built_program("aarch64"))]

    def __call__(self, *args: object, **options: Any) -> subprocess.CompletedProcess[Any]:
        """Runs to the end, whatever the status. Takes subprocess.run's options; `env` adds."""
        defaults: dict[str, Any] = {"timeout": HANG_SECONDS}
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        check = options.pop("check", False)
        result = subprocess.run(self._words(args), check=False, **self._options(defaults | options))
        assert not check or result.returncode == 0, f"status {result.returncode}: {result.stderr}"
        return result

    def start(self, *args: object, **options: Any) -> subprocess.Popen[Any]:
        """Starts the program and returns at once, for tests that signal it or read as it writes."""
        defaults = {"stdin": subprocess.DEVNULL}
        return subprocess.Popen(self._words(args), **self._options(defaults | options))

    def _words(self, args: tuple[object, ...]) -> list[str]:
        return [*self.command, *(os.fsdecode(a) if isinstance(a, bytes) else str(a) for a in args)]

    def _options(self, options: dict[str, Any]) -> dict[str, Any]:
        defaults: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        if options.get("text", True):
            defaults["encoding"] = "utf-8"
        added = {name: str(value) for name, value in options.get("env", {}).items()}
        environment = os.environ | {"PALMTUNE_HOME": str(self.home)} | added
        return defaults | options | {"env": environment}


@dataclass(frozen=True)
class Target:
    """A kernel tier and a program that can run it: `target.run(..., "--kernels", target.tier)`."""

    tier: str
    run: Program

    @property
    def emulated(self) -> bool:
        return self.run.core is not None

    @property
    def name(self) -> str:
        return f"{self.tier} on {self.run.core or 'this processor'}"


def missing_flags(tier: str) -> set[str]:
    """What this processor lacks to run a tier. An emulated tier needs nothing of it."""
    return NATIVE_TIERS.get(tier, set()) - set(Path("/proc/cpuinfo").read_text().split())


def assert_fails(result: subprocess.CompletedProcess[str], *words: str) -> None:
    """Status 1, no result, and one line that holds all of `words`."""
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1), result
    assert all(word in result.stderr for word in words), result.stderr
