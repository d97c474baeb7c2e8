"""Small models laid out as users' files are: by Transformers, and llama.cpp's own tools."""

import os
import subprocess
from pathlib import Path

from support import conda
from support.places import cached_file, digest, unpacked_by
from support.reference import run_llama

FAMILIES = ["gemma3", "qwen35", "lfm2", "phi3", "smollm3", "mistral3", "gemma4"]
_SUPPORT = Path(__file__).parent


def _make_all(folder: Path) -> None:
    torch = conda.environment("torch", "pytorch-cpu", "transformers=5.17", "sentencepiece")
    usr = unpacked_by("llama-cpp").parent / "usr"
    converter = usr / "share/doc/llama.cpp-tools/scripts/convert_hf_to_gguf.py"
    modules = [usr / "lib/python3/dist-packages", usr / "share/llama.cpp/llama.cpp-tools"]
    path = {"PYTHONPATH": os.pathsep.join(map(str, [_SUPPORT.parent, *modules]))}
    command = [torch / "bin/python", "-m", "support.transformers_models", converter, folder]
    subprocess.run(command, env=os.environ | path, check=True)


def folder(family: str) -> Path:
    """The Hugging Face folder, in BF16."""
    recipe = digest(_SUPPORT / "transformers_models.py") + digest(_SUPPORT / "hf_folder.py")
    return cached_file(f"converted-models/{recipe}", _make_all) / family


def gguf(family: str, quant: str = "F16") -> Path:
    """The converter's F16 file, or what llama-quantize makes of it."""
    converted = Path(f"{folder(family)}-F16.gguf")
    name = f"{folder(family)}-{quant}.gguf"
    return cached_file(name, lambda path: run_llama("llama-quantize", converted, path, quant))
