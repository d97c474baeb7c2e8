"""Where the tests find the checkout, the builds and the cache."""

import functools
import os
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


def cache_folder() -> Path:
    """The same folder as in scripts/lib/common.sh."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("PALMTUNE_DEV_CACHE") or caches / "palmtune-dev").resolve()


def built_program(preset: str) -> Path:
    program = CHECKOUT / "build" / preset / "palmtune"
    if not program.exists():
        build = f"cmake --preset {preset} && cmake --build --preset {preset}"
        raise FileNotFoundError(f"{program} is missing: run `{build}`")
    return program


@functools.cache
def unpacked_by(script: str) -> Path:
    """The folder that one of the project's scripts fills and prints."""
    command = [CHECKOUT / "scripts" / script]
    return Path(subprocess.check_output(command, text=True).removesuffix("\n"))
