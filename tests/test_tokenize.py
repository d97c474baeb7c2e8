"""`palmtune tokenize`, against llama.cpp's tests, llama-tokenize and Hugging Face's tokenizers."""

import json
import random
import re
import subprocess

import pytest
import tokenizers

from support import vocabularies
from support.places import CHECKOUT
from support.program import assert_fails

DATA = CHECKOUT / "tests" / "data"
# With what editors would not keep in the file: CR, rare spaces and a combining accent.
MULTILINGUAL = (DATA / "multilingual.txt").read_text() + (
    "a\r\nb \r\n\r\n c\u00a0\u00a0d\u3000\u2028e\u0085\u0085"
    "f\u180e\u180eg\u200b\x0b\x0ccafe\u0301s  "
)
BYTES = [bytes([byte]) for byte in range(256)]
CORPUS = ["gpt-2", "llama-bpe", "llama-spm", "qwen2", "starcoder"]
PRE_TOKENIZERS = [
    ["gpt-2", "phi-2"],
    ["smollm", "starcoder", "refact", "command-r", "exaone"],
    ["default"],
    ["llama-bpe", "llama3", "llama-v3", "falcon3", "falcon-h1", "pixtral", "midm-2.0", "lfm2"],
    ["smaug-bpe", "dbrx"],
    ["qwen2", "deepseek-r1-qwen", "stablelm2", "megrez"],
    ["qwen35"],
    ["gpt-4o", "llama4"],
    ["tekken"],
]


@pytest.fixture
def tokenize(palmtune):
    """The output for a text or for bytes."""

    def run(model, text, *flags):
        data = text if isinstance(text, bytes) else text.encode()
        command = ["tokenize", "-m", model, "--stdin", *flags]
        return palmtune(*command, input=data, text=False, check=True).stdout

    return run


@pytest.fixture
def ids(tokenize):
    return lambda model, text, *flags: json.loads(tokenize(model, text, "--ids", *flags))


@pytest.fixture
def llama_tokenize(llama_cpp):
    def run(model, text, *flags):
        command = [llama_cpp / "llama-tokenize", "-m", model, "--stdin", "--no-escape", *flags]
        return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout

    return run


def corpus_vocabulary(corpus, name):
    if name in vocabularies.PUBLISHED:
        return vocabularies.published(name)
    return corpus / "tokenizers" / f"ggml-vocab-{name}.gguf"


def shuffled_slices(text, seed):
    """Puts every kind of character next to every other."""
    rng = random.Random(seed)
    starts = (rng.randrange(len(text)) for _ in range(3000))
    return "".join(text[start : start + rng.randint(1, 6)] for start in starts)


def substrings(text, longest):
    """With all of these as tokens, a word's border shows wherever it falls."""
    data = text.encode()
    sizes = range(2, longest + 1)
    return [*dict.fromkeys(data[i : i + n] for n in sizes for i in range(len(data) - n + 1))]


SMALL = {
    "bpe": vocabularies.byte_level(
        "llama-bpe", [*BYTES, b"aa", b"  ", b"11", b"aaaa", b"    "], ["<s>", "</s>"]
    ),
    "spm": vocabularies.sentencepiece(
        ["▁▁", "aa", "11", "a▁", "▁a", "aaaa", "▁▁▁▁", "a▁b", "▁", "a", "b", "1"]
    ),
    "gemma4": vocabularies.gemma4(
        ["▁▁", "aa", "11", "a▁", "▁a", "aaaa", "▁▁▁▁", "a▁b", "a\n", "\n" * 5, *"▁ab1\n"]
    ),
}


def assert_cases_pass(ids, model, cases):
    separator = b"\n__ggml_vocab_test__\n"
    texts = cases.with_suffix(".gguf.inp").read_bytes().removesuffix(separator).split(separator)
    lines = cases.with_suffix(".gguf.out").read_text().splitlines()
    assert len(texts) > 40
    for text, line in zip(texts, lines, strict=True):
        assert ids(model, text, "--no-bos", "--no-parse-special") == [*map(int, line.split())], text


@pytest.mark.parametrize("name", CORPUS)
def test_llama_cpps_cases(ids, corpus, name):
    cases = corpus / "tokenizers" / f"ggml-vocab-{name}.gguf"
    assert_cases_pass(ids, corpus_vocabulary(corpus, name), cases)


@pytest.mark.full
@pytest.mark.parametrize("name", ["gemma-4", "phi-3", "qwen35"])
def test_newer_vocabularies(ids, llama_tokenize, name):
    model = vocabularies.llama_cpps() / f"ggml-vocab-{name}.gguf"
    assert_cases_pass(ids, model, model)
    turns = "<|user|>\n a<|end|> b<|endoftext|> c<|turn>user\n<turn|>\n<|im_end|>" + "\n" * 40
    text = f"{MULTILINGUAL}{turns}{shuffled_slices(MULTILINGUAL, 1)}"
    assert ids(model, text) == json.loads(llama_tokenize(model, text, "--ids"))


