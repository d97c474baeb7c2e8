"""Where the tests find the checkout, the builds and the cache."""

import functools
import hashlib
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


def cache_folder() -> Path:
    """The same folder as in scripts/lib/common.sh."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("PALMTUNE_DEV_CACHE") or caches / "palmtune-dev").resolve()


def cached_file(name: str, make: Callable[[Path], object]) -> Path:
    """A file in the cache. If it is missing, `make` writes it, and it counts only once whole."""
    path = cache_folder() / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as drafts:
            draft = Path(drafts) / path.name
            make(draft)
            draft.replace(path)
    return path


@functools.cache
def digest(path: Path) -> str:
    """Names what is made from a file, which must not change while the tests run."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def built_program(preset: str) -> Path:
    program = CHECKOUT / "build" / preset / "palmtune"
    if not program.exists():
        build = f"cmake --preset {preset} && cmake --build --preset {preset}"
        raise FileNotFoundError(f"{program} is missing: run `{build}`")
    return program


@functools.cache
def unpacked_by(script: str, *args: str) -> Path:
    """The folder that one of the project's scripts fills and prints."""
    command = [CHECKOUT / "scripts" / script, *args]
    return Path(subprocess.check_output(command, text=True).removesuffix("\n"))
