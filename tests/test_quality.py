"""The quality bound on trained models. Each figure is printed, as a row of one table."""

import itertools

import pytest

from support.reference import Reference

SIZES = ["135M", "360M"]
QUANTS = ["Q4_0", "Q4_K_M", "Q8_0"]
SETTINGS = [(512, "f16"), (1, "f16"), (512, "q8_0"), (1, "q8_0")]


def cases():
    for size, quant, setting in itertools.product(SIZES, QUANTS, SETTINGS):
        everyday = (size, quant) == ("135M", "Q4_0") and setting in [(512, "f16"), (1, "q8_0")]
        yield pytest.param(size, quant, *setting, marks=[] if everyday else [pytest.mark.full])


@pytest.mark.parametrize(("size", "quant", "batch", "cache_type"), [*cases()])
def test_at_most_twice_llama_cpps_divergence(
    target, real_gguf, capsys, size, quant, batch, cache_type
):
    slow = target.emulated or target.tier == "portable"
    reference = Reference(real_gguf(size, quant), *((32, 1) if slow else (512, 2)))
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