def test_gemma_4_merges_within_lines_and_always_starts_with_bos(ids, llama_tokenize, tmp_path):
    keys = SMALL["gemma4"] | {"add_bos_token": False}
    model = vocabularies.write(tmp_path / "vocabulary.gguf", **keys)
    text = "".join(random.Random(5).choices([*"aaab  1\né", "\n" * 5], k=3000))
    assert ids(model, text) == json.loads(llama_tokenize(model, text, "--ids"))
    assert ids(model, "a\n") == [1, *map(keys["tokens"].index, "a\n")]


@pytest.mark.parametrize("name", CORPUS)
def test_output_is_llama_tokenizes(tokenize, llama_tokenize, corpus, name):
    model = corpus_vocabulary(corpus, name)
    text = f"{MULTILINGUAL}<|endoftext|> a<s>b<|end_of_text|>{shuffled_slices(MULTILINGUAL, 1)}"
    assert tokenize(model, text, "--show-count") == llama_tokenize(model, text, "--show-count")


@pytest.mark.parametrize("size", ["135M", pytest.param("360M", marks=pytest.mark.full)])
def test_real_models(ids, llama_tokenize, real_gguf, hf_model, size):
    model = real_gguf(size, "Q4_0")
    reference = tokenizers.Tokenizer.from_file(str(hf_model(size) / "tokenizer.json")).compile()
    texts = [
        MULTILINGUAL,
        shuffled_slices(MULTILINGUAL, 2),
        (DATA / "english.txt").read_text(),
        (CHECKOUT / "src" / "text" / "encode.c").read_text(),
        "<|im_start|>user\nHi <|im_end|><|im_end|>\n<|im_start",
    ]
    for text in texts:
        ours = ids(model, text)
        assert ours == reference.encode(text).ids
        assert ours == json.loads(llama_tokenize(model, text, "--ids"))


def test_every_pre_tokenizer(ids, llama_tokenize, tmp_path):
    # For the last two, llama.cpp approximates the letter classes beyond ASCII.
    plain = MULTILINGUAL.encode("ascii", "ignore").decode()
    keys = vocabularies.byte_level("", BYTES + substrings(MULTILINGUAL + plain, 4), ["<s>"])
    results = set()
    for names in PRE_TOKENIZERS:
        text = plain if names in PRE_TOKENIZERS[-2:] else MULTILINGUAL
        for name in names:
            model = vocabularies.write(tmp_path / "vocabulary.gguf", **keys | {"pre": name})
            assert ids(model, text) == json.loads(llama_tokenize(model, text, "--ids")), name
        results.add(tuple(ids(model, MULTILINGUAL + plain)))
    assert len(results) == len(PRE_TOKENIZERS), "the text must tell the pre-tokenizers apart"


@pytest.mark.parametrize("pre", ["gpt-4o", "tekken"])
def test_words_split_by_case_beyond_ascii(tokenize, tmp_path, pre):
    words = ["été", "Été", " ПРИВЕТмир", "Мир", " नमस्ते", " cafe\u0301s"]
    text = "".join(words)
    keys = vocabularies.byte_level(pre, BYTES + substrings(text, 100), ["<s>"])
    model = vocabularies.write(tmp_path / "vocabulary.gguf", **keys)
    assert re.findall("'(.*)'", tokenize(model, text, "--no-bos").decode()) == words


@pytest.mark.parametrize("flags", [[], ["--no-bos"], ["--no-parse-special"]], ids=str)
@pytest.mark.parametrize("kind", SMALL)
def test_special_tokens(ids, llama_tokenize, tmp_path, kind, flags):
    """Some overlap, and some are the user's, which count whatever the flags say."""
    keys = SMALL[kind]
    added = {"<t>": 4, ">b<t": 4, "\n\n": 4, "\n\n\n": 4, "<c>": 3, "<|im_end|>": 1}
    keys = keys | {
        "tokens": [*keys["tokens"], *added],
        "token_type": [*keys["token_type"], *added.values()],
        "scores": keys["scores"] + [0.0] * len(added) if "scores" in keys else None,
        "add_eos_token": True,
        "add_space_prefix": kind == "spm" and flags != ["--no-bos"],
    }
    model = vocabularies.write(tmp_path / "vocabulary.gguf", **keys)
    parts = [*added, "<s>", "</s>", "<unk>", "a", "a", "b", " ", " ", "1", "\n", "é"]
    text = "".join(random.Random(3).choices(parts, k=3000))
    assert ids(model, text, *flags) == json.loads(llama_tokenize(model, text, "--ids", *flags))


