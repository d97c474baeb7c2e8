"""Each family and tensor type against llama.cpp, on small generated models."""

import itertools

import gguf
import pytest

from support.program import EMULATED_TIERS, NATIVE_TIERS, Target
from support.reference import SETTINGS, Reference
from support.small_models import VOCABULARY, SmallModel, broken_copy

LINEAR = {"rope.scaling.type": "linear", "rope.scaling.factor": 4.0}
YARN = {
    "rope.scaling.type": "yarn",
    "rope.scaling.factor": 4.0,
    "rope.scaling.original_context_length": 256,
}
MODELS = {
    str(model): model
    for model in [
        # Width, heads, KV heads, head size, feed-forward.
        SmallModel("llama", "F32", 192, 3, 1, 64, 160),
        SmallModel("qwen2", "F16", 128, 2, 2, 64, 288, tied=True),
        SmallModel("qwen3", "BF16", 96, 4, 2, 64, 224),
        SmallModel("llama", "Q4_0", 384, 6, 2, 64, 544, tied=True, rope_freqs=True),
        SmallModel("llama", "Q4_1", 320, 4, 2, 80, 352, keys=LINEAR),
        SmallModel("qwen2", "Q5_0", 448, 7, 1, 64, 288),
        SmallModel("qwen3", "Q5_1", 160, 4, 1, 96, 416, tied=True),
        SmallModel("qwen3", "Q8_0", 288, 4, 2, 128, 320),
        SmallModel("llama", "Q4_K", 512, 4, 1, 128, 256, keys=YARN),
        SmallModel("qwen2", "Q5_K", 256, 2, 1, 128, 768, keys=YARN),
        SmallModel("qwen3", "Q6_K", 256, 2, 1, 256, 512, tied=True),
        SmallModel("qwen2", "IQ4_NL", 384, 4, 1, 96, 96),
        SmallModel("llama", "IQ4_XS", 512, 2, 1, 256, 256, rope_freqs=True),
        SmallModel("llama", "Q4_K_M", 320, 5, 1, 64, 512),
    ]
}


def reference_for(model):
    return Reference(model.path, context=160, chunks=8)


def bound(model, cache_type):
    if model.head_size % 32:  # llama.cpp has no 8-bit cache for such heads.
        cache_type = "f16"
    return reference_for(model).bound(cache_type)


def test_the_models_hold_every_tensor_type():
    types = set()
    for model in MODELS.values():
        matrices = [t for t in gguf.GGUFReader(model.path).tensors if len(t.shape) == 2]
        found = {tensor.tensor_type.name for tensor in matrices}
        assert found == {model.quant} or (model.quant == "Q4_K_M" and len(found) > 2)
        types |= found
    assert len(types) == 13
    assert len(VOCABULARY["tokens"]) % 16 != 0


def cases():
    """Every day, each model runs with one of the settings, natively and on one emulated core."""
    for place, name in enumerate(MODELS):
        everyday_tiers = [*NATIVE_TIERS, [*EMULATED_TIERS][place % len(EMULATED_TIERS)]]
        for tier, setting in itertools.product([*NATIVE_TIERS, *EMULATED_TIERS], SETTINGS):
            everyday = tier in everyday_tiers and setting == SETTINGS[place % len(SETTINGS)]
            yield pytest.param(tier, name, *setting, marks=[] if everyday else [pytest.mark.full])


@pytest.mark.parametrize(("target", "name", "batch", "cache_type"), [*cases()], indirect=["target"])
def test_logits_match(target, name, batch, cache_type):
    model = MODELS[name]
    ours = reference_for(model).our_kld(target, "-b", batch, "-ctk", cache_type)
    assert ours <= bound(model, cache_type)


@pytest.mark.parametrize(
    ("name", "part", "value"),
    [
        ("llama-F32", "llama.rope.freq_base", 10000),
        ("qwen2-Q5_0", "qwen2.rope.freq_base", 10000),
        ("qwen3-Q8_0", "qwen3.rope.freq_base", 10000),
        ("llama-Q4_0", "rope_freqs.weight", 1),
        ("llama-Q4_1", "llama.rope.scaling.factor", 1),
        ("llama-Q4_K", "llama.rope.scaling.factor", 1),
        ("qwen2-Q5_K", "qwen2.rope.scaling.original_context_length", 1024),
        ("qwen2-Q5_0", "blk.1.attn_q.bias", 0),
        ("qwen2-Q5_0", "blk.1.attn_k.bias", 0),
        ("qwen2-Q5_0", "blk.1.attn_v.bias", 0),
        ("qwen3-Q8_0", "blk.1.attn_q_norm.weight", 1),
        ("qwen3-Q8_0", "blk.1.attn_k_norm.weight", 1),
    ],
)
def test_the_check_fails_for_a_broken_part(palmtune, tmp_path, name, part, value):
    model = MODELS[name]
    broken = broken_copy(model.path, tmp_path / "broken.gguf", part, value)
    ours = reference_for(model).our_kld(Target("portable", palmtune), model=broken)
    assert ours > 3 * bound(model, "f16")
