"""A program for a Python with torch: saves a small model of each family, then converts it.

Usage: python -m support.transformers_models CONVERTER FOLDER
Transformers lays out FOLDER/FAMILY, and llama.cpp's CONVERTER writes FOLDER/FAMILY-F16.gguf. One
process does it all, since the imports take longer than the work.
"""

import json
import runpy
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import conversion.base
import torch
import transformers
from safetensors.torch import load_file, save_file

from support import hf_folder


@dataclass(frozen=True)
class Recipe:
    name: str  # Of the class, before "ForCausalLM".
    tokenizer: str
    config: dict
    # A model that also sees images: its class, its model_type, and where the text model's weights
    # are in place of "model.".
    wrapper: tuple[str, str, str] | None = None


def sizes(layers: int, width: int, feed_forward: int, heads: int, kv_heads: int) -> dict:
    return {
        "num_hidden_layers": layers,
        "hidden_size": width,
        "intermediate_size": feed_forward,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "max_position_embeddings": 1024,
        "pad_token_id": 0,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }


def rope(kind: str = "default", base: float = 5000.0, **settings: object) -> dict:
    return {"rope_type": kind, "rope_theta": base} | settings


SLIDING, FULL = "sliding_attention", "full_attention"
RECIPES = {
    "gemma3": Recipe(
        "Gemma3",
        "sentencepiece-no-prefix",
        sizes(7, 288, 512, 2, 1)
        | {
            "sliding_window": 37,
            "rope_parameters": {SLIDING: rope(base=300.0), FULL: rope("linear", factor=8.0)},
        },
    ),
    "qwen35": Recipe(
        "Qwen3_5",
        "qwen35",
        sizes(5, 256, 512, 4, 2)
        | {
            "linear_num_key_heads": 2,
            "linear_num_value_heads": 4,
            "mtp_num_hidden_layers": 1,
            "tie_word_embeddings": True,
            "rope_parameters": rope(
                partial_rotary_factor=0.25, mrope_section=[11, 11, 10], mrope_interleaved=True
            ),
        },
        ("Qwen3_5ForConditionalGeneration", "qwen3_5", "model.language_model."),
    ),
    "lfm2": Recipe(
        "Lfm2",
        "lfm2",
        sizes(5, 256, 700, 4, 2)
        | {"layer_types": ["conv", "conv", FULL, "conv", FULL], "rope_parameters": rope()},
    ),
    "phi3": Recipe(
        "Phi3",
        "gpt-4o",
        sizes(2, 768, 512, 6, 2)
        | {
            "original_max_position_embeddings": 256,
            "sliding_window": 262144,
            "tie_word_embeddings": True,
            "rope_parameters": rope(
                "longrope",
                partial_rotary_factor=0.75,
                short_factor=torch.linspace(1, 2, 48).tolist(),
                long_factor=torch.logspace(0, 1.5, 48).tolist(),
            ),
        },
    ),
    "smollm3": Recipe(
        "SmolLM3", "smaug-bpe", sizes(5, 256, 512, 2, 1) | {"rope_parameters": rope()}
    ),
    "mistral3": Recipe(
        "Ministral3",
        "tekken",
        sizes(2, 256, 768, 4, 1)
        | {
            "max_position_embeddings": 768,
            "rope_parameters": rope(
                "yarn",
                factor=16.0,
                original_max_position_embeddings=48,
                beta_fast=32.0,
                beta_slow=1.0,
                mscale=1.0,
                mscale_all_dim=1.0,
                llama_4_scaling_beta=0.3,
            ),
        },
        ("Mistral3ForConditionalGeneration", "mistral3", "language_model.model."),
    ),
    "gemma4": Recipe(
        "Gemma4",
        "gemma4",
        sizes(7, 256, 256, 2, 1)
        | {
            "layer_types": [SLIDING, FULL, SLIDING, FULL, SLIDING, SLIDING, FULL],
            "sliding_window": 37,
            "num_kv_shared_layers": 3,
            "use_double_wide_mlp": True,
            "final_logit_softcapping": 10.0,
            "rope_parameters": {
                SLIDING: rope(base=300.0),
                FULL: rope("proportional", partial_rotary_factor=0.25),
            },
        },
        ("Gemma4ForConditionalGeneration", "gemma4", "model.language_model."),
    ),
}


def spread(shape: torch.Size, deviation: float) -> torch.Tensor:
    return (deviation * torch.randn(shape)).exp()


