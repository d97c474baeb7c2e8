"""Models of two layers with seeded weights, in which every part of a family changes the logits."""

import inspect
import itertools
import shutil
import string
import zlib
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import gguf
import numpy as np

from support import vocabularies
from support.places import cached_file, digest
from support.reference import run_llama

LAYERS = 2
_PAIRS = [consonant + vowel for consonant in "hnrst" for vowel in "aeiou"]
VOCABULARY = vocabularies.sentencepiece(
    [*_PAIRS, *(f"▁{letter}" for letter in string.ascii_lowercase), *string.ascii_lowercase, "▁"]
)


def random_matrix(rng: np.random.Generator, rows: int, columns: int, gain: float = 1) -> np.ndarray:
    # Blocks differ in scale and rows in mean, so that a misplaced one shows.
    scales = rng.lognormal(0, 0.3, (rows, columns // 32)).repeat(32, axis=1)
    values = rng.normal(rng.normal(0, 0.2, (rows, 1)), scales)
    return gain * values / np.sqrt(columns * np.mean(values**2))


def random_norm(rng: np.random.Generator, size: int, gain: float = 1) -> np.ndarray:
    # A few channels are much larger than the rest, as in trained models.
    values = rng.lognormal(0, 0.3, size) * np.where(np.arange(size) % 29 == 7, 6, 1)
    return gain * values / np.sqrt(np.mean(values**2))


@dataclass(frozen=True)
class SmallModel:
    family: str
    quant: str  # A tensor type, for every matrix; or a mix that llama-quantize knows.
    width: int
    heads: int
    kv_heads: int
    head_size: int
    feed_forward: int
    tied: bool = False
    rope_freqs: bool = False
    keys: dict[str, str | int | float] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.family}-{self.quant}"

    @property
    def path(self) -> Path:
        files = dict.fromkeys([__file__, vocabularies.__file__, inspect.getfile(type(self))])
        sources = "".join(digest(Path(file)) for file in files)
        recipe = f"{sources}-{zlib.crc32(repr(self).encode()):x}"
        return cached_file(f"small-models/{recipe}/{self}.gguf", self._make)

    def _make(self, path: Path) -> None:
        floats = self.write(path.with_suffix(".f32"), self.tensors())
        pure = ["--pure"] if self.quant in gguf.GGMLQuantizationType.__members__ else []
        run_llama("llama-quantize", *pure, floats, path, self.quant)

    def write(self, path: Path, tensors: dict[str, np.ndarray], **tokenizer: object) -> Path:
        """Writes F32 tensors, whatever `quant` is. Keywords replace the tokenizer's keys."""
        writer = gguf.GGUFWriter(path, self.family)
        keys = {
            "block_count": LAYERS,
            "context_length": 1024,
            "embedding_length": self.width,
            "feed_forward_length": self.feed_forward,
            "attention.head_count": self.heads,
            "attention.head_count_kv": self.kv_heads,
            "attention.layer_norm_rms_epsilon": 1e-5,
            "rope.freq_base": 5000.0,
        }
        if self.head_size * self.heads != self.width:
            keys |= dict.fromkeys(
                ["attention.key_length", "attention.value_length"], self.head_size
            )
        vocabularies.add_keys(writer, self.family, keys | self.keys)
        template = {"chat_template": tokenizer.pop("chat_template", None)}
        vocabularies.add_keys(writer, "tokenizer", template)
        vocabularies.add_keys(writer, "tokenizer.ggml", VOCABULARY | tokenizer)
        for name, values in tensors.items():
            writer.add_tensor(name, values.astype(np.float32))
        vocabularies.finish(writer)
        return path

    def tensors(self) -> dict[str, np.ndarray]:
        rng = np.random.default_rng(list(str(self).encode()))
        matrix, norm = partial(random_matrix, rng), partial(random_norm, rng)
        size = len(VOCABULARY["tokens"])
        queries, keys = self.heads * self.head_size, self.kv_heads * self.head_size
        tensors = {
            "token_embd.weight": matrix(size, self.width, 3),
            "output_norm.weight": norm(self.width),
        }
        if not self.tied:
            tensors["output.weight"] = matrix(size, self.width, 3)
        if self.rope_freqs:
            tensors["rope_freqs.weight"] = np.geomspace(1, 32, self.head_size // 2)
        for layer in range(LAYERS):
            block = {
                "attn_norm.weight": norm(self.width),
                "attn_q.weight": matrix(queries, self.width, 1.5),
                "attn_k.weight": matrix(keys, self.width),
                "attn_v.weight": matrix(keys, self.width),
                "attn_output.weight": matrix(self.width, queries, 2),
                "ffn_norm.weight": norm(self.width),
                "ffn_gate.weight": matrix(self.feed_forward, self.width),
                "ffn_up.weight": matrix(self.feed_forward, self.width),
                "ffn_down.weight": matrix(self.width, self.feed_forward),
            }
            if self.family == "qwen2":
                sizes = {"q": queries, "k": keys, "v": keys}
                block |= {f"attn_{x}.bias": rng.normal(0, 0.5, n) for x, n in sizes.items()}
            if self.family == "qwen3":
                block["attn_q_norm.weight"] = rng.lognormal(0.3, 0.4, self.head_size)
                block["attn_k_norm.weight"] = rng.lognormal(0, 0.4, self.head_size)
            tensors |= {f"blk.{layer}.{name}": values for name, values in block.items()}
        return tensors


TINY = SmallModel("llama", "F32", 64, 1, 1, 64, 64)


def broken_copy(model: Path, copy: Path, part: str, value: float) -> Path:
    """With a key, or all of a tensor, set to `value`."""
    reader = gguf.GGUFReader(shutil.copy(model, copy), "r+")
    if part in reader.fields:
        reader.fields[part].parts[-1][0] = value
    else:
        next(tensor for tensor in reader.tensors if tensor.name == part).data[:] = value
    reader.data.flush()
    return copy


def mixture_of_experts(path: Path, **tokenizer: object) -> Path:
    """Four experts, two to a token: an architecture that only llama.cpp runs."""
    keys = {"expert_count": 4, "expert_used_count": 2, "expert_feed_forward_length": 64}
    model = SmallModel("qwen3moe", "F32", 64, 2, 2, 32, 64, keys=keys)
    tensors = SmallModel("qwen3", "F32", 64, 2, 2, 32, 64).tensors()
    rng = np.random.default_rng(0)
    for layer in range(LAYERS):
        tensors[f"blk.{layer}.ffn_gate_inp.weight"] = rng.normal(0, 1, (4, 64))
        for name in ["gate", "up", "down"]:
            del tensors[f"blk.{layer}.ffn_{name}.weight"]
            tensors[f"blk.{layer}.ffn_{name}_exps.weight"] = rng.normal(0, 0.1, (4, 64, 64))
    return model.write(path, tensors, **tokenizer)


def recurrent(path: Path) -> Path:
    """A Mamba, which keeps a state in the place of a KV cache."""
    sizes = {"conv_kernel": 4, "inner_size": 128, "state_size": 16, "time_step_rank": 4}
    model = SmallModel("mamba", "F32", 64, 0, 0, 0, 0, keys={f"ssm.{k}": sizes[k] for k in sizes})
    kept = ("token_embd", "output", "attn_norm")
    tensors = {
        name: x for name, x in TINY.tensors().items() if any(f".{k}" in f".{name}" for k in kept)
    }
    shapes = {
        "in.weight": (256, 64),
        "conv1d.weight": (128, 4),
        "conv1d.bias": 128,
        "x.weight": (36, 128),
        "dt.weight": (128, 4),
        "dt.bias": 128,
        "d": 128,
        "out.weight": (64, 128),
    }
    rng = np.random.default_rng(0)
    for layer in range(LAYERS):
        tensors |= {f"blk.{layer}.ssm_{k}": rng.normal(0, 0.3, shapes[k]) for k in shapes}
        tensors[f"blk.{layer}.ssm_a"] = np.full((128, 16), -0.1)
    return model.write(path, tensors)


def reciter(path: Path, text: bytes, *, then_end: bool = True) -> Path:
    """A model that follows each byte of `text`, all different, with the next one.

    After the last it ends the text, or else starts again.
    """
    chain = [VOCABULARY["tokens"].index(f"<0x{byte:02X}>") for byte in text]
    chain.append(VOCABULARY["tokens"].index("</s>") if then_end else chain[0])
    tensors = {name: np.zeros_like(values) for name, values in TINY.tensors().items()}
    tensors["output_norm.weight"][:] = 1
    for channel, (token, successor) in enumerate(itertools.pairwise(chain)):
        tensors["token_embd.weight"][token, channel] = 1
        tensors["output.weight"][successor, channel] = 4
    return TINY.write(path, tensors)
