"""Runs tests/unit/tools/gguf_probe.c, which is built beside the unit tests."""

import subprocess
from pathlib import Path

from support.program import Program


def probe(*args: object, core: str | None = None) -> bytes:
    *emulator, program = Program(Path(), core).command
    tool = Path(program).parent / "tests" / "unit" / "gguf_probe"
    return subprocess.check_output([*emulator, tool, *map(str, args)])
