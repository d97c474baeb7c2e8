"""The quality bound on trained models. Each figure is printed, as a row of one table."""

import itertools

import pytest

from support.program import EMULATED_TIERS, NATIVE_TIERS
from support.reference import Reference

SIZES = ["135M", "360M"]
QUANTS = ["Q4_0", "Q4_K_M", "Q8_0"]
SETTINGS = [(512, "f16"), (1, "f16"), (512, "q8_0"), (1, "q8_0")]
EVERYDAY = {  # On the smaller model in Q4_0.
    "portable": (512, "f16"),
    "avx2": (1, "f16"),
    "avx512": (512, "q8_0"),
    "neon": (512, "f16"),
    "dotprod": (1, "q8_0"),
    "i8mm": (512, "f16"),
}


def cases():
    tiers = [*NATIVE_TIERS, *EMULATED_TIERS]
    for size, quant, tier, setting in itertools.product(SIZES, QUANTS, tiers, SETTINGS):
        everyday = (size, quant, setting) == ("135M", "Q4_0", EVERYDAY[tier])
        yield pytest.param(
            tier, size, quant, *setting, marks=[] if everyday else [pytest.mark.full]
        )


@pytest.mark.parametrize(
    ("target", "size", "quant", "batch", "cache_type"), [*cases()], indirect=["target"]
)
def test_at_most_twice_llama_cpps_divergence(
    palmtune, target, real_gguf, capsys, size, quant, batch, cache_type
):
    slow = target.emulated or target.tier == "portable"
    reference = Reference(real_gguf(size, quant), *((32, 1) if slow else (512, 2)))
    if target.emulated:  # Packing takes as long there as the text, and gives the same bytes.
        palmtune("run", "-m", reference.model, "--raw", "-p", "a", "-n", 1, check=True)
    theirs = reference.llama_kld(cache_type)
    ours = reference.our_kld(target, "-b", batch, "-ctk", cache_type)
    with capsys.disabled():
        print(
            f"\n{size} {quant:6} {target.tier:8} -b {batch:<3} -ctk {cache_type:4} "
            f"{reference.context * reference.chunks:4} tokens: KL {ours:.5f}, "
            f"llama.cpp {theirs:.5f}, ratio {ours / theirs:.2f} ",
            end="",
        )
    assert ours <= 2 * theirs
