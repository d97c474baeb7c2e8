"""`palmtune convert` on bad input: one line that names the cause, and nothing lost or left."""

import random
import resource
import signal
import time

import numpy as np
import pytest
from safetensors.numpy import save_file

from support.hf_folder import edit_json, make_folder, make_weights

EARLIER = b"GGUF that was here before"


@pytest.fixture
def folder(tmp_path):
    return make_folder(tmp_path / "model")


@pytest.fixture
def out(tmp_path):
    path = tmp_path / "results" / "out.gguf"
    path.parent.mkdir()
    path.write_bytes(EARLIER)
    return path


def assert_untouched(out):
    assert list(out.parent.iterdir()) == [out]
    assert out.read_bytes() == EARLIER


@pytest.fixture
def refusal(palmtune, folder, out):
    """Gives the message, after checking the manner of the failure."""

    def run(**options):
        result = palmtune("convert", folder, out, **options)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
        assert_untouched(out)
        return result.stderr

    return run


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model_type": "gemma3\x1b[2J"}, "'gemma3?[2J' is not supported"),
        ({"hidden_size": None}, "config.json: hidden_size is missing"),
        ({"num_hidden_layers": 1e9}, "num_hidden_layers must be a whole number from 1 to 1024"),
        ({"num_attention_heads": "4"}, "num_attention_heads must be a whole number"),
        ({"num_key_value_heads": 3}, "4 attention heads cannot share 3"),
        ({"head_dim": 15}, "heads of 15 values"),
        ({"rms_norm_eps": -1}, "rms_norm_eps must be a number above 0"),
        ({"hidden_act": "gelu"}, '"gelu" is not supported'),
        ({"use_sliding_window": True}, "use_sliding_window"),
        ({"quantization_config": {"bits": 4}}, "convert the unquantized model"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor of 0.5"),
        ({"rope_scaling": {"type": "dynamic", "factor": 2}}, '"dynamic" is not supported'),
        ({"rope_scaling": {"type": "linear"}}, "factor is missing"),
        ({"rope_scaling": {"type": "yarn", "factor": 2, "mscale": 2}}, "mscale"),
        ({"vocab_size": 300}, "needs an id below config.json's vocab_size of 300"),
        ({"intermediate_size": 128}, "it is 96 x 64, but config.json makes it 128 x 64"),
        ({"num_hidden_layers": 3}, "lack the tensor model.layers.2.input_layernorm.weight"),
        ({"num_hidden_layers": 1}, "has no place in a supported model"),
    ],
)
def test_config(change, words, folder, refusal):
    edit_json(folder / "config.json", lambda config: config.update(change))
    assert words in refusal()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda t: t.update(pre_tokenizer={"type": "Whitespace"}), '"Whitespace()" is not'),
        (lambda t: t.update(normalizer={"type": "Lowercase"}), '"Lowercase() Digits('),
        (
            lambda t: t["pre_tokenizer"]["pretokenizers"][1].update(add_prefix_space=True),
            "add_prefix_space Split(",
        ),
        (lambda t: t.update(model={"type": "Unigram", "vocab": []}), '"Unigram" is not supported'),
        (lambda t: t.update(version="3.0"), 'the version "3.0" is not supported'),
        (lambda t: t["model"]["merges"].insert(0, "lonely"), "merge 1 is not a pair"),
        (lambda t: t["model"]["merges"].insert(1, "no such"), "merge 2 is not a pair of tokens"),
        (lambda t: t["model"]["vocab"].update(twin=5), "two tokens have the id 5"),
    ],
)
def test_tokenizer(change, words, folder, refusal):
    edit_json(folder / "tokenizer.json", change)
    assert words in refusal()


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (None, "lack the tensor lm_head.weight"),
        (np.full((700, 64), np.nan, np.float32), "lm_head.weight holds nan"),
        (np.full((700, 64), 1e5, np.float32), "lm_head.weight holds 100000"),
        (np.zeros((700, 64), np.int8), "lm_head.weight: the type I8 is not supported"),
    ],
)
def test_weights(values, words, folder, refusal):
    weights = make_weights("llama") | {"lm_head.weight": values}
    save_file({k: v for k, v in weights.items() if v is not None}, folder / "model.safetensors")
    assert words in refusal()


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        ("config.json", lambda data: data[:-1], "config.json is not valid JSON: line"),
        ("tokenizer.json", lambda _: b"[" * 100_000, "tokenizer.json is not valid JSON"),
        ("model.safetensors", lambda data: data[:-1], "truncated"),
        ("model.safetensors", lambda data: data[:100], "truncated"),
        ("model.safetensors", lambda _: b"", "truncated"),
        ("model.safetensors", lambda _: b"version https://git-lfs\nsize 1\n", "git lfs pull"),
    ],
)
def test_damaged_file(name, damage, words, folder, refusal):
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    assert words in refusal()


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_missing_file(name, folder, refusal):
    (folder / name).unlink()
    assert name in refusal()


def test_a_shard_outside_the_folder(folder, refusal):
    (folder / "model.safetensors").rename(folder.parent / "outside")
    (folder / "model.safetensors.index.json").write_text('{"weight_map": {"a": "../outside"}}')
    assert "not a file of its folder" in refusal()


def test_a_full_disk(refusal):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    assert "cannot write" in refusal(preexec_fn=limit_files)


def test_only_a_gguf_file_is_replaced(palmtune, folder):
    weights = folder / "model.safetensors"
    before = weights.read_bytes()
    result = palmtune("convert", folder, weights)
    assert result.returncode == 1
    assert "is not a GGUF file" in result.stderr
    assert weights.read_bytes() == before


def test_ctrl_c(palmtune, hf_model, out):
    with palmtune.start("convert", hf_model("135M"), out) as process:
        while not list(out.parent.glob("*.part")):
            assert process.poll() is None
            time.sleep(0.002)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 128 + signal.SIGINT
    assert_untouched(out)


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_changed_digits_never_crash_it(name, palmtune, folder, out):
    original = (folder / name).read_bytes()
    places = [i for i, byte in enumerate(original[:2000]) if byte in b"0123456789"]
    choose = random.Random(name).choice
    statuses = set()
    for _ in range(50):
        changed = bytearray(original)
        changed[choose(places)] = choose(b"0123456789-e.")
        (folder / name).write_bytes(changed)
        statuses.add(palmtune("convert", folder, out, errors="replace").returncode)
    assert statuses - {0} == {1}
