"""`palmtune run`."""

import dataclasses
import json
import os
import pty
import re
import shutil
import signal
import tty
from pathlib import Path

import gguf
import pytest

from support.chatting import titles, troupe
from support.program import assert_fails
from support.reference import ENGLISH
from support.small_models import TINY, reciter


@pytest.fixture
def run(palmtune):
    def call(model, prompt, *flags, **options):
        return palmtune("run", "-m", model, "--raw", "-p", prompt, *flags, **options)

    return call


@pytest.fixture
def tiny(tmp_path):
    return TINY.write(tmp_path / "tiny.gguf", TINY.tensors())


def test_tune_then_run_a_trained_model(palmtune, run, real_gguf):
    model = real_gguf("135M", "Q8_0")
    question = ["The capital of France is", "--temp", 0, "-n", 8]
    assert "not tuned" in run(model, *question, check=True).stderr

    report = json.loads(palmtune("tune", model, "--quick", "--json", check=True).stdout)
    winner = report["verdict"]["winner"]
    result = run(model, *question, check=True)
    assert result.stdout.startswith(" Paris")
    assert f"{winner['kernels']} kernels, {winner['kv_type']} cache" in result.stderr
    assert f"decode with {winner['decode_threads']} thread" in result.stderr
    assert "is tuned" in result.stderr
    assert "not tuned" not in result.stderr
    assert re.search(r"read 5 tokens at [\d.]+/s, wrote 8 at [\d.]+/s", result.stderr)


def test_a_chat_written_out_stops_at_the_end_of_the_turn(run, real_gguf):
    chat = "<|im_start|>user\nWhat is the capital of Italy?<|im_end|>\n<|im_start|>assistant\n"
    result = run(real_gguf("135M", "Q8_0"), chat, "--temp", 0, "-n", 200, check=True)
    assert "Rome" in result.stdout
    assert "<|" not in result.stdout
    assert "wrote 200" not in result.stderr


def test_characters_split_across_tokens_come_out_whole(run, tmp_path):
    model = reciter(tmp_path / "model.gguf", "Aé🙂".encode() + b"\xff!")
    assert run(model, "A").stdout == "é🙂\ufffd!\n"
    assert run(model, "A", "-n", 4).stdout == "é\ufffd\n"
    assert run(model, "A", "-n", 0).stdout == "\n"


def test_a_model_cannot_command_the_terminal(run, tmp_path):
    model = reciter(tmp_path / "model.gguf", "A\x1b[2J\r\n\t\x9b!".encode())
    assert run(model, "A", text=False).stdout == "\x1b[2J\r\n\t\x9b!\n".encode()
    screen, terminal = pty.openpty()
    tty.setraw(terminal)
    run(model, "A", stdout=terminal, check=True)
    shown = b""
    while not shown.endswith(b"!\n"):
        shown += os.read(screen, 100)
    os.close(terminal)
    os.close(screen)
    assert shown.decode() == "\ufffd[2J\n\t\ufffd!\n"


def test_a_full_context_is_reported(run, tmp_path):
    result = run(reciter(tmp_path / "model.gguf", b"AB", then_end=False), "A", "-c", 32, check=True)
    assert result.stdout.startswith("BA" * 14)
    assert "context is full" in result.stderr


def test_the_printed_seed_repeats_a_run(run, tiny):
    flags = ["-n", 40, "--temp", 2]
    first, second = (run(tiny, "the", *flags, check=True) for _ in range(2))
    seeds = [re.search(r"seed (\d+)", result.stderr)[1] for result in (first, second)]
    assert seeds[0] != seeds[1]
    assert run(tiny, "the", *flags, "--seed", seeds[0]).stdout == first.stdout


def test_each_sampling_flag_has_its_effect(run, tiny, tmp_path):
    def text(model, *flags):
        return run(model, "A", "-n", 8, "--seed", 1, *flags, check=True).stdout

    greedy = text(tiny, "--temp", 0)
    assert text(tiny, "--temp", 5) != greedy
    for flag in [["--top-k", 1], ["--top-p", 0], ["--min-p", 1]]:
        assert text(tiny, "--temp", 5, *flag) == greedy

    loop = reciter(tmp_path / "loop.gguf", b"AB", then_end=False)
    for flag in ["--frequency-penalty", "--presence-penalty", "--repeat-penalty"]:
        assert not text(loop, flag, 1000).startswith("BABA")
        assert text(loop, flag, 1000, "--repeat-last-n", 1) == "BABABABA\n"


@pytest.mark.parametrize("newline", ["\r\n", "\r"], ids=["CRLF", "CR"])
def test_a_prompt_as_editors_save_it(palmtune, run, tiny, tmp_path, newline):
    saved = tmp_path / "my prompt.txt"
    saved.write_text("one\ntwo\n", encoding="utf-8-sig", newline=newline)
    flags = ["-n", 20, "--seed", 1]
    from_file = palmtune("run", "-m", tiny, "--raw", "-f", saved, *flags, check=True)
    typed = run(tiny, "one\ntwo", *flags)
    assert from_file.stdout == typed.stdout
    assert all("read 7 tokens" in result.stderr for result in (from_file, typed))


def test_text_streams_and_ctrl_c_stops_it(palmtune, tmp_path):
    model = reciter(tmp_path / "model.gguf", "A🙂".encode(), then_end=False)
    command = ["run", "-m", model, "--raw", "-p", "A", "-c", 1_000_000]
    with palmtune.start(*command, text=False, bufsize=0) as process:
        start = process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        rest, messages = process.communicate(timeout=60)
    assert process.returncode == 130
    assert re.fullmatch("(🙂A)*[🙂\ufffd]?\n", (start + rest).decode())
    assert messages.endswith(b"palmtune: stopped\n")


