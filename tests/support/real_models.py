"""Trained models: downloaded by name, converted by palmtune, quantized further by llama.cpp."""

import functools
import subprocess
from pathlib import Path

from huggingface_hub import snapshot_download

from support.places import cache_folder, cached_file, digest, unpacked_by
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


def _quantize(source: Path, quant: str) -> Path:
    """Quantizing is slow, so its result is kept under the digest of its input."""

    def make(path: Path) -> None:
        program = unpacked_by("llama-cpp") / "llama-quantize"
        subprocess.run([program, source, path, quant], check=True)

    return cached_file(f"gguf/{digest(source)}/{source.name.replace('F16', quant)}", make)