@pytest.mark.parametrize("kind", SMALL)
def test_text_is_not_normalized(ids, llama_tokenize, tmp_path, kind):
    """Qwen's files ask for NFC. This fails if llama.cpp starts to apply it."""
    keys = SMALL[kind] | {"pre": "qwen2", "normalizer.nfc": True}
    model = vocabularies.write(tmp_path / "vocabulary.gguf", **keys)
    apart = "cafe\u0301"
    assert ids(model, apart) == json.loads(llama_tokenize(model, apart, "--ids"))
    assert ids(model, apart) != ids(model, "caf\u00e9")


@pytest.mark.parametrize("kind", SMALL)
def test_any_bytes_come_back(tokenize, tmp_path, kind):
    keys = SMALL[kind] | {"add_space_prefix": False}
    model = vocabularies.write(tmp_path / "vocabulary.gguf", **keys)
    parts = [*BYTES, *[b" ", b"a", b"\0", b"\xe4\xb8", "é🙂".encode(), b"<s>"] * 30]
    data = b"".join(random.Random(4).choices(parts, k=20000))
    output = tokenize(model, data, "--no-bos", "--no-parse-special")
    assert b"".join(re.findall(rb" -> '(.+?)'\n", output, re.DOTALL)) == data


@pytest.mark.parametrize(
    "pre",
    [
        None,
        "smollm",
        "llama-bpe",
        "gpt-4o",
        *(
            pytest.param(pre, marks=pytest.mark.full)
            for pre in ["gpt-2", "default", "qwen2", "tekken"]
        ),
    ],
)
def test_a_megabyte_of_one_character(ids, tmp_path, pre):
    """Work that grew with the square of a word's length would not finish."""
    keys = SMALL["bpe"] | {"pre": pre} if pre else SMALL["spm"] | {"add_space_prefix": False}
    model = vocabularies.write(tmp_path / "vocabulary.gguf", **keys)
    sizes = [1 if token.startswith("<0x") else len(token) for token in keys["tokens"]]
    text = "".join(character * 2**20 for character in "a 1A\n")
    assert sum(sizes[token] for token in ids(model, text, "--no-bos")) == len(text)


def test_text_from_an_argument_or_a_file(palmtune, tmp_path):
    model = vocabularies.write(tmp_path / "vocabulary.gguf", **SMALL["bpe"])
    (tmp_path / "my text").write_bytes(b"aa\r\n")
    for source in [["-p", "aa\r\n"], ["-f", tmp_path / "my text"]]:
        assert palmtune("tokenize", "-m", model, "--ids", *source).stdout == "[261, 256, 13, 10]\n"
    assert palmtune("tokenize", "-m", model, "--ids", "--no-bos", "-p", "").stdout == "[]\n"
    assert palmtune("tokenize", "-m", model).returncode == 2
    assert palmtune("tokenize", "-m", model, "-p", "a", "-f", "b").returncode == 2


@pytest.mark.parametrize(
    ("kind", "changes", "cause"),
    [
        ("bpe", {"pre": "novel"}, "pre-tokenizer 'novel'"),
        ("bpe", {"pre": None}, "tokenizer.ggml.pre is missing"),
        ("bpe", {"model": "bert"}, "tokenizer 'bert'"),
        ("bpe", {"merges": None}, "tokenizer.ggml.merges is missing"),
        ("bpe", {"token_type": [1, 1]}, "2 entries for 263 tokens"),
        ("bpe", {"bos_token_id": None}, "bos_token_id is missing"),
        ("bpe", {"bos_token_id": 2**32 - 1}, "bos_token_id is 4294967295"),
        ("spm", {"bos_token_id": 2**32 - 1}, "bos_token_id is 4294967295"),
        ("bpe", {"eot_token_id": 263}, "eot_token_id is 263"),
        ("bpe", {"tokens": ["a"] * 262 + ["x" * 256]}, "special token 262 has 256 bytes"),
        ("bpe", {"tokens": ["a"] * 263}, "byte 0x62"),
        ("spm", {"scores": [0.0]}, "1 entries for 271 tokens"),
        ("spm", {"tokens": ["a"]}, "only 1 tokens"),
    ],
)
def test_a_bad_vocabulary_gets_one_line(palmtune, tmp_path, kind, changes, cause):
    model = vocabularies.write(tmp_path / "vocabulary.gguf", **SMALL[kind] | changes)
    assert_fails(palmtune("tokenize", "-m", model, "-p", "ab"), cause)
