"""The llama.cpp engine on real builds, with the native engine as its reference."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

import gguf
import numpy as np
import pytest

from support import llama_builds, small_models, vocabularies
from support.engines import Driver, EngineError, ids, pieces
from support.reference import run_llama
from support.small_models import TINY, VOCABULARY

PROMPT = [1, *range(270, 290)]


def byte_token(byte):
    return VOCABULARY["tokens"].index(f"<0x{byte:02X}>")


@pytest.fixture(scope="module")
def open_engine(tmp_path_factory):
    """A driver that closes with its `with`. Its folder is too long for a socket's address."""

    @contextlib.contextmanager
    def start(server, model, workers=None, **config):
        environment = llama_builds.LAVAPIPE if "Vulkan" in config.get("device", "") else {}
        with contextlib.closing(Driver(environment)) as driver:
            driver.build = server and driver.inspect(server=server, workers=workers)
            folder = tmp_path_factory.mktemp("engine") / ("long name " * 12)
            driver.info = driver.prepare(model=model, folder=folder, workers=workers)
            driver.footprint = driver.configure(**config)
            yield driver

    return start


@pytest.fixture(scope="module")
def running(open_engine, llama_server):
    with open_engine(llama_server, TINY.path) as driver:
        yield driver


@pytest.fixture
def engine(running):
    running.configure()
    return running


@pytest.fixture
def native(open_engine):
    with open_engine(None, TINY.path) as driver:
        yield driver


def llama_tokens(model, text):
    command = ["-m", model, "-p", text, "--ids", "--log-disable", "--no-escape"]
    return run_llama("llama-tokenize", *command, until=r"\]").splitlines()[-1]


def log_softmax(answer):
    logits = np.array([row for _, row in answer["rows"]])
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


def assert_same_predictions(one, other):
    exact, found = (log_softmax(e.score(tokens=PROMPT, first=17)) for e in (one, other))
    assert exact.shape == found.shape == (4, len(VOCABULARY["tokens"]))
    assert np.sum(np.exp(exact) * (exact - found), axis=1).max() < 2e-3


def test_it_describes_and_scores_as_the_native_engine_does(engine, native):
    assert engine.info == native.info
    assert engine.footprint["cache"] == native.footprint["cache"]
    assert_same_predictions(native, engine)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"max_tokens": 0},
        {"max_tokens": 1},
        {"stop_after": 3, "biased": 300, "bias": 100},
        {"presence_penalty": 50},
        {"biased": 1, "bias": 100},
        {"biased": 2, "bias": 100},
        {"biased": 2, "bias": 100, "never_ends": True},
        {"biased": 300, "bias": 100, "tokens": [5] * 126},
        {"biased": 300, "bias": 100, "tokens": [5] * 128},
    ],
    ids=lambda settings: str(settings)[:50],
)
def test_replies_and_reports_are_the_native_engines(engine, native, settings):
    call = {"tokens": PROMPT} | settings
    for reused in [0, len(call["tokens"]) - 1]:
        assert engine.generate(**call) == native.generate(**call) | {"reused": reused}
        assert engine.text() == native.text()


def test_logprobs_are_the_models_own_for_every_token(engine, native):
    call = {"tokens": PROMPT, "max_tokens": 24, "temperature": 1.5, "seed": 3}
    reply = engine.generate(**call, alternatives=3)
    assert any(piece >= b"\xc2" for piece in pieces(reply)), "no token was held back"
    exact = log_softmax(native.score(tokens=PROMPT + ids(reply), first=len(PROMPT) - 1))
    for token, row in zip(reply["written"], exact, strict=False):
        assert [o["logprob"] for o in token["top"]] == pytest.approx(sorted(row)[:-4:-1], abs=0.05)
        for option in [token, *token["top"]]:
            assert option["logprob"] == pytest.approx(row[option["id"]], abs=0.05)


def test_a_seed_repeats_a_reply(engine):
    def reply(seed):
        engine.configure()
        return ids(engine.generate(tokens=PROMPT, temperature=2, seed=seed))

    assert reply(2**32 - 1) == reply(2**32 - 1) != reply(7)


def test_a_grammar_holds_and_writes_no_control_token(engine):
    reply = engine.generate(tokens=PROMPT, grammar='root ::= "<s>" | "x"', biased=1, bias=100)
    assert b"".join(pieces(reply)) in {b"<s>", b"x"}
    assert (1 in ids(reply), reply["finish"]) == (False, "end")
    with pytest.raises(EngineError, match="grammar"):
        engine.generate(tokens=PROMPT, grammar="root ::= (")
    assert engine.generate(tokens=PROMPT)["generated"] == 8


