"""Environments from conda-forge, kept in the cache."""

import fcntl
import shutil
import subprocess
from pathlib import Path

import pytest

from support.places import cache_folder


def environment(name: str, *packages: str) -> Path:
    """Skips the test if it has to be made and micromamba is missing."""
    folder = cache_folder() / f"{name}-conda-forge"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Filled in place and marked, since an environment cannot be moved.
        if not (folder / ".complete").exists():
            if not shutil.which("micromamba"):
                pytest.skip(f"conda-forge's {name} needs micromamba, which is missing")
            shutil.rmtree(folder, ignore_errors=True)
            create = ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge"]
            subprocess.run([*create, *packages], check=True)
            (folder / ".complete").touch()
    return folder
