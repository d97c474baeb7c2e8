"""Tiny Hugging Face folders with random weights and freshly trained tokenizers."""

import functools
import json
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from support.places import CHECKOUT

VOCABULARY = 700
TEMPLATE = "{% for message in messages %}\n{{ message.content }} é\n{% endfor %}"
GPT4_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|NUMBER"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN35_PATTERN = GPT4_PATTERN.replace(r"?\p{L}+", r"?[\p{L}\p{M}]+").replace(
    r"[^\s\p{L}", r"[^\s\p{L}\p{M}"
)
TEKKEN_PATTERN = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|NUMBER| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
GPT4O_PATTERN = re.sub(r"(?<=M}\][+*])\|", "(?i:'s|'t|'re|'ve|'m|'ll|'d)?|", TEKKEN_PATTERN)


def make_weights(family: str, head_size: int = 16, width: int = 64) -> dict[str, np.ndarray]:
    """Two layers, with four query heads and two key-value heads."""
    queries, keys = 4 * head_size, 2 * head_size
    layer = {
        "input_layernorm.weight": (width,),
        "post_attention_layernorm.weight": (width,),
        "self_attn.q_proj.weight": (queries, width),
        "self_attn.k_proj.weight": (keys, width),
        "self_attn.v_proj.weight": (keys, width),
        "self_attn.o_proj.weight": (width, queries),
        "mlp.gate_proj.weight": (96, width),
        "mlp.up_proj.weight": (96, width),
        "mlp.down_proj.weight": (width, 96),
    }
    if family == "qwen2":
        layer |= {f"self_attn.{p}_proj.bias": (queries if p == "q" else keys,) for p in "qkv"}
    if family == "qwen3":
        layer |= {f"self_attn.{p}_norm.weight": (head_size,) for p in "qk"}
    shapes = {f"model.layers.{i}.{name}": shape for i in (0, 1) for name, shape in layer.items()}
    shapes["model.embed_tokens.weight"] = shapes["lm_head.weight"] = (VOCABULARY, width)
    shapes["model.norm.weight"] = (width,)
    random = np.random.default_rng(1)
    return {name: random.normal(0, 0.2, shape).astype(np.float32) for name, shape in shapes.items()}


@functools.cache
def learn_merges(space: str) -> list[tuple[str, str]]:
    """The 200 first merges of BPE on the licence's words."""
    words = [[space, *word] for word in (CHECKOUT / "LICENSE").read_text().split()]
    merges = []
    for _ in range(200):
        [(pair, _)] = Counter(pair for word in words for pair in pairwise(word)).most_common(1)
        merges.append(pair)
        for word in words:
            for i in reversed(range(len(word) - 1)):
                if tuple(word[i : i + 2]) == pair:
                    word[i : i + 2] = ["".join(pair)]
    return merges


def sequence(key: str, *steps: dict) -> dict:
    return {"type": "Sequence", key: list(steps)}


def byte_level(use_regex: bool) -> dict:
    settings = {"add_prefix_space": False, "trim_offsets": True, "use_regex": use_regex}
    return {"type": "ByteLevel"} | settings


def gpt4_split(number: str, pattern: str = GPT4_PATTERN) -> dict:
    pattern = {"Regex": pattern.replace("NUMBER", number)}
    split = {"type": "Split", "pattern": pattern, "behavior": "Isolated", "invert": False}
    return sequence("pretokenizers", split, byte_level(False))


def metaspace(scheme: str) -> dict:
    return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": False}


TEXT = {"Sequence": {"id": "A", "type_id": 0}}
ADD_BOS = {
    "type": "TemplateProcessing",
    "single": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, TEXT],
    "pair": [TEXT, {"Sequence": {"id": "B", "type_id": 1}}],
    "special_tokens": {"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}},
}
DIGITS = {"type": "Digits", "individual_digits": True}
MARK_START = {"type": "Prepend", "prepend": "▁"}
MARK_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
SPLIT_AT_SPACES = {
    "type": "Split",
    "pattern": {"String": " "},
    "behavior": "MergedWithPrevious",
    "invert": False,
}

