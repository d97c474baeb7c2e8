"""The families that are more than plain transformers, against llama.cpp, past their windows."""

import itertools

import pytest

from support import converted_models, lfm3_reference
from support.family_models import MODELS
from support.program import EMULATED_TIERS, NATIVE_TIERS, Target
from support.reference import SETTINGS, Reference
from support.small_models import broken_copy


def quick_reference(family):
    if family == "lfm3":
        return lfm3_reference.saved()
    return Reference(MODELS[family].path, context=160, chunks=4)


def assert_within_bound(reference, target, batch, cache_type):
    assert reference.our_kld(target, "-b", batch, "-ctk", cache_type) <= reference.bound(cache_type)


def quick_cases():
    """Every day, in batches natively and on one emulated core, and token by token on one tier."""
    for place, family in enumerate([*MODELS, "lfm3"]):
        emulated = [*EMULATED_TIERS][place % len(EMULATED_TIERS)]
        everyday = [(tier, SETTINGS[0]) for tier in NATIVE_TIERS]
        everyday += [("avx2", SETTINGS[1]), (emulated, SETTINGS[0])]
        for case in itertools.product([*NATIVE_TIERS, *EMULATED_TIERS], SETTINGS[:2]):
            marks = [] if case in everyday else [pytest.mark.full]
            yield pytest.param(case[0], family, *case[1], marks=marks)


@pytest.mark.parametrize(
    ("target", "family", "batch", "cache_type"), [*quick_cases()], indirect=["target"]
)
def test_logits_match(target, family, batch, cache_type):
    assert_within_bound(quick_reference(family), target, batch, cache_type)


@pytest.mark.full
@pytest.mark.parametrize(
    ("target", "quant", "batch", "cache_type"),
    # The portable tier has the arithmetic of a phone's prefill, which avx2 has not.
    [
        ("avx2", "F16", 70, "f16"),
        ("avx2", "F16", 1, "f16"),
        *((tier, "Q4_K_M", 70, "q8_0") for tier in NATIVE_TIERS),
    ],
    indirect=["target"],
)
@pytest.mark.parametrize(
    ("family", "context"),
    # Phi-3 changes its RoPE for a context beyond the original one, of 256.
    [*((family, 160) for family in converted_models.FAMILIES), ("phi3", 320)],
)
def test_converted_models_match(target, family, context, quant, batch, cache_type):
    reference = Reference(converted_models.gguf(family, quant), context, chunks=640 // context)
    assert_within_bound(reference, target, batch, cache_type)


@pytest.mark.parametrize(
    ("family", "part", "value"),
    [
        ("gemma3", "gemma3.attention.sliding_window", 24),
        ("gemma3", "gemma3.rope.freq_base_swa", 5000),
        ("gemma3", "blk.4.post_ffw_norm.weight", 0.6),
        ("qwen35", "qwen35.rope.dimension_count", 64),
        ("qwen35", "blk.2.ssm_a", -1),
        ("qwen35", "blk.2.ssm_dt.bias", 0),
        ("qwen35", "blk.2.ssm_norm.weight", 1),
        ("lfm2", "blk.2.shortconv.conv.weight", 0.3),
        ("lfm3", "lfm3.attention.sliding_window", 24),
        ("lfm3", "blk.1.attn_gate.weight", 0),
        ("lfm3", "blk.3.post_attention_norm.weight", 0.6),
        ("lfm3", "rope_freqs.weight", 1),
        ("phi3", "rope_factors_long.weight", 1),
        ("phi3", "phi3.rope.scaling.attn_factor", 1),
        ("smollm3", "smollm3.rope.freq_base", 10000),
        ("mistral3", "mistral3.attention.temperature_scale", 0),
        ("mistral3", "mistral3.rope.scaling.factor", 4),
        ("gemma4", "gemma4.attention.sliding_window", 24),
        ("gemma4", "gemma4.final_logit_softcapping", 30),
        ("gemma4", "rope_freqs.weight", 1),
        ("gemma4", "per_layer_proj_norm.weight", 0),
        ("gemma4", "blk.1.layer_output_scale.weight", 0.5),
    ],
)
def test_the_check_fails_for_a_broken_part(palmtune, tmp_path, family, part, value):
    reference = quick_reference(family)
    broken = broken_copy(reference.model, tmp_path / "broken.gguf", part, value)
    ours = reference.our_kld(Target("portable", palmtune), model=broken)
    assert ours > 3 * reference.bound("f16")
