"""`palmtune chat` on a terminal."""

import json
import re
import signal

import pytest

from support.chatting import Terminal, contents, stored, titles, troupe

CTRL_A, CTRL_C, UP, LEFT, BACKSPACE = "\x01", "\x03", "\x1b[A", "\x1b[D", "\x7f"
ENDLESS = ["-c", 500_000]


@pytest.fixture
def model(tmp_path):
    return troupe(tmp_path / "my model.gguf")


def test_a_trained_model_goes_on_after_ctrl_c(palmtune, real_gguf):
    with Terminal(palmtune, real_gguf("135M", "Q8_0"), "--temp", 0, "-n", 1000) as chat:
        chat.send("Write a very long story about a dragon.\r")
        chat.expect(r"dragon\.\r+\n.*( [a-z]+){5}")  # More words than a progress bar has.
        chat.send(CTRL_C)
        assert "[stopped after " in chat.until_prompt()
        shown = chat.say("Forget the story. What is the capital of France?")
    assert re.search(r"Paris.*\[\d+ tokens at [\d.]+/s, first in [\d.]+ s\]", shown, re.DOTALL)
    story, answer = stored(palmtune)["messages"][1::2]
    assert (story["reply"]["finish"], answer["reply"]["finish"]) == ("stopped", "end")
    assert len(story["content"].split()) >= 3


def test_line_editing_and_history(palmtune, model):
    with Terminal(palmtune, model) as chat:
        chat.say(f"é日🙂x{BACKSPACE}{BACKSPACE}.{LEFT}ü{CTRL_A}A")
        chat.send("never sent")
        chat.expect_exact("never sent")
        chat.send(CTRL_C)
        chat.until_prompt()
        chat.say("  ")
        chat.say(f"{UP}{BACKSPACE}?")
    assert contents(palmtune) == ["Aé日ü.", "Noted well.", "Aé日ü?", "Yes, é🙂"]


def test_several_lines_are_one_message(palmtune, model):
    long = "\r".join(f"line {i}\tof many" for i in range(100)) + "."
    with Terminal(palmtune, model) as chat:
        chat.say("one\\\rtwo\x1b\rthree.")
        chat.say("\x1b[200~/* a \\\r\n\r\nb */\r\x1b[201~typed.")
        chat.say(f"\x1b[200~{long}\x1b[201~")
    expected = ["one\ntwo\nthree.", "/* a \\\n\nb */\ntyped.", long.replace("\r", "\n")]
    assert contents(palmtune)[::2] == expected
    assert titles(palmtune) == ["one two three."]


def test_edit_and_regenerate(palmtune, model):
    with Terminal(palmtune, model) as chat:
        assert "no message yet" in chat.say("/regenerate")
        chat.say("First.")
        chat.say("Second.")
        before = stored(palmtune)["messages"]
        assert "Noted well.\r\n\x1b[2m[2 tokens" in chat.say("/regenerate")
        after = stored(palmtune)["messages"]
        assert after[:2] == before[:2]
        assert after[3]["id"] > before[3]["id"]
        assert "Yes" in chat.say("/edit Third?")
        assert contents(palmtune) == ["First.", "Noted well.", "Third?", "Yes, é🙂"]
        chat.send("/edit\r")
        chat.expect_exact("edit> Third?")
        chat.say(f"{BACKSPACE} time.")
        chat.send("/edit\r")
        chat.expect_exact("edit> Third time.")
        chat.send(CTRL_C)
        chat.until_prompt()
    assert contents(palmtune) == ["First.", "Noted well.", "Third time.", "Noted well."]


def test_a_failed_edit_or_regenerate_loses_nothing(palmtune, model, tmp_path):
    other = troupe(
        tmp_path / "other.gguf", "{{ raise_exception('never') if 'Hi.' in messages[0].content }}"
    )
    with Terminal(palmtune, model, "-c", 256) as chat:
        chat.say("Hi.")
        before = stored(palmtune)["messages"]
        assert "256" in chat.say(f"/edit {'x' * 300}.")
        chat.say(f"/model {other}")
        assert "never" in chat.say("/regenerate")
    assert stored(palmtune)["messages"] == before


