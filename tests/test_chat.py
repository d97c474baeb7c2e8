"""`palmtune chat` and `palmtune chats`, from scripts."""

import contextlib
import datetime
import json
import random
import re
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest

from support.actor import CHATML
from support.chatting import call, contents, stored, titles, troupe
from support.places import CHECKOUT
from support.program import assert_fails
from support.small_models import TINY

ALTERNATING = (
    "{% for m in messages if m.role != 'system' %}"
    "{% if (m.role == 'user') != (loop.index0 is even) %}"
    "{{ raise_exception('roles must alternate') }}{% endif %}{% endfor %}" + CHATML
)
WITH_TOOLS = (
    "{{ tools | tojson if tools }}{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{% for c in m.tool_calls or [] %}"
    "<tool_call>\n{{ c.function | tojson }}\n</tool_call>{% endfor %}"
    "<|im_end|>\n{% endfor %}{{ '<|im_start|>assistant\n' if add_generation_prompt }}"
)


@pytest.fixture
def model(tmp_path):
    return troupe(tmp_path / "model.gguf")


def database(palmtune):
    return contextlib.closing(sqlite3.connect(palmtune.home / "palmtune.db"))


@pytest.mark.parametrize(
    "offline",
    [pytest.param(False, marks=pytest.mark.full), True],
    ids=["online", "with no network"],
)
def test_a_sensible_conversation(palmtune, real_gguf, offline):
    isolated = ["unshare", "-rn"] if offline else []
    if subprocess.run([*isolated, "true"], check=False).returncode:
        pytest.skip("this system refuses network namespaces")
    palmtune("import", real_gguf("135M", "Q8_0"), check=True)
    result = subprocess.run(
        [*isolated, *palmtune.command, "chat", "--temp", "0", "-n", "30"],
        input="What is the capital of France?\nWhat river flows through that city?\n",
        env={"PALMTUNE_HOME": palmtune.home, "PATH": "/usr/bin:/bin"},
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    first, second = stored(palmtune)["messages"][1::2]
    assert "Paris" in first["content"]
    assert "Seine" in second["content"]
    assert result.stdout == f"{first['content']}\n{second['content']}\n"
    assert second["reply"]["cached_tokens"] >= first["reply"]["prompt_tokens"]
    assert (
        min(second["reply"][x] for x in ["tokens", "tokens_per_second", "first_token_seconds"]) > 0
    )


def test_thirty_turns_in_a_context_of_256(palmtune, real_gguf):
    lines = [f"Say the number {n}." for n in range(29)] + ["What is your name?"]
    flags = ["-c", 256, "-n", 12, "--temp", 0, "-sys", "Your name is Zorblat."]
    model = real_gguf("135M", "Q8_0")
    result = palmtune("chat", model, *flags, input="\n".join(lines), check=True)
    replies = stored(palmtune)["messages"][1::2]
    assert len(replies) == 30
    assert all(reply["content"] and reply["reply"]["prompt_tokens"] < 256 for reply in replies)
    assert "Zorblat" in replies[-1]["content"]
    dropped = [reply["reply"]["dropped_turns"] for reply in replies]
    assert dropped[0] == 0
    assert dropped[-1] > 15
    told = re.findall(r"context of 256 tokens left out the first (\d+) turn", result.stderr)
    assert told == [str(count) for count in dropped if count]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"], ids=["LF", "CRLF", "CR"])
def test_each_line_is_a_message(palmtune, model, newline):
    text = "\ufeffOne.\n\n \nTwo é?\n/delete 1.".replace("\n", newline)
    result = palmtune("chat", model, input=text.encode(), text=False, check=True)
    assert result.stdout.decode() == "Noted well.\nYes, é🙂\nNoted well.\n"
    assert contents(palmtune)[::2] == ["One.", "Two é?", "/delete 1."]


@pytest.mark.parametrize(
    ("text", "words"),
    [(b"caf\xe9", b"not UTF-8"), (b"H\0i\0", b"not UTF-8"), (b"x" * (5 << 20), b"4194304 bytes")],
    ids=["Latin-1", "UTF-16", "too long"],
)
def test_bad_input_gets_one_line(palmtune, model, text, words):
    result = palmtune("chat", model, input=text, text=False)
    assert (result.returncode, result.stdout, result.stderr.count(b"\n")) == (1, b"", 1)
    assert words in result.stderr
    assert titles(palmtune) == []


def test_choosing_the_model(palmtune, model, tmp_path):
    assert_fails(palmtune("chat"), "palmtune pull smollm2-360m")
    assert_fails(palmtune("chat", "--continue"), "no chats yet")
    assert_fails(palmtune("chat", "--open", 3), "no chat 3")
    palmtune("chat", model.name, cwd=tmp_path, input="Hi.", check=True)
    assert palmtune("chat", "--open", 1, input="Again?", check=True).stdout == "Yes, é🙂\n"
    moved = model.rename(tmp_path / "moved.gguf")
    assert_fails(palmtune("chat", "--continue", input="Lost?"), "model.gguf")
    palmtune("chat", moved, "--continue", input="Found?", check=True)
    assert contents(palmtune)[::2] == ["Hi.", "Again?", "Found?"]


def test_a_stand_in_is_never_the_default(palmtune):
    palmtune("fit", "shape:smollm2-135m:Q4_0", check=True)
    (palmtune.home / "models").mkdir()
    next(palmtune.home.glob("cache/**/*.gguf")).rename(palmtune.home / "models/noise.gguf")
    assert_fails(palmtune("chat", input="Hi."), "no model to use")


def test_thinking_is_kept_apart_and_can_be_turned_off(palmtune, tmp_path):
    template = CHATML + "{{ raise_exception('told not to think') if enable_thinking is false }}"
    model = troupe(tmp_path / "model.gguf", template)
    result = palmtune("chat", model, input="Think~", check=True)
    assert result.stdout == "Seen.\n"
    assert "Let me see." in result.stderr
    reply = stored(palmtune)["messages"][1]
    assert (reply["reasoning_content"], reply["content"]) == ("Let me see.", "Seen.")
    assert_fails(palmtune("chat", model, "--reasoning", "off", input="Think~"), "told not to think")


def test_tools_are_on_if_the_template_knows_of_them(palmtune, model, tmp_path):
    palmtune("chat", model, input="17 times 23*", check=True)
    assert [m["role"] for m in stored(palmtune)["messages"]] == ["user", "assistant"]

    trained = troupe(tmp_path / "trained.gguf", WITH_TOOLS)
    start = datetime.datetime.now(datetime.UTC).replace(microsecond=0)
    result = palmtune("chat", trained, input="17 times 23*\nWhen@", env={"TZ": "XST-5:30"})
    assert result.stdout == "That is the result.\n" * 2
    _, asked, answered, _, _, _, date, _ = stored(palmtune, 2)["messages"]
    assert asked["tool_calls"][0]["function"]["arguments"] == {"expression": "17*23"}
    assert (answered["content"], answered["tool_call_id"]) == ("391", asked["tool_calls"][0]["id"])
    told = datetime.datetime.strptime(date["content"], "%A, %Y-%m-%d %H:%M:%S %z")
    assert start <= told <= datetime.datetime.now(datetime.UTC)
    assert told.utcoffset() == datetime.timedelta(hours=5.5)

    result = palmtune("chat", "--continue", "--tools", "off", input="Done?", check=True)
    assert result.stdout == "Yes, é🙂\n"


def test_a_model_that_only_calls_tools_is_stopped(palmtune, tmp_path):
    model = troupe(tmp_path / "model.gguf", **{">": [call("calculate", expression="1/0")]})
    palmtune("chat", model, "--tools", "on", input="Go*", check=True)
    results = [m["content"] for m in stored(palmtune)["messages"] if m["role"] == "tool"]
    assert len(results) == 4
    assert results[-1].startswith("error: the value is undefined")


def test_a_call_that_is_cut_short_is_not_run(palmtune, tmp_path):
    cut = call("calculate", expression="1+1").split("1+1")
    model = troupe(tmp_path / "model.gguf", WITH_TOOLS, **{"*": cut})
    palmtune("chat", model, "-n", 1, input="Go*\nFine?", check=True)
    assert contents(palmtune) == ["Go*", "", "Fine?", "Yes"]


def test_a_template_that_demands_alternation_stays_usable(palmtune, tmp_path):
    model = troupe(tmp_path / "model.gguf", ALTERNATING)
    with palmtune.start("chat", model, "-c", 500_000, stdin=subprocess.PIPE) as process:
        print("Sing!", file=process.stdin, flush=True)
        process.stdout.read(1)
        process.kill()
    assert contents(palmtune) == ["Sing!"]
    assert palmtune("chat", "--continue", "-n", 0, input="Hush.", check=True).stdout == "\n"
    assert (
        palmtune("chat", "--continue", "-n", -1, input="There?", check=True).stdout == "Yes, é🙂\n"
    )


def test_ctrl_c_ends_a_script_and_keeps_the_reply(palmtune, model):
    with palmtune.start("chat", model, "-c", 500_000, stdin=subprocess.PIPE) as process:
        print("Sing!\nNever sent.", file=process.stdin, flush=True)
        start = process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        shown = start + process.stdout.read()
    assert process.returncode == 130
    assert [text.strip() for text in contents(palmtune)] == ["Sing!", shown.strip()]


def test_a_full_disk_is_a_failure(palmtune, model):
    with Path("/dev/full").open("w") as full:
        result = palmtune("chat", model, "-c", 500_000, input="Sing!\nMore.", stdout=full)
    assert result.returncode == 1
    assert "cannot write to standard output" in result.stderr
    assert len(contents(palmtune)) == 2


def test_kill_9_at_any_moment_loses_no_finished_message(palmtune, model):
    rng = random.Random(6)
    palmtune("chat", model, "--tools", "on", input="Start.", check=True)
    kept = contents(palmtune)
    for run in range(25):
        lines = [f"Message {run} {i}{rng.choice('.?*')}" for i in range(40)]
        with palmtune.start("chat", "--continue", stdin=subprocess.PIPE, errors="replace") as chat:
            print(*lines, sep="\n", file=chat.stdin, flush=True)
            shown = "".join(chat.stdout.readline() for _ in range(rng.randrange(4)))
            time.sleep(rng.uniform(0, 0.02))
            chat.kill()
            shown += chat.stdout.read()
        messages = stored(palmtune)["messages"]
        assert [m["content"] for m in messages[: len(kept)]] == kept
        added, kept = messages[len(kept) :], [m["content"] for m in messages]
        *finished, unfinished = shown.split("\n")
        answers = [m["content"] for m in added if m["role"] == "assistant" and m["content"]]
        asked = [m["content"] for m in added if m["role"] == "user"]
        assert answers[: len(finished)] == finished
        assert asked == lines[: len(asked)]
        assert len(asked) >= len(finished) + bool(unfinished)
        assert sum("tool_calls" in m for m in added) == sum(m["role"] == "tool" for m in added)
    assert len(kept) > 25
    with database(palmtune) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_several_processes_at_once(palmtune, model):
    palmtune("chat", model, input="Shared.", check=True)
    scripts = [[f"{name} {i}." for i in range(15)] for name in ["new", "left", "right"]]
    chats = [
        palmtune.start("chat", *flags, "-t", 1, stdin=subprocess.PIPE)
        for flags in [[model], ["--open", 1], ["--open", 1]]
    ]
    for chat, lines in zip(chats, scripts, strict=True):
        print(*lines, sep="\n", file=chat.stdin, flush=True)
    assert [chat.communicate(timeout=120)[0] for chat in chats] == ["Noted well.\n" * 15] * 3
    assert contents(palmtune, 2)[::2] == scripts[0]
    shared = ["Shared.", *scripts[1], *scripts[2], *["Noted well."] * 31]
    assert sorted(contents(palmtune)) == sorted(shared)


def test_chats_needs_no_model(palmtune, model, tmp_path):
    for text in ["100% Éclair.", "Plain?"]:
        palmtune("chat", model, input=text, check=True)
    model.unlink()
    listing = palmtune("chats", check=True).stdout
    assert re.fullmatch(r" +2  [\d-]{10}  Plain\?\n +1  [\d-]{10}  100% Éclair\.\n", listing)
    found = json.loads(palmtune("chats", "search", "% éCL", "--json", check=True).stdout)
    assert [(c["id"], c["excerpt"], c["message_count"]) for c in found] == [(1, "100% Éclair.", 2)]

    palmtune("chats", "rename", 1, "Cakes", check=True)
    palmtune("chats", "export", 1, tmp_path / "a b.md", check=True)
    markdown = "# Cakes\n\n## User\n\n100% Éclair.\n\n## Assistant\n\nNoted well.\n"
    assert (tmp_path / "a b.md").read_text() == palmtune("chats", "show", 1).stdout == markdown
    assert_fails(palmtune("chats", "export", 2, tmp_path / "a b.md"), "exists")
    assert_fails(palmtune("chats", "export", 2, tmp_path / "absent/a.md"), "No such file")
    assert_fails(palmtune("chats", "rename", 1, "x" * 401), "400 bytes")

    palmtune("chats", "delete", 1, check=True)
    assert titles(palmtune) == ["Plain?"]
    assert_fails(palmtune("chats", "delete", 1), "no chat 1")
    for wrong in ["delete", "show one", "search", "delete 2 --json", "list 2"]:
        assert palmtune("chats", *wrong.split()).returncode == 2


def test_a_database_of_schema_1_opens_whole(palmtune, model, tmp_path):
    palmtune.home.mkdir()
    with database(palmtune) as connection:
        connection.executescript((CHECKOUT / "tests/data/schema-1.sql").read_text())
        before = {}
        for table in ["results", "settings", "tuned"]:
            rows = connection.execute(f"SELECT * FROM {table}")
            columns = ", ".join(column[0] for column in rows.description)
            before[f"SELECT {columns} FROM {table}"] = rows.fetchall()

    assert palmtune("chat", model, input="Hi.", check=True).stdout == "Noted well.\n"
    with database(palmtune) as connection:
        assert all(rows and connection.execute(q).fetchall() == rows for q, rows in before.items())
    result = json.loads(palmtune("lab", "show", 1, "--json", check=True).stdout)
    assert result["arms"][0]["tests"][1]["samples"] == [189649.855, 161374.913]
    (tuned,) = json.loads(palmtune("tune", "--history", "--json", check=True).stdout)
    assert (tuned["state"], tuned["kv_type"]) == ("in force", "q8_0")
    tiny = TINY.write(tmp_path / "tiny.gguf", TINY.tensors())
    assert json.loads(palmtune("fit", tiny, "--json", check=True).stdout)["share_percent"] == 40