# The byte-level styles are named as in GGUF.
STYLES = {
    "gpt-2": {"pre_tokenizer": byte_level(True)},
    "smollm": {"pre_tokenizer": sequence("pretokenizers", DIGITS, byte_level(True))},
    "llama-bpe": {
        "pre_tokenizer": gpt4_split(r"\p{N}{1,3}"),
        "post_processor": sequence("processors", byte_level(True), ADD_BOS),
    },
    "smaug-bpe": {"pre_tokenizer": gpt4_split(r"\p{N}{1,3}")},
    "qwen2": {"normalizer": {"type": "NFC"}, "pre_tokenizer": gpt4_split(r"\p{N}")},
    "qwen35": {
        "normalizer": {"type": "NFC"},
        "pre_tokenizer": gpt4_split(r"\p{N}", QWEN35_PATTERN),
    },
    "lfm2": {"pre_tokenizer": gpt4_split(r"\p{N}{1,3}"), "post_processor": ADD_BOS},
    "gpt-4o": {"pre_tokenizer": gpt4_split(r"\p{N}{1,3}", GPT4O_PATTERN)},
    "tekken": {"pre_tokenizer": gpt4_split(r"\p{N}", TEKKEN_PATTERN), "post_processor": ADD_BOS},
    "gemma4": {
        "normalizer": MARK_SPACES,
        "pre_tokenizer": SPLIT_AT_SPACES,
        "post_processor": ADD_BOS,
    },
    "sentencepiece": {"pre_tokenizer": metaspace("first"), "post_processor": ADD_BOS},
    "sentencepiece-no-prefix": {"pre_tokenizer": metaspace("never")},
    "sentencepiece-legacy": {
        "normalizer": sequence("normalizers", MARK_START, MARK_SPACES),
        "post_processor": ADD_BOS,
    },
}


def make_tokenizer(style: str) -> dict:
    """A tokenizer.json of version 1.0, as models ship it."""
    is_sentencepiece = style.startswith(("sentencepiece", "gemma4"))
    if is_sentencepiece:
        letters = [*(f"<0x{byte:02X}>" for byte in range(256)), "▁", *map(chr, range(33, 127))]
    else:
        letters = map(chr, [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x144)])
    merges = learn_merges("▁" if is_sentencepiece else "Ġ")
    tokens = list(dict.fromkeys(["<unk>", "<s>", "</s>", *letters, *map("".join, merges)]))
    added = [*enumerate(tokens[:3]), *enumerate(["<think>", "<|pad|>"], len(tokens))]
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    decoder = sequence("decoders", {"type": "ByteFallback"}, {"type": "Fuse"})
    return STYLES[style] | {
        "version": "1.0",
        "decoder": decoder if is_sentencepiece else byte_level(True),
        "added_tokens": [{"id": i, "content": text, "special": i < 3} | flags for i, text in added],
        "model": {
            "type": "BPE",
            "byte_fallback": is_sentencepiece,
            "ignore_merges": style in {"llama-bpe", "tekken"},
            "vocab": {token: i for i, token in enumerate(tokens)},
            "merges": merges,
        },
    }


def make_folder(folder: Path, family: str = "llama", style: str = "smollm", **config) -> Path:
    folder.mkdir()
    config = {
        "model_type": family,
        "num_hidden_layers": 2,
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "vocab_size": VOCABULARY,
        "max_position_embeddings": 512,
        "rms_norm_eps": 1e-5,
    } | config
    settings = {
        "bos_token": {"content": "<s>"},
        "eos_token": "</s>",
        "unk_token": "<unk>",
        "model_max_length": int(1e30),
        "chat_template": TEMPLATE,
    }
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    (folder / "tokenizer_config.json").write_text(json.dumps(settings, indent=2))
    (folder / "tokenizer.json").write_text(json.dumps(make_tokenizer(style), indent=2))
    weights = make_weights(family, config.get("head_dim", 16), config["hidden_size"])
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
    return folder


def edit_json(path: Path, change) -> None:
    """`change` alters the parsed file in place."""
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))
