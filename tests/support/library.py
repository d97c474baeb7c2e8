"""Small models for the library, and a look at what it holds."""

import json
from pathlib import Path

import gguf
import numpy as np

from support import vocabularies
from support.program import Program


def model_bytes(scratch: Path, seed: int, architecture: str = "llama", **general: str) -> bytes:
    """A whole GGUF file of 400 kB that holds one tensor. Each seed gives another."""
    path = scratch / "scratch.gguf"
    writer = gguf.GGUFWriter(path, architecture)
    vocabularies.add_keys(writer, "general", general)
    writer.add_tensor("token_embd.weight", np.random.default_rng(seed).random((1000, 100), "f"))
    vocabularies.finish(writer)
    return path.read_bytes()


def drop(palmtune: Program, file_name: str, content: bytes) -> Path:
    path = palmtune.home / "models" / file_name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def contents(palmtune: Program) -> dict[str, bytes]:
    """Every file under the models folder, unfinished ones too."""
    folder = palmtune.home / "models"
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def report(palmtune: Program) -> dict:
    return json.loads(palmtune("models", "--json", check=True).stdout)
