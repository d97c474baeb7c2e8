"""Running programs and writing files."""

import functools
import hashlib
import json
import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]

Command = Sequence[str | int | Path]


class BenchError(Exception):
    """A failure that one line explains."""


def fail(command: Command, status: int, log: str) -> BenchError:
    last_line = log.strip().rpartition("\n")[2]
    return BenchError(f"`{shlex.join(map(str, command))}` ended with status {status}: {last_line}")


def run(
    command: Command, text: str = "", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs to a successful end, with `text` as the input and `env` added."""
    done = subprocess.run(
        [str(word) for word in command],
        input=text,
        capture_output=True,
        errors="replace",
        env={**os.environ, **(env or {})},
        check=False,
    )
    if done.returncode:
        raise fail(command, done.returncode, done.stderr)
    return done


def launcher_words(launcher: Path) -> list[str]:
    """What a launcher of scripts/llama-cpp starts: the loader, its flags and the program."""
    with launcher.open(errors="replace") as file:
        lines = file.read(1 << 14).splitlines()
    if len(lines) != 2 or "--library-path" not in lines[1]:
        raise BenchError(f"{launcher} is not a launcher from scripts/llama-cpp")
    words = shlex.split(lines[1])
    return words[words.index("--library-path") - 1 : -1]


@functools.cache
def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{os.getpid()}.part")
    draft.write_text(json.dumps(value, indent=1) + "\n")
    draft.replace(path)