def matrix(rows: int, columns: int) -> torch.Tensor:
    """Keeps its input's size. Blocks differ in scale and rows in mean, so a misplaced one shows."""
    scales = spread((rows, columns // 32), 0.3).repeat_interleave(32, 1)
    values = 0.2 * torch.randn(rows, 1) + scales * torch.randn(rows, columns)
    return values / (columns * values.square().mean()).sqrt()


def norm(size: int) -> torch.Tensor:
    """A few channels are much larger than the rest, as in trained models."""
    values = spread((size,), 0.3) * torch.where(torch.arange(size) % 29 == 7, 6, 1)
    return values / values.square().mean().sqrt()


def seeded(family: str, name: str, initial: torch.Tensor) -> torch.Tensor:
    shape = initial.shape
    if name.endswith("A_log"):  # From a memory of a few tokens to one of hundreds.
        return torch.linspace(-4, 0, shape[0])[torch.randperm(shape[0])]
    if name.endswith("dt_bias"):
        return torch.randn(shape) - 1
    if name.endswith("layer_scalar"):
        return 0.8 + 0.3 * torch.rand(shape)
    if len(shape) == 3:  # A convolution.
        return 0.6 * torch.randn(shape)
    if len(shape) == 2:
        return matrix(*shape) * (3 if "embed_tokens" in name or "lm_head" in name else 1)
    if name.split(".")[-2] in {"q_norm", "k_norm", "q_layernorm", "k_layernorm"}:
        # Gemma 4 leaves the scaling of its scores to these.
        values = spread(shape, 0.4) * (0.25 if family == "gemma4" else 1)
    else:
        values = norm(shape[0])
    if family.startswith("gemma") and ".post_" in name:  # Or rounding errors grow with each layer.
        values *= 0.4
    if name == "model.norm.weight":  # Or a tied output would only ever repeat its input.
        values *= torch.randn(shape).sign()
    return values + initial - 1  # Some families store a norm's distance from 1.


def draft_block(weights: dict[str, torch.Tensor], width: int) -> dict[str, torch.Tensor]:
    """Qwen3.5 ships with a block that guesses the token after next. Transformers has none."""
    attention = "model.layers.3."
    block = {
        f"mtp.layers.0.{name.removeprefix(attention)}": values.flip(0)
        for name, values in weights.items()
        if name.startswith(attention)
    }
    for name in ["pre_fc_norm_embedding", "pre_fc_norm_hidden", "norm"]:
        block[f"mtp.{name}.weight"] = norm(width).bfloat16()
    return block | {"mtp.fc.weight": matrix(width, 2 * width).bfloat16()}


def wrap(folder: Path, weights: dict[str, torch.Tensor], wrapper: tuple[str, str, str]) -> dict:
    name, model_type, prefix = wrapper
    text = json.loads((folder / "config.json").read_text())
    del text["architectures"]
    config = {"architectures": [name], "model_type": model_type, "text_config": text}
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    root = prefix.removesuffix("model.") if prefix.startswith("language_model") else ""
    moved = {"model": prefix, "lm_head": f"{root}lm_head.", "mtp": "mtp."}
    return {moved[n.partition(".")[0]] + n.partition(".")[2]: x for n, x in weights.items()} | {
        "model.vision_tower.norm.weight": torch.ones(8)
    }


def save(family: str, recipe: Recipe, folder: Path) -> None:
    torch.manual_seed(sum(family.encode()))
    tokenizer = hf_folder.make_tokenizer(recipe.tokenizer)
    size = tokenizer["added_tokens"][-1]["id"] + 1
    per_layer = {"vocab_size_per_layer_input": size} if family == "gemma4" else {}
    kind = getattr(transformers, f"{recipe.name}ForCausalLM")
    model = kind(kind.config_class(vocab_size=size, **per_layer, **recipe.config))
    for name, values in model.state_dict().items():
        values.copy_(seeded(family, name, values))
    model.bfloat16().save_pretrained(folder)

    weights = {name: x.clone() for name, x in load_file(folder / "model.safetensors").items()}
    if family == "qwen35":
        weights |= draft_block(weights, model.config.hidden_size)
    if recipe.wrapper:
        weights = wrap(folder, weights, recipe.wrapper)
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
    settings = {"bos_token": "<s>", "eos_token": "</s>", "chat_template": hf_folder.TEMPLATE}
    settings["tokenizer_class"] = "PreTrainedTokenizerFast"
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))


def sentencepiece_from_json(model: conversion.base.TextModel) -> None:
    model._set_vocab_llama_hf()
    model.gguf_writer.add_add_space_prefix(False)


def convert(converter: str, recipe: Recipe, folder: Path) -> None:
    """The converter knows tokenizers by a hash, or by a file, that only trained ones have."""
    text_model = conversion.base.TextModel
    arguments = [converter, str(folder), "--outtype", "f16", "--outfile", f"{folder}-F16.gguf"]
    arguments += ["--model-name", "Small"]  # llama.cpp expects Phi-3's tokens under that name.
    with (
        mock.patch.object(text_model, "get_vocab_base_pre", return_value=recipe.tokenizer),
        mock.patch("conversion.gemma.Gemma3Model.set_vocab", sentencepiece_from_json),
        mock.patch("conversion.phi.Phi3MiniModel.set_vocab", text_model.set_vocab),
        mock.patch.object(sys, "argv", arguments),
    ):
        runpy.run_path(converter, run_name="__main__")


if __name__ == "__main__":
    torch.set_num_threads(1)
    for family, recipe in RECIPES.items():
        save(family, recipe, Path(sys.argv[2]) / family)
        convert(sys.argv[1], recipe, Path(sys.argv[2]) / family)