def test_an_edit_keeps_what_another_process_has_added(palmtune, model):
    with Terminal(palmtune, model) as chat:
        chat.say("Mine.")
        palmtune("chat", "--continue", input="Theirs?", check=True)
        chat.say("/edit Edited.")
    assert contents(palmtune)[::2] == ["Theirs?", "Edited."]


def test_a_message_that_is_too_long_is_kept_and_the_chat_goes_on(palmtune, model):
    with Terminal(palmtune, model, "-c", 256) as chat:
        chat.say("Hi.")
        assert "256" in chat.say("x" * 300 + "?")
        shown = chat.say("Short?")
    assert "Yes" in shown
    assert "left out" not in shown
    assert ["error" in m for m in stored(palmtune)["messages"]] == [0, 0, 1, 0, 0]


def test_finding_opening_and_renaming_chats(palmtune, model):
    with Terminal(palmtune, model, "-sys", "Be brief.") as chat:
        assert "A new chat with my model.gguf" in chat.greeting
        assert "no chats yet" in chat.say("/list")
        chat.say("About Ölands fyr.")
        assert "A new chat" in chat.say("/new")
        chat.say("/rename  Named early ")
        chat.say("Other?")
        assert re.search(r"2 .* Named early\r\n +1 .* About Ölands fyr\.", chat.say("/LIST"))
        found = chat.say("/search öLANDS")
        assert "About Ölands" in found
        assert "Named" not in found
        assert "> About Ölands fyr.\r\nNoted well." in chat.say("/open 1")
        chat.say("More?")
        chat.say("/rename Lighthouses")
    assert titles(palmtune) == ["Lighthouses", "Named early"]
    assert stored(palmtune, 2)["system"] == "Be brief."
    with Terminal(palmtune, "--continue") as chat:
        assert "Chat 1 with my model.gguf: Lighthouses" in chat.greeting
        assert "> More?\r\nYes" in chat.greeting


def test_settings_stay_with_the_chat(palmtune, model, tmp_path):
    palmtune("import", troupe(tmp_path / "second.gguf", **{".": ["Other."]}), check=True)
    with Terminal(palmtune, model, "--temp", 0.1, "--tools", "auto") as chat:
        chat.say("One.")
        assert stored(palmtune)["settings"] == {"temperature": 0.1}
        assert "Talk\r\nshort" in chat.say("/system Talk\\\rshort").split("is:")[1]
        assert "Thinking is off" in chat.say("/think OFF")
        assert "are off" in chat.say("/tools")
        assert "are on" in chat.say("/tools on")
        assert "  second" in chat.say("/model")
        assert "The model is second" in chat.say("/model SECOND")
        assert "Other." in chat.say("Two.")
        chat_1 = stored(palmtune)
        chat.say("/system off")
        chat.say("/tools auto")
    assert (chat_1["system"], chat_1["model"]) == ("Talk\nshort", "second")
    assert chat_1["settings"] == {"temperature": 0.1, "thinking": False, "tools": True}
    assert [m["reply"]["model"] for m in chat_1["messages"][1::2]] == [str(model), "second"]
    assert stored(palmtune)["system"] == ""
    assert "tools" not in stored(palmtune)["settings"]


def test_export(palmtune, model, tmp_path):
    with Terminal(palmtune, model, cwd=tmp_path) as chat:
        chat.say("Hi.")
        assert "Wrote chat-1.md" in chat.say("/export")
        chat.say("/export my chat.JSON")
        assert "exists" in chat.say("/export my model.gguf")
        assert "exists" in chat.say("/export 'my chat.JSON'")
    assert (tmp_path / "chat-1.md").read_text().endswith("## Assistant\n\nNoted well.\n")
    assert json.loads((tmp_path / "my chat.JSON").read_text()) == stored(palmtune)
    assert model.read_bytes().startswith(b"GGUF")


