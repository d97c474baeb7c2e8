"""`palmtune convert` on good folders, against the gguf and tokenizers packages and llama.cpp."""

import json
import subprocess

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from gguf import TokenType
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

from support.hf_folder import STYLES, TEMPLATE, VOCABULARY, edit_json, make_folder, make_weights


@pytest.fixture
def folder(tmp_path):
    return make_folder(tmp_path / "a model")


@pytest.fixture
def convert(palmtune, tmp_path):
    """Converts a folder and gives the path, which is the same every time."""

    def run(folder, *options):
        result = palmtune("convert", folder, tmp_path / "out.gguf", *options, check=True)
        assert result.stdout == ""
        return tmp_path / "out.gguf"

    return run


def keys_of(path):
    return {name: field.contents() for name, field in gguf.GGUFReader(path).fields.items()}


def tensors_of(path):
    return {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}


@pytest.mark.parametrize("kind", [Type.F16, Type.Q8_0, Type.Q4_0], ids=lambda kind: kind.name)
@pytest.mark.parametrize("family", ["llama", "qwen2", "qwen3", "smollm3"])
def test_every_tensor_has_the_reference_bytes(family, kind, convert, tmp_path):
    folder = make_folder(tmp_path / "model", family, head_dim=32)
    weights = load_file(folder / "model.safetensors")
    up = weights["model.layers.0.mlp.up_proj.weight"]
    up[0] = 0
    up[1] = np.resize([-8, 8, 0.5, -0.5, 1.5, 7.5], 64)  # Ties of every kind.
    up[2] = np.resize([127, 0.5, -0.5, 2.5, -126.5], 64)
    up[3] *= 1e-5  # Subnormal as an f16.
    save_file(weights, folder / "model.safetensors")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[family.upper()], 2)

    tensors = tensors_of(convert(folder, "--outtype", kind.name.lower()))

    assert len(tensors) == len(weights)
    for name, original in weights.items():
        tensor = tensors[names.get_name(name, try_suffixes=(".weight", ".bias"))]
        values = original
        if family in {"llama", "smollm3"} and name.endswith(("q_proj.weight", "k_proj.weight")):
            values = values.reshape(-1, 2, 16, 64).swapaxes(1, 2).reshape(values.shape)
        expected = Type.Q8_0 if (name, kind) == ("lm_head.weight", Type.Q4_0) else kind
        assert tensor.tensor_type == (expected if values.ndim == 2 else Type.F32), name
        assert tuple(reversed(tensor.shape)) == values.shape, name
        assert tensor.data.tobytes() == gguf.quantize(values, tensor.tensor_type).tobytes(), name


@pytest.mark.parametrize("family", ["llama", "qwen2", "qwen3", "smollm3"])
def test_llama_cpp_runs_the_result(family, convert, llama_cpp, tmp_path):
    path = convert(make_folder(tmp_path / "model", family, head_dim=16), "--outtype", "q4_0")
    options = ["-p", "8", "-n", "2", "-r", "1", "-t", "1", "-o", "json"]
    rows = json.loads(subprocess.check_output([llama_cpp / "llama-bench", "-m", path, *options]))
    parameters = sum(values.size for values in make_weights(family).values())
    assert [row["model_n_params"] for row in rows] == [parameters] * 2


def test_rows_that_fit_no_block_stay_f16(convert, tmp_path):
    folder = make_folder(tmp_path / "model", hidden_size=48, head_dim=16)
    tensors = tensors_of(convert(folder, "--outtype", "q4_0"))
    assert tensors["blk.0.ffn_up.weight"].tensor_type == Type.F16
    assert tensors["blk.0.ffn_down.weight"].tensor_type == Type.Q4_0


def test_a_tied_model_needs_no_output_matrix(convert, tmp_path):
    folder = make_folder(tmp_path / "model", tie_word_embeddings=True)
    weights = make_weights("llama")
    del weights["lm_head.weight"]
    save_file(weights, folder / "model.safetensors")
    tensors = tensors_of(convert(folder, "--outtype", "q4_0"))
    assert "output.weight" not in tensors
    assert tensors["token_embd.weight"].tensor_type == Type.Q8_0