def test_split_characters_and_bad_bytes_come_a_token_at_a_time(open_engine, llama_server, tmp_path):
    text = "aÀ🦩".encode() + b"\xff\xa0\xe2Z\xe4"
    with open_engine(llama_server, small_models.reciter(tmp_path / "m.gguf", text)) as engine:
        for count in range(1, len(text) + 1):
            reply = engine.generate(tokens=[byte_token(text[0])], max_tokens=count)
            assert pieces(reply) == [bytes([byte]) for byte in text[1 : count + 1]]
            assert ids(reply) == [*map(byte_token, text[1 : count + 1])]
            assert reply["finish"] == ("end" if count == len(text) else "max_tokens")
        # This model ends its reply at once, yet all of a trial is decoded.
        assert all(engine.measure(decode=20)["each"])


def test_trials_read_what_they_time(engine, native):
    for trial in [{"prefill": 70}, {"depth": 30, "prefill": 20, "decode": 78}, {"decode": 128}] * 2:
        times = engine.measure(**trial)
        assert (times["prefill"] > 0) == ("prefill" in trial)
        assert len(times["each"]) == trial.get("decode", 0)
        assert sum(times["each"]) == pytest.approx(times["decode"])
    for each in (engine, native):
        each.measure(depth=9, prefill=5)
    assert engine.text() == native.text()


def test_a_cancelled_prompt_leaves_the_server_running(engine):
    engine.configure(context=1024, batch=1)
    with pytest.raises(EngineError, match="cancelled"):
        engine.generate(tokens=[7] * 1000, cancel="reading the prompt", cancel_at=0.01)
    children = engine.children()
    assert engine.generate(tokens=[7] * 1024)["finish"] == "context"
    assert engine.children() == children != []


def test_state_survives_the_server_and_only_our_own_is_taken(engine, native, tmp_path):
    path = tmp_path / "state"
    reply = engine.generate(tokens=PROMPT, biased=300, bias=100)
    text = engine.text()
    engine.save(path=path)
    assert not engine.relieve(available=500)["released"]
    assert engine.relieve(available=1)["released"]
    assert (engine.children(), engine.text()["tokens"]) == ([], [])

    good = path.read_bytes()
    for bad in [good[:20], good[:-1], good[:-9] + bytes([good[-9] ^ 1]) + good[-8:]]:
        path.write_bytes(bad)
        with pytest.raises(EngineError, match="damaged"):
            engine.restore(path=path)
    native.generate(tokens=PROMPT)
    native.save(path=path)
    with pytest.raises(EngineError, match="another engine's"):
        engine.restore(path=path)

    path.write_bytes(good)
    engine.restore(path=path)
    assert engine.text() == text
    resumed = engine.generate(tokens=PROMPT + ids(reply))
    assert resumed["reused"] == len(text["tokens"])
    assert ids(resumed) == ids(native.generate(tokens=PROMPT + ids(reply)))
    engine.configure(q8=True)
    with pytest.raises(EngineError, match="kind of KV cache"):
        engine.restore(path=path)


def test_each_phase_has_its_cores(engine):
    first, *_, last = sorted(os.sched_getaffinity(0)) * 2
    engine.configure(prefill_cpus=str(first), decode_cpus=str(last))
    for count, core in [(0, first), (4, last)]:
        engine.generate(tokens=PROMPT, max_tokens=count, biased=300, bias=100)
        assert os.sched_getaffinity(*engine.children()) == {core}


@pytest.mark.parametrize("layers", [1, pytest.param(999, marks=pytest.mark.full)])
def test_vulkan_predicts_what_the_cpu_does(open_engine, llama_server, native, layers):
    with open_engine(llama_server, TINY.path, device="Vulkan0", layers=layers) as engine:
        assert [*engine.build["devices"]] == ["Vulkan0"]
        assert_same_predictions(native, engine)


def test_a_model_runs_split_across_two_workers(open_engine, native, tmp_path):
    logs = [tmp_path / "first.log", tmp_path / "second.log"]
    server = llama_builds.server("debian")
    with llama_builds.rpc_worker(logs[0]) as first, llama_builds.rpc_worker(logs[1]) as second:
        workers = f"{first},{second}"
        with open_engine(server, TINY.path, workers, device="RPC0,RPC1") as engine:
            assert [kind for kind, *_ in engine.build["devices"].values()] == ["RPC", "RPC"]
            assert engine.footprint["weights"] < engine.info["weight_bytes"] / 2
            assert_same_predictions(native, engine)
    assert all("graph_compute" in log.read_text() for log in logs)


def test_a_mixture_of_experts_is_described_and_run(open_engine, llama_server, tmp_path):
    model = small_models.mixture_of_experts(tmp_path / "m.gguf")
    with open_engine(llama_server, model, q8=True, flash=True) as engine:
        assert engine.children() == []
        matrices = 4 * 64 * 64 + 4 * 64 + 2 * 3 * 64 * 64
        assert (engine.info["products"], engine.info["kv_bytes"]) == (2 * matrices, 2 * 2 * 64 * 2)
        assert engine.generate(tokens=PROMPT, biased=2, bias=-100)["generated"] == 8