def test_delete_asks_first_and_leaves_no_saved_state(palmtune, model):
    def states():
        return set((palmtune.home / "cache/states").rglob("*.state"))

    palmtune("chat", model, "-sys", "Keep it. " * 100, input="A secret " * 100 + ".", check=True)
    assert states()
    with Terminal(palmtune, "--continue") as chat:
        chat.say("And another secret.")
        for answer, outcome in [("", "Kept."), ("Y", "Deleted.")]:
            chat.send("/delete\r")
            chat.expect_exact("[y/N] ")
            assert outcome in chat.say(answer)
    assert titles(palmtune) == []
    assert not states()
    assert b"secret" not in (palmtune.home / "palmtune.db").read_bytes()


def test_wrong_commands_say_why_and_send_nothing(palmtune, model):
    with Terminal(palmtune, model) as chat:
        for typed, words in [
            ("/fly", "there is no /fly"),
            ("/open", "expected '/open NUMBER'"),
            ("/open one", "not 'one'"),
            ("/open 7", "there is no chat 7"),
            ("/new york", "expected '/new'"),
            ("/think hard", "not 'hard'"),
            ("/model absent.gguf", "No such file"),
            ("/export", "no message yet"),
            ("/delete", "no message yet"),
        ]:
            assert words in chat.say(typed)
        chat.say("/etc/hosts is what?")
        chat.say(" /help me.")
    assert contents(palmtune)[::2] == ["/etc/hosts is what?", " /help me."]


def test_help_and_the_manual_agree(palmtune, model, request):
    chat = Terminal(palmtune, model)
    commands = set(re.findall(r"^/\w+", chat.say("/help"), re.MULTILINE))
    manual = (request.config.rootpath / "docs/chat.md").read_text()
    assert commands == set(re.findall(r"^\| `(/\w+)", manual, re.MULTILINE))
    chat.send("/quit\r")
    assert chat.until_exit() == 0
    assert "\x1b[?2004l" in chat.before


def test_thinking_is_dim_and_calls_are_shown(palmtune, model):
    with Terminal(palmtune, model, "--tools", "on") as chat:
        assert re.search(r"\x1b\[2mLet me see\.\x1b\[0m.*\n(\x1b\[0m)?Seen\.", chat.say("Think~"))
        shown = chat.say("17 times 23*")
    assert re.search(r'tool: calculate {"expression": "17\*23"}.*\n.*result: 391.*\nThat is', shown)


def test_a_model_cannot_command_the_terminal(palmtune, model):
    with Terminal(palmtune, model) as chat:
        shown = [chat.say("Go^"), chat.say("/open 1"), chat.say("/search done")]
    for text in shown:
        assert "done" in text
        assert not re.search("\x1b\\[2J|\x1b]|\x07|\x9b", text)
    assert contents(palmtune)[1] == "\x1b[2J\x1b]0;title\x07\x9bdone"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_other_signals_end_the_chat_and_keep_the_reply(palmtune, model, number):
    idle = Terminal(palmtune, model)
    idle.kill(number)
    assert idle.until_exit() == 128 + number
    busy = Terminal(palmtune, model, *ENDLESS)
    busy.send("Sing!\r")
    busy.expect_exact("la di")
    busy.kill(number)
    assert busy.until_exit() == 128 + number
    assert contents(palmtune)[1].startswith("la di")


def test_kill_9_during_an_edit_keeps_the_old_turn(palmtune, model):
    chat = Terminal(palmtune, model, *ENDLESS)
    chat.say("Hi.")
    chat.send("/edit Sing!\r")
    chat.expect_exact("la di")
    chat.kill(signal.SIGKILL)
    chat.until_exit()
    assert contents(palmtune) == ["Hi.", "Noted well."]
