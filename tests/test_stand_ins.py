"""Stand-ins, as llama.cpp sees them."""

import re
import subprocess
from pathlib import Path

import pytest

from support.gguf_probe import probe

QUANTS = "Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q4_K_M Q5_K_M Q6_K IQ4_NL IQ4_XS F16 BF16 F32"

# The parameters of each real model. Those of Qwen3 count its output matrix too.
PARAMETERS = {
    "smollm2-135m": 134_515_008,
    "qwen2.5-0.5b": 494_032_768,
    "qwen3-0.6b": 751_632_384,
    "smollm2-360m": 361_821_120,
    "llama-3.2-1b": 1_235_814_432,
    "qwen2.5-1.5b": 1_543_714_304,
    "qwen3-1.7b": 2_031_739_904,
    "llama-3.2-3b": 3_212_749_888,
    "qwen3.5-0.8b": 752_393_024,
    "gemma-3-1b": 999_885_952,
    "lfm2.5-1.2b": 1_170_340_608,
    "smollm3-3b": 3_075_098_624,
    "ministral-3-3b": 3_429_006_336,
    "phi-4-mini": 3_836_021_856,
    "qwen3.5-4b": 4_205_751_296,
    "gemma-4-e2b": 4_628_569_635,
}
SHAPES = [
    pytest.param(name, marks=[pytest.mark.full] if place > 2 else [])
    for place, name in enumerate(PARAMETERS)
]

TENSOR_LINE = re.compile(
    r"\] (\S+) +- \[ *(\d+), *(\d+),.*type = +(\w+), .*?(?:\((\w+)\))?$", re.MULTILINE
)


def output_of(*command):
    return subprocess.run(
        command,
        check=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ).stdout


def planned_by_llama_quantize(llama_cpp, path, quant):
    """Each tensor's name, count of values and type."""
    log = output_of(llama_cpp / "llama-quantize", "--dry-run", "--allow-requantize", path, quant)
    return [
        (name, int(length) * int(rows), (new or old).upper())
        for name, length, rows, old, new in TENSOR_LINE.findall(log)
    ]


@pytest.fixture(scope="module", params=SHAPES)
def stand_in(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-in")
    path = Path(probe("path", f"shape:{request.param}:Q4_K_M", folder).decode().strip())
    yield request.param, path
    path.unlink()


def test_it_has_the_real_models_size(stand_in, llama_cpp):
    shape, path = stand_in
    tensors = planned_by_llama_quantize(llama_cpp, path, "Q8_0")
    assert sum(count for _, count, _ in tensors) == PARAMETERS[shape]


def test_every_mix_is_llama_quantizes(stand_in, llama_cpp):
    shape, path = stand_in
    for quant in QUANTS.split():
        ours = dict(line.split() for line in probe("types", shape, quant).decode().splitlines())
        theirs = {name: kind for name, _, kind in planned_by_llama_quantize(llama_cpp, path, quant)}
        assert ours == theirs, quant


def test_llama_cpp_finds_its_logits_ordinary(stand_in, llama_cpp, tmp_path):
    """Logits with a deviation of 1 give a perplexity of about 1.65 times the vocabulary's size."""
    _, path = stand_in
    text = tmp_path / "text.txt"
    text.write_text("A stand-in reads any text, even naïve 日本語, but it has learnt nothing. " * 4)
    options = ["-c", "48", "-b", "48", "--chunks", "1", "-t", "1", "--no-warmup", "--check-tensors"]
    log = output_of(llama_cpp / "llama-perplexity", "-m", path, "-f", text, *options)
    plan = output_of(llama_cpp / "llama-quantize", "--dry-run", "--allow-requantize", path, "F16")
    [vocabulary] = [
        int(row[2]) for row in TENSOR_LINE.findall(plan) if row[0] == "token_embd.weight"
    ]
    assert 0.7 < float(re.search(r"PPL = (\S+)", log)[1]) / vocabulary < 4