def test_a_recurrent_model_goes_back_and_resumes(open_engine, llama_server, tmp_path):
    with open_engine(llama_server, small_models.recurrent(tmp_path / "m.gguf")) as engine:
        assert (engine.info["kv_bytes"], engine.footprint["cache"] > 0) == (0, True)
        call = {"tokens": PROMPT, "alternatives": 1}
        cold = ids(engine.generate(**call))
        for _ in range(2):
            assert ids(engine.generate(tokens=PROMPT, max_tokens=1)) == cold[:1]
        engine.generate(tokens=PROMPT + cold + PROMPT)
        engine.save(path=tmp_path / "state")
        for _ in range(2):
            assert engine.measure(depth=20, prefill=10, decode=3)["prefill"] > 0
        engine.restore(path=tmp_path / "state")
        assert ids(engine.generate(**call)) == cold


def test_layers_may_differ_and_any_type_is_sized(open_engine, tmp_path):
    sizes = replace(TINY, width=256, heads=4, feed_forward=256)
    model = replace(sizes, quant="Q3_K").path
    server = llama_builds.server("debian")
    with open_engine(server, model) as engine:
        assert 0.9 < engine.info["weight_bytes"] / model.stat().st_size < 1
        assert engine.generate(tokens=PROMPT, biased=2, bias=-100)["generated"] == 8

    odd = replace(TINY, family="unheard", keys={"attention.head_count_kv": [0, 3]})
    with open_engine(server, odd.write(tmp_path / "m.gguf", TINY.tensors())) as engine:
        assert engine.info["kv_bytes"] == 3 * 64 * 2 * 2
        with pytest.raises(EngineError, match=r"exited.*unknown model architecture: 'unheard'"):
            engine.load()


def test_a_vocabulary_that_we_lack_keeps_messages_plain(open_engine, llama_server, tmp_path):
    size = len(VOCABULARY["tokens"])
    words = [bytes([byte]) for byte in range(256)] + [b"th", b"in", b"thin", b"12", b"<t"]
    words += [b"\x01%c" % i for i in range(size - len(words) - 3)]
    keys = vocabularies.byte_level("tekken", words, ["<s>", "<think>", "</s>"])
    keys["token_type"][-2] = 4
    bos, think, eos = range(size - 3, size)
    model = TINY.write(tmp_path / "m.gguf", TINY.tensors(), **keys, scores=None)

    text = "<think>thin 1234 é</s>\n"
    with open_engine(llama_server, model) as engine:
        tokens = engine.tokenize(text=text, add_special=True, parse_special=True)["tokens"]
        assert str(tokens) == llama_tokens(model, text)
        assert (tokens[:2], eos in tokens) == ([bos, think], True)

        plain = "\0" * 3 + "\1" * len(text.encode())
        options = {"parse_special": True, "plain": plain, "markup": "<think>"}
        first, *rest = engine.tokenize(text="<s>" + text, **options)["tokens"]
        assert (first, b"".join(words[token] for token in rest)) == (bos, text.encode())


@pytest.mark.parametrize("name", ["Phi-3.5-mini", "Other"])
def test_phi_3_drops_white_space_after_special_tokens(palmtune, tmp_path, name):
    writer = gguf.GGUFWriter(model := tmp_path / "m.gguf", "llama")
    writer.add_name(name)
    keys = vocabularies.sentencepiece(["▁", "a", "<|endoftext|>", "<|user|>"])
    keys["token_type"][-2:] = [int(gguf.TokenType.CONTROL)] * 2
    vocabularies.add_keys(writer, "tokenizer.ggml", keys)
    vocabularies.finish(writer)
    (text := tmp_path / "text").write_text("<s> a <|user|>\n a</s> <|endoftext|> a<|user|> ")
    ours = palmtune("tokenize", "-m", model, "-f", text, "--ids", check=True)
    assert ours.stdout.strip() == llama_tokens(model, text.read_text())


def test_it_listens_in_a_private_folder_and_on_no_port(engine):
    engine.load()
    child = Path("/proc", *map(str, engine.children()))
    files = {str(link.readlink()) for link in (child / "fd").iterdir()}

    def owned(tables, column):
        rows = [row for table in child.glob(tables) for row in table.read_text().splitlines()]
        return [row for row in rows if f"socket:[{row.split()[column]}]" in files]

    assert owned("net/tcp*", 9) == []
    assert any(row.endswith(" server.sock") for row in owned("net/unix", 6))
    assert (child / "cwd").stat().st_mode & 0o777 == 0o700
