"""Trained models: downloaded by name, converted by palmtune, quantized further by llama.cpp."""

import functools
import hashlib
import subprocess
import tempfile
from pathlib import Path

from huggingface_hub import snapshot_download

from support.places import cache_folder, unpacked_by
from support.program import Program

CONVERTED_TYPES = {"F16", "Q8_0", "Q4_0"}


@functools.cache
def download(size: str) -> Path:
    """The Hugging Face folder of SmolLM2 Instruct, where `size` is "135M" or "360M"."""
    folder = snapshot_download(
        f"HuggingFaceTB/SmolLM2-{size.upper()}-Instruct",
        cache_dir=cache_folder() / "huggingface",
        allow_patterns=[
            "*config.json",
            "*token*.json",
            "vocab.json",
            "merges.txt",
            "*.safetensors",
        ],
    )
    return Path(folder)


def gguf(size: str, quant: str, folder: Path) -> Path:
    """A GGUF file, not to be modified. `folder` lasts for one run of the tests."""
    size, quant = size.upper(), quant.upper()
    if quant not in CONVERTED_TYPES:
        return _quantize(gguf(size, "F16", folder), quant)
    # Converted anew in each run, so that a kept file never hides a fault in today's converter.
    path = folder / f"SmolLM2-{size}-{quant}.gguf"
    if not path.exists():
        convert = Program(home=folder / "home")
        convert("convert", download(size), path, "--outtype", quant.lower(), check=True)
    return path


@functools.cache
def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def _quantize(source: Path, quant: str) -> Path:
    """Quantizing is slow, so its result is kept under the digest of its input."""
    path = cache_folder() / "gguf" / _digest(source) / source.name.replace("F16", quant)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as drafts:
            draft = Path(drafts) / path.name
            subprocess.run(
                [unpacked_by("llama-cpp") / "llama-quantize", source, draft, quant], check=True
            )
            draft.replace(path)
    return path