def test_a_full_disk_is_a_failure(run, tiny):
    with Path("/dev/full").open("w") as full:
        result = run(tiny, "the", "-n", 5, stdout=full)
    assert result.returncode == 1
    assert "cannot write to standard output" in result.stderr


def test_a_message_goes_through_the_chat_template(palmtune, run, real_gguf):
    model, flags = real_gguf("135M", "Q8_0"), ["--temp", 0, "-n", 16]
    system, question = "Your name is Zorblat.", "What is your name?"
    turns = f"<|im_start|>system\n{system}<|im_end|>\n<|im_start|>user\n{question}<|im_end|>\n"
    written_out = run(model, turns + "<|im_start|>assistant\n", *flags, check=True)
    assert "Zorblat" in written_out.stdout
    for more in [[], ["--no-speculation"]]:
        result = palmtune("run", "-m", model, "-sys", system, "-p", question, *flags, *more)
        assert result.stdout == written_out.stdout


def test_an_answer_follows_a_json_schema(palmtune, real_gguf):
    city = {"city": {"enum": ["Paris", "Rome"]}}
    schema = {"type": "object", "properties": city, "required": ["city"]}
    question = ["-p", "Which city is the capital of Italy?", "-j", json.dumps(schema), "--temp", 0]
    result = palmtune("run", "-m", real_gguf("135M", "Q8_0"), *question, "-n", 40, check=True)
    assert json.loads(result.stdout) == {"city": "Rome"}


def test_thinking_goes_to_standard_error_and_nothing_is_stored(palmtune, tmp_path):
    model = troupe(tmp_path / "model.gguf")
    result = palmtune("run", "-m", model, "-p", "A secret. " * 300 + "~", check=True)
    assert result.stdout == "Seen.\n"
    assert result.stderr.startswith("Let me see.\n")
    assert not list(palmtune.home.rglob("*.state"))
    assert titles(palmtune) == []


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--raw", "-sys", "x"], "need the chat template"),
        (["--raw", "-j", "{}"], "need the chat template"),
        (["-j", "{"], "expected JSON"),
        (["--top-p", 2], "from 0 to 1, not '2'"),
        (["-n", -2], "from -1 to 2147483647, not '-2'"),
    ],
)
def test_wrong_usage(palmtune, flags, words):
    result = palmtune("run", "-m", "m", "-p", "Hello", *flags)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr


def with_tensor_type(path, number):
    reader = gguf.GGUFReader(path, "r+")
    reader.tensors[0].field.parts[-2][0] = number
    reader.data.flush()


def with_nan_in(path, name):
    tensors = TINY.tensors()
    tensors[name].flat[-1] = float("nan")
    TINY.write(path, tensors)


def with_infinite_scale(path):
    shutil.copy(dataclasses.replace(TINY, quant="Q4_0").path, path)
    reader = gguf.GGUFReader(path, "r+")
    next(t for t in reader.tensors if t.name == "blk.0.attn_k.weight").data[3, :2] = (0, 0x7C)
    reader.data.flush()


BAD_MODELS = {
    "ffn_up.weight has a value that is not": lambda path: with_nan_in(path, "blk.1.ffn_up.weight"),
    "output_norm.weight has a value": lambda path: with_nan_in(path, "output_norm.weight"),
    "attn_k.weight has a value that is not": with_infinite_scale,
    "No such file": lambda path: path.unlink(),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-100]),
    "not a GGUF file": lambda path: path.write_text("<!DOCTYPE html>\n<html>Not found</html>\n"),
    "'mamba'": lambda path: dataclasses.replace(TINY, family="mamba").write(path, TINY.tensors()),
    "token_embd.weight has the unknown type 200": lambda path: with_tensor_type(path, 200),
    "token_embd.weight has the type Q2_K": lambda path: with_tensor_type(path, 10),
    "pre-tokenizer 'novel'": lambda path: TINY.write(
        path, TINY.tensors(), model="gpt2", pre="novel"
    ),
}


@pytest.mark.parametrize("cause", BAD_MODELS)
def test_a_bad_model_gets_one_line(run, tiny, cause):
    BAD_MODELS[cause](tiny)
    assert_fails(run(tiny, "the"), cause, str(tiny))


def test_a_prompt_longer_than_the_context_gets_one_line(palmtune, run, tiny):
    prompt = ENGLISH.read_text()
    tokens = json.loads(palmtune("tokenize", "-m", tiny, "-p", prompt, "--ids").stdout)
    assert_fails(run(tiny, prompt, "-c", 96), f"{len(tokens)} tokens", "96")
    palmtune("tune", tiny, "--quick", check=True)
    assert_fails(run(tiny, prompt, "-c", 96), f"{len(tokens)} tokens", "96")


def test_an_empty_file_is_no_message(palmtune, tiny, tmp_path):
    (tmp_path / "empty.txt").touch()
    assert_fails(palmtune("run", "-m", tiny, "-f", tmp_path / "empty.txt"), "the message is empty")


def test_an_empty_prompt_needs_a_start_token(run, tiny):
    assert run(tiny, "", "-n", 3).returncode == 0
    assert_fails(run(TINY.write(tiny, TINY.tensors(), add_bos_token=False), ""), "empty")