def test_shards_of_mixed_types_give_the_same_file(folder, convert):
    weights = {name: values.astype(np.float16) for name, values in make_weights("llama").items()}
    save_file(weights, folder / "model.safetensors")
    whole = convert(folder).read_bytes()
    (folder / "model.safetensors").unlink()
    weights["model.layers.0.self_attn.rotary_emb.inv_freq"] = np.ones(8, np.float16)
    places = {name: f"part {i % 2}.safetensors" for i, name in enumerate(weights)}
    for shard, dtype in ("part 0.safetensors", np.float16), ("part 1.safetensors", np.float32):
        part = {name: weights[name].astype(dtype) for name in weights if places[name] == shard}
        save_file(part, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    assert convert(folder).read_bytes() == whole


def test_files_saved_on_windows_give_the_same_file(folder, convert):
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    clean = convert(folder).read_bytes()
    for path in [*folder.glob("*.json"), folder / "chat_template.jinja"]:
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert convert(folder).read_bytes() == clean


def test_older_tokenizer_files_give_the_same_file(folder, convert):
    newer = convert(folder).read_bytes()
    added = json.loads((folder / "tokenizer.json").read_text())["added_tokens"]

    def age(tokenizer):
        tokenizer["model"]["merges"] = [" ".join(pair) for pair in tokenizer["model"]["merges"]]
        del (
            tokenizer["added_tokens"][-1],
            tokenizer["pre_tokenizer"]["pretokenizers"][1]["use_regex"],
        )

    edit_json(folder / "tokenizer.json", age)
    decoder = {token.pop("id"): token for token in added}
    edit_json(folder / "tokenizer_config.json", lambda s: s.update(added_tokens_decoder=decoder))
    assert convert(folder).read_bytes() == newer


YARN = {"factor": 4, "original_max_position_embeddings": 128, "beta_fast": 16}
YARN_KEYS = {"type": "yarn", "factor": 4, "original_context_length": 128, "yarn_beta_fast": 16}


@pytest.mark.parametrize(
    ("config", "scaling"),
    [
        ({"rope_theta": 5000, "rope_scaling": None}, {}),
        ({"rope_parameters": {"full_attention": {"rope_theta": 5000}}}, {}),
        ({"rope_parameters": {"rope_type": "default", "rope_theta": 5000}}, {}),
        (
            {"rope_theta": 5000, "rope_scaling": {"type": "linear", "factor": 2}},
            {"type": "linear", "factor": 2},
        ),
        ({"rope_parameters": {"rope_type": "yarn", "rope_theta": 5000} | YARN}, YARN_KEYS),
        (
            {"rope_parameters": {"rope_theta": 5000}, "rope_scaling": {"type": "yarn"} | YARN},
            YARN_KEYS,
        ),
    ],
)
def test_rope_settings_in_either_style(config, scaling, convert, tmp_path):
    keys = keys_of(convert(make_folder(tmp_path / "model", "qwen2", **config)))
    prefix = "qwen2.rope.scaling."
    assert keys["qwen2.rope.freq_base"] == 5000
    assert {k.removeprefix(prefix): v for k, v in keys.items() if k.startswith(prefix)} == scaling


def test_llama3_scaling_becomes_frequency_factors(convert, tmp_path):
    scaling = {
        "rope_type": "llama3",
        "factor": 32.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 8192,
    }
    folder = make_folder(tmp_path / "model", head_dim=64, rope_theta=5e5, rope_scaling=scaling)
    # What llama.cpp's converter writes for these settings, which are Llama 3.2 1B's.
    expected = [1] * 15 + [1.6513293, 3.2922628, 9.666731] + [32] * 14
    np.testing.assert_allclose(
        tensors_of(convert(folder))["rope_freqs.weight"].data, expected, 1e-6
    )


@pytest.mark.parametrize("style", STYLES)
def test_llama_cpp_tokenizes_like_the_original(style, convert, llama_cpp, tmp_path):
    folder = make_folder(tmp_path / "model", style=style)
    path = convert(folder)
    text = "THE SOFTWARE isn't provided  to 12345 persons,\n\n\twithout naïve 日本語 permission 🙂"
    command = [llama_cpp / "llama-tokenize", "-m", path, "-p", text, "--ids", "--log-disable"]
    original = Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert json.loads(subprocess.check_output(command)) == list(original.compile().encode(text).ids)
    name = {"lfm2": "smaug-bpe", "gemma4": "default"}.get(style, style)
    assert keys_of(path)["tokenizer.ggml.pre"] == ("default" if "piece" in style else name)


@pytest.mark.parametrize("style", STYLES)
def test_version_2_of_tokenizer_json_gives_the_same_file(style, convert, tmp_path):
    definition = make_folder(tmp_path / "model", style=style) / "tokenizer.json"
    from_version_1 = convert(definition.parent).read_bytes()
    Tokenizer.from_file(str(definition)).save(str(definition))
    assert json.loads(definition.read_text())["version"] == "2.0"
    assert convert(definition.parent).read_bytes() == from_version_1


def test_special_added_and_padding_tokens(convert, tmp_path):
    keys = keys_of(convert(make_folder(tmp_path / "model", style="sentencepiece", pad_token_id=7)))
    roles = dict(zip(keys["tokenizer.ggml.tokens"], keys["tokenizer.ggml.token_type"], strict=True))
    expected = {
        "<unk>": TokenType.UNKNOWN,
        "<s>": TokenType.CONTROL,
        "<|pad|>": TokenType.CONTROL,
        "<think>": TokenType.USER_DEFINED,
        "<0x0A>": TokenType.BYTE,
        "▁the": TokenType.NORMAL,
        f"[PAD{VOCABULARY - 1}]": TokenType.UNUSED,
    }
    assert len(roles) == VOCABULARY
    assert {token: roles[token] for token in expected} == expected
    ids = [keys[f"tokenizer.ggml.{name}_token_id"] for name in ("unknown", "bos", "eos", "padding")]
    assert ids == [0, 1, 2, 7]


def test_the_chat_template_from_each_of_its_places(folder, convert):
    assert keys_of(convert(folder))["tokenizer.chat_template"] == TEMPLATE
    named = [{"name": "default", "template": "listed"}, {"name": "tool_use", "template": "tools"}]
    edit_json(folder / "tokenizer_config.json", lambda s: s.update(chat_template=named))

    def templates():
        keys = keys_of(convert(folder))
        return keys["tokenizer.chat_template"], keys["tokenizer.chat_template.tool_use"]

    assert templates() == ("listed", "tools")
    (folder / "chat_template.jinja").write_text("in a file")
    (folder / "additional_chat_templates").mkdir()
    (folder / "additional_chat_templates/tool_use.jinja").write_text("in another")
    assert templates() == ("in a file", "in another")


def test_a_trained_model_still_knows_things(real_gguf, llama_cpp):
    prompt = "Monday, Tuesday, Wednesday,"
    options = ["-p", prompt, "-n", "4", "-c", "64", "-t", "1", "--temp", "0", "-no-cnv"]
    command = [llama_cpp / "llama-completion", "-m", real_gguf("135M", "Q8_0"), *options]
    reply = subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True)
    assert "Thursday" in reply
