"""Each family through the interfaces that people use: tune, the API, the console and a phone."""

import json
from dataclasses import replace

import numpy as np
import pytest

from support.android import Traced
from support.console import console_of
from support.family_models import MODELS
from support.program import EMULATED_TIERS, assert_fails
from support.server import serving
from support.small_models import VOCABULARY

# Like Qwen3.5's, it opens a reply with text that the history then lacks.
TEMPLATE = (
    "{% for message in messages %}[{{ message.role }}]{{ message.content }}{{ eos_token }}"
    "{% endfor %}[assistant]~~"
)
SYSTEM = {"role": "system", "content": "no train has a seat in the rain " * 6}
# In this context a window is a ring of 192 positions.
FLAGS = ["-c", 1024, "-b", 64, "-t", 1]
TAIL = 9  # The tokens that are always read again.


@pytest.fixture
def model(tmp_path, family):
    plan = replace(MODELS[family], keys=MODELS[family].keys | {"context_length": 1024})
    return plan.write(tmp_path / f"{family}.gguf", plan.tensors(), chat_template=TEMPLATE)


def user(text):
    return {"role": "user", "content": text}


def ask(server, messages, tokens=8):
    """Greedy, and with no token that ends the reply."""
    return server.client.with_options(timeout=300).chat.completions.create(
        model="",
        messages=messages,
        temperature=0,
        max_tokens=tokens,
        logprobs=True,
        logit_bias={"2": -100},
    )


def logprobs(reply):
    return [(token.token, token.logprob) for token in reply.choices[0].logprobs.content]


def cached(reply):
    return reply.usage.prompt_tokens_details.cached_tokens


def cold(palmtune, model, messages):
    with serving(palmtune, "-m", model, *FLAGS, "--no-saved-state") as server:
        reply = ask(server, messages)
    assert cached(reply) == 0
    return logprobs(reply)


@pytest.mark.parametrize("family", MODELS)
def test_turns_and_regenerating_read_only_the_tail(palmtune, model):
    messages, earlier = [SYSTEM], 0
    with serving(palmtune, "-m", model, *FLAGS, "--no-saved-state") as server:
        for turn in range(3):
            messages += [{"role": "assistant", "content": "so it is"}] if turn else []
            messages.append(user(f"and then, on day {turn}?"))
            reply = ask(server, messages)
            assert cached(reply) >= earlier - TAIL
            earlier = reply.usage.prompt_tokens
        again = ask(server, messages)
    assert cached(again) == earlier - TAIL
    assert logprobs(reply) == logprobs(again) == cold(palmtune, model, messages)


@pytest.mark.parametrize("family", ["gemma3", "gemma4", "qwen35", "lfm2"])
def test_a_system_prompt_outlasts_a_long_reply_and_a_restart(palmtune, model):
    second, third = ([SYSTEM, user(text)] for text in ["where is it?", "is it late?"])
    with serving(palmtune, "-m", model, *FLAGS) as server:
        assert ask(server, [SYSTEM, user("tell it all")], 300).usage.completion_tokens == 300
        reply = ask(server, second)
        server.process.terminate()
        server.process.wait()
    with serving(palmtune, "-m", model, *FLAGS) as server:
        restarted = ask(server, third)
    for messages, found in [(second, reply), (third, restarted)]:
        assert cached(found) > 100
        assert logprobs(found) == cold(palmtune, model, messages)


@pytest.mark.parametrize(
    "family", [pytest.param(f, marks=[] if f == "qwen35" else pytest.mark.full) for f in MODELS]
)
def test_it_is_tuned_and_chats_in_the_console(palmtune, model):
    arms = json.loads(palmtune("tune", model, "--quick", "--json", check=True).stdout)["arms"]
    assert len(arms) > 1
    assert all(arm["rejection"] is None for arm in arms)
    palmtune("import", model, check=True)
    with console_of(palmtune) as console:
        chat = console.say("tell it all", settings={"max_tokens": 4})["chat"]
        *_, last = console(f"GET /api/chats/{chat}")["messages"]
    assert last["role"] == "assistant"
    assert last["reply"]["prompt_tokens"] > 0


@pytest.mark.parametrize(
    ("family", "core"),
    [(family, [*EMULATED_TIERS.values()][place % 3]) for place, family in enumerate(MODELS)],
)
def test_the_phones_executable_answers_as_this_one_does(palmtune, android_program, model, core):
    flags = ["run", "-m", model, "-p", "is it late?", "-n", 6, "--temp", 0, *FLAGS]
    phone = Traced(palmtune.home, core, executable=android_program)
    answers = [
        program(*flags, check=True, errors="replace").stdout for program in (phone, palmtune)
    ]
    assert answers[0] == answers[1]
    assert answers[0].strip()


def continuation(palmtune, path):
    flags = ["--raw", "-p", "is it late?", "-n", 12, "--temp", 0, "-t", 1, "--engine", "native"]
    return palmtune("run", "-m", path, *flags, errors="replace")


def test_a_deltanets_inputs_may_come_joined(palmtune, tmp_path):
    plan = MODELS["qwen35"]
    tensors = plan.tensors()
    apart = continuation(palmtune, plan.write(tmp_path / "apart.gguf", tensors))
    for joined, parts in [
        ("attn_qkv_gate", ["attn_qkv", "attn_gate"]),
        ("ssm_beta_alpha", ["ssm_beta", "ssm_alpha"]),
    ]:
        halves = [tensors.pop(f"blk.0.{part}.weight") for part in parts]
        tensors[f"blk.0.{joined}.weight"] = np.concatenate(halves)
    assert apart.returncode == 0
    assert continuation(palmtune, plan.write(tmp_path / "j.gguf", tensors)).stdout == apart.stdout
    del tensors["blk.0.ssm_beta_alpha.weight"]
    assert_fails(continuation(palmtune, plan.write(tmp_path / "cut.gguf", tensors)), "layer 0")


def test_a_suppressed_token_is_never_written(palmtune, tmp_path):
    plan = MODELS["gemma4"]
    others = [token for token, text in enumerate(VOCABULARY["tokens"]) if text != "ta"]
    path = plan.write(tmp_path / "one.gguf", plan.tensors(), suppress_tokens=others)
    assert continuation(palmtune, path).stdout.strip() == "ta" * 12
