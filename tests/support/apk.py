"""Calls scripts/lib/apk.sh, and runs Java."""

import os
import subprocess
from pathlib import Path

from support.places import CHECKOUT

ANDROID = CHECKOUT / "android"


def run(*command: object, **variables: object) -> subprocess.CompletedProcess[str]:
    added = {name: str(value) for name, value in variables.items()}
    words = [str(word) for word in command]
    return subprocess.run(
        words, capture_output=True, text=True, check=False, env=os.environ | added
    )


def output(*command: object, **variables: object) -> str:
    """Standard output, of a command that must succeed."""
    result = run(*command, **variables)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def recipe(code: str, *arguments: object) -> list[object]:
    """The command that runs shell code with apk.sh's functions."""
    libraries = "".join(f'source "$0/{name}.sh"; ' for name in ["common", "install", "apk"])
    return ["bash", "-c", libraries + code, CHECKOUT / "scripts" / "lib", *arguments]


def artifact(variable: str) -> Path:
    """The file of the Maven artifact that one of apk.sh's variables names."""
    return Path(output(*recipe(f'artifact "${variable}"')).removesuffix("\n"))


def compile_java(sources: list[Path], class_path: list[Path], classes: Path) -> None:
    joined = os.pathsep.join(map(str, class_path))
    output(*recipe('compile_java "$@"', classes, joined, *sources))
