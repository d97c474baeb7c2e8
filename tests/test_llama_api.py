"""The API on the llama.cpp engine, with each real build."""

import subprocess
import sys

import pytest

from support import chatting, llama_builds, small_models
from support.actor import actor
from support.places import CHECKOUT
from support.scripted import TEMPLATE
from support.server import serving
from support.waiting import children_of, is_gone, wait_until

SAMPLE = "split or stop_string or json_object"


@pytest.mark.parametrize(
    "selection",
    [
        pytest.param(["tests/test_api.py", "-k", SAMPLE], id="sample"),
        pytest.param(
            ["tests/test_api.py", "tests/test_serve.py"], id="all", marks=pytest.mark.full
        ),
    ],
)
def test_the_apis_own_tests_pass(llama_server, selection, tmp_path):
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    command += [f"--basetemp={tmp_path / 't'}", f"--llama-server={llama_server}", *selection]
    result = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout


def test_a_mixture_of_experts_chats_by_itself(palmtune, llama_server, tmp_path):
    model = small_models.mixture_of_experts(tmp_path / "experts.gguf", chat_template=TEMPLATE)
    palmtune("backend", "add", "mine", llama_server, check=True)
    messages = [{"role": "user", "content": "Hello"}]
    with serving(palmtune, "-m", model, "-t", 1) as server:
        for _ in range(2):
            reply = server.client.chat.completions.create(
                model="", messages=messages, max_tokens=6, logit_bias={"300": 100}
            )
            text = reply.choices[0].message.content
            assert text == small_models.VOCABULARY["tokens"][300].replace("▁", " ") * 6
            messages += [{"role": "assistant", "content": text}, messages[0]]
        assert reply.timings["cache_n"] > 0


def test_another_architecture_has_the_terminal_tools_and_saved_state(
    palmtune, llama_server, tmp_path
):
    model = actor(tmp_path / "actor.gguf", chatting.LINES, family="internlm2")
    palmtune("backend", "add", "mine", llama_server, check=True)
    with chatting.Terminal(palmtune, model, "--tools", "on", "-t", 1) as terminal:
        assert "result: 391" in terminal.say("Work it out*")
    assert palmtune("chat", "--continue", "-t", 1, input="Fine?").stdout == "Yes, é🙂\n"
    *_, before, _, after = chatting.stored(palmtune)["messages"]
    assert after["reply"]["cached_tokens"] > before["reply"]["prompt_tokens"] * 7 / 8


def test_after_kill_9_no_server_remains_and_deleting_a_chat_removes_its_folder(palmtune, tmp_path):
    palmtune("chat", chatting.troupe(tmp_path / "actor.gguf"), input="Hi.", check=True)
    palmtune("backend", "add", "mine", llama_builds.server("debian"), check=True)
    flags = ["-m", small_models.TINY.path, "--engine", "mine", "--port", 0, "-t", 1]
    with palmtune.start("serve", *flags) as process:
        try:
            assert process.stdout.readline()
            (child,) = children_of(process.pid)
        finally:
            process.kill()
    wait_until(lambda: is_gone(child))
    (folder,) = palmtune.home.rglob("llama-server-*")
    palmtune("chats", "delete", 1, check=True)
    assert not folder.exists()
