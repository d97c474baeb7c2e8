"""`palmtune convert` against llama.cpp's converter, on folders that Transformers saved."""

import json
import shutil

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type

from support import converted_models
from support.hf_folder import edit_json, make_folder
from support.program import assert_fails
from support.reference import ENGLISH, Reference, run_llama


def tensors_of(path):
    return {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}


@pytest.mark.full
@pytest.mark.parametrize("family", converted_models.FAMILIES)
def test_the_file_is_llama_converts(palmtune, tmp_path, family):
    path, original = tmp_path / "out.gguf", converted_models.gguf(family)
    # The folder names the model, and llama.cpp expects Phi-3's tokens in one called phi3.
    folder = shutil.copytree(converted_models.folder(family), tmp_path / "small")
    palmtune("convert", folder, path, check=True)

    ours, theirs = tensors_of(path), tensors_of(original)
    drafting = ("blk.5.",) if family == "qwen35" else ()
    assert set(ours) == {name for name in theirs if not name.startswith(drafting)}
    for name, tensor in ours.items():
        other = theirs[name]
        if name == "per_layer_model_proj.weight":
            assert tensor.tensor_type == Type.BF16
            values = gguf.dequantize(tensor.data, Type.BF16).astype(np.float16)
        else:
            assert tensor.tensor_type == other.tensor_type, name
            values = tensor.data
        np.testing.assert_allclose(values, other.data, rtol=1e-6, err_msg=name, strict=True)

    # The keys are right if llama.cpp computes the same from them, here past Phi-3's short context.
    reference = Reference(original, context=320, chunks=1)
    assert reference.llama_kld("f16", path) <= reference.bound("f16")
    if family != "gemma3":  # Without tokenizer.model, llama.cpp's converter gives it no scores.
        ids = [
            run_llama("llama-tokenize", "-m", model, "-f", ENGLISH, "--ids", "--log-disable")
            for model in (path, original)
        ]
        assert json.loads(ids[0].splitlines()[0]) == json.loads(ids[1].splitlines()[0])


GEMMA = {"model_type": "gemma3_text", "sliding_window": 8}
GEMMA4 = GEMMA | {"model_type": "gemma4_text", "layer_types": ["full_attention"] * 2}
QWEN35 = {
    "model_type": "qwen3_5_text",
    "linear_conv_kernel_dim": 4,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 3,
    "linear_key_head_dim": 64,
    "linear_value_head_dim": 64,
}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model_type": "lfm3"}, "'lfm3' is not supported, only llama"),
        ({"text_config": {"model_type": "mistral"}}, "'mistral' is not supported"),
        (GEMMA | {"query_pre_attn_scalar": 168}, "query_pre_attn_scalar"),
        (GEMMA | {"attn_logit_softcapping": 50}, "attn_logit_softcapping"),
        (GEMMA | {"use_bidirectional_attention": True}, "use_bidirectional_attention"),
        (GEMMA | {"layer_types": ["full_attention", "conv"]}, "layer 1 as full_attention or slid"),
        (GEMMA4 | {"enable_moe_block": True}, "enable_moe_block"),
        (GEMMA4, "proportional RoPE"),
        (QWEN35, "share them evenly"),
        ({"model_type": "lfm2"}, "layer 0 as full_attention or conv"),
        ({"model_type": "phi3", "sliding_window": 511}, "sliding_window"),
        ({"model_type": "smollm3", "no_rope_layers": [1, 0]}, "every fourth layer"),
    ],
)
def test_what_gguf_cannot_say_is_refused(palmtune, tmp_path, change, words):
    folder = make_folder(tmp_path / "model")
    edit_json(folder / "config.json", lambda config: config.update(change))
    assert_fails(palmtune("convert", folder, tmp_path / "out.gguf"), "config.json", words)


@pytest.mark.full
@pytest.mark.parametrize(
    ("family", "newer", "older"),
    [
        (
            "gemma3",
            ["layer_types", "rope_parameters", "head_dim", "tie_word_embeddings"],
            {
                "rope_theta": 5000,
                "rope_local_base_freq": 300,
                "rope_scaling": {"rope_type": "linear", "factor": 8},
                "sliding_window_pattern": 6,
            },
        ),
        (
            "lfm2",
            ["layer_types", "intermediate_size", "rope_parameters"],
            {"full_attn_idxs": [2, 4], "block_ff_dim": 700, "rope_theta": 5000},
        ),
    ],
)
def test_older_configs_give_the_same_file(palmtune, tmp_path, family, newer, older):
    folder = shutil.copytree(converted_models.folder(family), tmp_path / "small")
    palmtune("convert", folder, tmp_path / "newer.gguf", check=True)
    edit_json(
        folder / "config.json", lambda config: [*map(config.pop, newer), config.update(older)]
    )
    palmtune("convert", folder, tmp_path / "older.gguf", check=True)
    assert (tmp_path / "older.gguf").read_bytes() == (tmp_path / "newer.gguf").read_bytes()
