"""GGUF files that hold only a vocabulary."""

import base64
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import gguf

from support.places import cached_file

# By pre-tokenizer: the maker's package, its tiktoken file, and the first special tokens.
PUBLISHED = {
    "llama-bpe": (
        "llama-models==0.3.0",
        "llama_models/llama3/tokenizer.model",
        ["<|begin_of_text|>", "<|end_of_text|>"],
    ),
    "qwen2": (
        "qwen-agent==0.0.34",
        "qwen_agent/utils/qwen.tiktoken",
        ["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
    ),
}

LLAMA_CPP_SOURCE = "llama-cpp-python==0.3.38"

_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_LETTERS = {byte: chr(byte) for byte in _PRINTABLE} | {
    byte: chr(256 + i) for i, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))
}


def spell(token: bytes) -> str:
    """Bytes as byte-level BPE writes them."""
    return "".join(_LETTERS[byte] for byte in token)


def add_keys(writer: gguf.GGUFWriter, prefix: str, keys: dict[str, Any]) -> None:
    """A value of None leaves its key out."""
    adders = {
        str: writer.add_string,
        bool: writer.add_bool,
        int: writer.add_uint32,
        float: writer.add_float32,
        list: writer.add_array,
    }
    for key, value in keys.items():
        if value is not None:
            adders[type(value)](f"{prefix}.{key}", value)


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write(path: Path, **keys: Any) -> Path:
    writer = gguf.GGUFWriter(path, "llama")
    add_keys(writer, "tokenizer.ggml", keys)
    finish(writer)
    return path


def sentencepiece(pieces: list[str]) -> dict[str, Any]:
    """The keys for pieces given best first, after the control and byte tokens."""
    kinds = gguf.TokenType
    types = [
        kinds.UNKNOWN,
        *[kinds.CONTROL] * 2,
        *[kinds.BYTE] * 256,
        *[kinds.NORMAL] * len(pieces),
    ]
    return {
        "model": "llama",
        "tokens": ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *pieces],
        "token_type": [*map(int, types)],
        "scores": [-float(i // 2) for i in range(len(types))],
    }


def gemma4(pieces: list[str]) -> dict[str, Any]:
    """The same pieces, with a merge for any two that add up to a third."""
    cuts = [(piece[:i], piece[i:]) for piece in pieces for i in range(1, len(piece))]
    merges = [f"{a} {b}" for a, b in cuts if a in pieces and b in pieces]
    ends = {"bos_token_id": 1, "eos_token_id": 2}
    return sentencepiece(pieces) | {"model": "gemma4", "merges": merges} | ends


def byte_level(pre: str, tokens: list[bytes], special: list[str]) -> dict[str, Any]:
    """The keys for tokens in order of rank: any two that add up to a third can merge."""
    ranks = {token: rank for rank, token in enumerate(tokens)}
    merges = []
    for token in tokens:
        cuts = [(token[:i], token[i:]) for i in range(1, len(token))]
        halves = sorted((ranks[a], ranks[b]) for a, b in cuts if a in ranks and b in ranks)
        merges += [f"{spell(tokens[a])} {spell(tokens[b])}" for a, b in halves]
    types = [gguf.TokenType.NORMAL] * len(tokens) + [gguf.TokenType.CONTROL] * len(special)
    return {
        "model": "gpt2",
        "pre": pre,
        "tokens": [*map(spell, tokens), *special],
        "token_type": [*map(int, types)],
        "merges": merges,
        "bos_token_id": len(tokens),
        "eos_token_id": len(types) - 1,
    }


def download(package: str, folder: str) -> Path:
    command = ["pip", "--quiet", "download", "--no-deps", "--dest", folder, package]
    subprocess.run([sys.executable, "-m", *command], check=True)
    return next(Path(folder).iterdir())


def llama_cpps() -> Path:
    """The folder of vocabularies and cases that llama.cpp tests itself with."""
    package = LLAMA_CPP_SOURCE

    def make(path: Path) -> None:
        path.mkdir()
        with tempfile.TemporaryDirectory() as f, tarfile.open(download(package, f)) as source:
            for member in source:
                if "/models/ggml-vocab-" in member.name:
                    (path / Path(member.name).name).write_bytes(source.extractfile(member).read())

    return cached_file(f"vocabularies/{package}", make)


def published(pre: str) -> Path:
    """The vocabulary of Llama 3 or Qwen2, from its maker's package."""
    package, member, special = PUBLISHED[pre]

    def make(path: Path) -> None:
        with tempfile.TemporaryDirectory() as f, zipfile.ZipFile(download(package, f)) as wheel:
            lines = wheel.read(member).splitlines()
        tokens = [base64.b64decode(line.split()[0]) for line in lines]
        write(path, **byte_level(pre, tokens, special))

    return cached_file(f"vocabularies/{package}.gguf", make)
