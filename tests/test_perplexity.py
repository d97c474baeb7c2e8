"""`palmtune perplexity`, against llama-perplexity."""

import json
import math
import struct

import pytest

from support.program import assert_fails
from support.reference import ENGLISH, Reference, figure, run_llama
from support.small_models import TINY

CONTEXT, CHUNKS = 91, 3  # Odd, so that the scored half has to be rounded the same way.


@pytest.fixture
def perplexity(palmtune):
    return lambda model, *flags: palmtune("perplexity", "-m", model, *flags)


@pytest.fixture
def measure(perplexity):
    def run(model, *flags):
        result = perplexity(model, "--json", *flags)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return run


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    model = TINY.write(tmp_path_factory.mktemp("tiny") / "tiny.gguf", TINY.tensors())
    return Reference(model, CONTEXT, CHUNKS)


@pytest.mark.parametrize("adds_bos", [True, False])
def test_perplexity_is_llama_cpps(measure, tmp_path, adds_bos):
    """Chunks this short make the first token matter."""
    model = TINY.write(tmp_path / "tiny.gguf", TINY.tensors(), add_bos_token=adds_bos)
    flags = ["-f", ENGLISH, "-c", 7, "-b", 7, "--chunks", 20]
    theirs = run_llama("llama-perplexity", "-m", model, *flags, until=r"Final estimate.*\n")
    ours = measure(model, *flags)
    assert (ours["chunks"], ours["scored_tokens"]) == (20, 60)
    assert ours["perplexity"] == pytest.approx(figure(theirs, "PPL ="), rel=0.005)
    assert ours["perplexity_error"] == pytest.approx(figure(theirs, r"\+/-"), rel=0.005)


def test_divergence_is_llama_cpps(measure, reference, tmp_path):
    """Of another model, so that the figures are far larger than either engine's rounding."""
    tensors = TINY.tensors()
    tensors["blk.1.ffn_down.weight"] *= 0.5
    model = TINY.write(tmp_path / "other.gguf", tensors)
    flags = reference.flags
    theirs = run_llama("llama-perplexity", "-m", model, *flags, until="Same top p:.*%")
    ours = measure(model, *flags, "-f", ENGLISH)
    for name, label in {
        "perplexity": r"Mean PPL\(Q\) +:",
        "base_perplexity": r"Mean PPL\(base\) +:",
        "mean_kld": "Mean +KLD:",
        "mean_kld_error": "Mean +KLD:.*±",
        "max_kld": "Maximum KLD:",
    }.items():
        assert ours[name] == pytest.approx(figure(theirs, label), rel=0.01), name
    assert 100 * ours["same_top"] == pytest.approx(figure(theirs, "Same top p:"), abs=1)


def test_the_table_and_fewer_chunks(perplexity, measure, reference):
    flags = ["--kl-divergence", "--kl-divergence-base", reference.exact_logits, "--chunks", 2]
    result = measure(reference.model, *flags)
    assert (result["n_ctx"], result["chunks"]) == (CONTEXT, 2)
    table = perplexity(reference.model, *flags).stdout
    assert f"{result['perplexity']:.4f}" in table
    assert f"{result['mean_kld']:.6f}" in table


def test_a_text_saved_on_windows(measure, reference, tmp_path):
    saved = tmp_path / "my text.txt"
    saved.write_text(ENGLISH.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert measure(reference.model, "-f", saved) == measure(reference.model, "-f", ENGLISH)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "has 1 tokens, and one chunk needs 512"),
        ("one\ntwo é".encode("latin-1"), "not UTF-8 text: line 2 has the byte 0xE9"),
        ("text".encode("utf-16-le"), "not UTF-8 text: line 1 has the byte 0x00"),
    ],
)
def test_a_bad_text(perplexity, reference, tmp_path, data, cause):
    (tmp_path / "text").write_bytes(data)
    assert_fails(perplexity(reference.model, "-f", tmp_path / "text"), cause)


def patched(offset, layout, *values):
    patch = struct.pack(layout, *values)
    return lambda data: data[:offset] + patch + data[offset + len(patch) :]


FIRST_ROW = 20 + 4 * CONTEXT * CHUNKS


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda _: b"", "not a file of logits"),
        (patched(0, "4s", b"GGUF"), "not a file of logits"),
        (lambda data: data[:-1], "truncated"),
        (patched(8, "<3i", -1, -1, -1), "truncated or damaged"),
        (patched(8, "<i", 0), "nothing to score"),
        (patched(16, "<i", 0), "nothing to score"),
        (patched(12, "<i", 338), "vocabulary of 338"),
        (patched(24, "<i", -1), "token -1, outside"),
        (patched(24, "<i", 337), "token 337, outside"),
        (patched(FIRST_ROW, "<f", math.nan), "do not add up"),
        (patched(FIRST_ROW, "<2f", 0, 0), "do not add up"),
    ],
)
def test_a_damaged_base(perplexity, reference, tmp_path, damage, cause):
    base = tmp_path / "base"
    base.write_bytes(damage(reference.exact_logits.read_bytes()))
    result = perplexity(reference.model, "--kl-divergence", "--kl-divergence-base", base)
    assert_fails(result, cause)


def test_a_base_for_something_else(perplexity, reference):
    result = perplexity(reference.model, *reference.flags, "-c", 64)
    assert_fails(result, f"chunks of {CONTEXT} tokens, not 64")
    assert_fails(perplexity(reference.model, *reference.flags, "-f", __file__), "another text")


def test_a_model_that_overflows(perplexity, tmp_path):
    tensors = TINY.tensors()
    tensors["output_norm.weight"][:] = 3e38  # Finite, so the file loads.
    model = TINY.write(tmp_path / "huge.gguf", tensors)
    assert_fails(perplexity(model, "-f", ENGLISH, "--chunks", 1), "not numbers")


@pytest.mark.parametrize(
    "flags",
    [[], ["-f", "a", "--kl-divergence"], ["--kl-divergence-base", "a"], ["-f", "a", "--chunks", 0]],
    ids=str,
)
def test_wrong_usage(perplexity, reference, flags):
    assert perplexity(reference.model, *flags).returncode == 2
