"""The console's routes for chats, and the tasks behind them."""

import contextlib
import json
import shutil
import sqlite3
from collections.abc import Iterator

import pytest

from support.chatting import troupe
from support.console import Console, console_of, events_of, written
from support.program import Program

SWEEP = {"model": "actor", "effort": "full", "goal": "steady"}  # It lasts until it is cancelled.
ENDLESS = {"text": "Sing!", "draft": {}}


class Killed(Exception):
    """A server whose block is left by an exception gets SIGKILL."""


@pytest.fixture
def console(palmtune: Program) -> Iterator[Console]:
    (palmtune.home / "models").mkdir(parents=True)
    troupe(palmtune.home / "models" / "actor.gguf")
    with console_of(palmtune) as console:
        yield console


def test_a_draft_becomes_a_chat(console: Console) -> None:
    draft = console("GET /api/chats/new")
    assert (draft["id"], draft["model"], draft["defaults"]["top_p"]) == (0, "actor", 0.95)
    assert console("GET /api/chats") == {"chats": []}

    task = console.say("Well?", system="Be brief.", settings={"temperature": 0})
    asked, reply = events_of(task, "message")
    assert (asked["content"], reply["content"], written(task)) == ("Well?", *["Yes, é🙂"] * 2)
    assert reply["reply"]["tokens_per_second"] > 0
    assert task["text"] is None
    assert reply["reply"]["model"] == task["result"]["runtime"]["model"] == "actor"
    assert console(f"GET /api/chats/{task['chat']}")["messages"] == [asked, reply]
    assert console("GET /api/chats/new")["system"] == "Be brief."
    assert any("wrote 2" in line for line in console.events.log)
    assert not any("Well" in line or "Yes" in line for line in console.events.log)


def test_thinking_and_tool_calls_come_as_parts(console: Console) -> None:
    assert written(console.say("Think~"), "thinking") == "Let me see."
    task = console.say("17 times 23*", settings={"tools": True})
    assert written(task, "call") == "calculate"
    assert json.loads(written(task, "arguments")) == {"expression": "17*23"}
    assert [m["content"] for m in events_of(task, "message")][2:] == ["391", "That is the result."]


def test_edit_and_regenerate(console: Console) -> None:
    chat = console.say("One.")["chat"]
    second = events_of(console.say("Two.", chat), "message")[0]["id"]
    edited = console.run("/api/replies", {"chat": chat, "text": "Two?", "replaces": second})
    assert console.texts(chat) == ["One.", "Noted well.", "Two?", "Yes, é🙂"]
    again = {"chat": chat, "replaces": events_of(edited, "message")[0]["id"]}
    assert written(console.run("/api/replies", again)) == "Yes, é🙂"
    assert len(console.texts(chat)) == 4
    assert console.run("/api/replies", again, "failed")["error"]["code"] == "not_found"


def test_change_search_export_and_delete(console: Console) -> None:
    chat = console.say("Ünïque words.")["chat"]
    console.say("Other.")
    changed = console(f"PATCH /api/chats/{chat}", {"title": "<b>", "settings": {"top_k": 3}})
    assert (changed["title"], changed["settings"]) == ("<b>", {"top_k": 3})
    found = console("GET /api/chats?search=%C3%BCN%C3%AFque+words")["chats"]
    assert [entry["id"] for entry in found] == [chat]
    assert "Ünïque words." in console.server.ask(f"/api/chats/{chat}/markdown").body.decode()

    console.refusal(f"DELETE /api/chats/{chat}/markdown", status=404)
    console(f"DELETE /api/chats/{chat}")
    console.refusal(f"GET /api/chats/{chat}", status=404)
    console.reload()
    assert [task["chat"] for task in console.events.tasks.values()] == [chat + 1]


def test_what_fills_the_context(console: Console) -> None:
    def load(**which: object) -> dict:
        context = console.run("/api/loads", which)["result"]["context"]
        assert context["system"] + context["tools"] + context["history"] == context["used"]
        return context

    bare = load(draft={})
    assert (bare["size"], bare["tools"], bare["history"]) == (4096, 0, 0)
    assert load(draft={"system": "x" * 100})["system"] > bare["system"] + 100
    assert load(draft={"settings": {"tools": True}})["tools"] > 100
    task = console.say("y" * 200 + ".")
    assert task["result"]["context"] == load(chat=task["chat"])
    assert 200 < task["result"]["context"]["history"] < 300

    console("PATCH /api/models/actor", {"context": "512"})
    assert load(draft={})["size"] == 512
    failure = console.run("/api/replies", {"text": "z" * 600, "draft": {}}, "failed")["error"]
    assert failure["code"] == "context_length_exceeded"
    assert failure["remedy"]


def test_a_reply_outlives_its_page(console: Console) -> None:
    sweep = console("POST /api/sweeps", SWEEP)
    task = console("POST /api/replies", ENDLESS)
    assert task["behind"] == "sweep"
    console.events.close()
    console(f"POST /api/tasks/{sweep['id']}/cancel")
    console.reload()
    console.events.until(task, written)
    console.reload()
    task = console.events.end_of(task)
    reply = events_of(task, "message")[1]
    assert reply["reply"]["finish"] == "context_full"
    assert written(task) == reply["content"] == console.texts(task["chat"])[1]


def test_stop_right_after_send(console: Console) -> None:
    sweep = console("POST /api/sweeps", SWEEP)
    stopped = console.cancel(console("POST /api/replies", ENDLESS))
    assert (stopped["state"], events_of(stopped, "message")[0]["content"]) == ("cancelled", "Sing!")
    assert console.cancel(sweep)["state"] == "cancelled"
    assert written(console.say("Now.", stopped["chat"])) == "Noted well."
    assert console.texts(stopped["chat"]) == ["Sing!", "Now.", "Noted well."]


def test_a_waiting_message_survives_kill_9(console: Console, palmtune: Program) -> None:
    with contextlib.suppress(Killed), console_of(palmtune) as doomed:
        doomed("POST /api/sweeps", SWEEP)
        task = doomed("POST /api/replies", {"text": "Well?", "draft": {}})
        assert task["behind"] == "sweep"
        raise Killed
    (asked,) = console(f"GET /api/chats/{task['chat']}")["messages"]
    console.run("/api/replies", {"chat": task["chat"], "replaces": asked["id"]})
    assert console.texts(task["chat"]) == ["Well?", "Yes, é🙂"]


def test_a_refused_message_is_not_stored(console: Console, palmtune: Program) -> None:
    with console_of(palmtune, "--queue", 2) as crowded:
        sweep = crowded("POST /api/sweeps", SWEEP)
        crowded.events.until(sweep, lambda task: task["state"] == "running")
        chat = crowded("POST /api/replies", {"text": "One.", "draft": {}})["chat"]
        second = {"text": "Two.", "chat": chat}
        assert "under way" in crowded.refusal("POST /api/replies", second)["message"]
        huge = {"text": "x" * (5 << 20), "draft": {}}
        assert "more than" in crowded.refusal("POST /api/replies", huge)["message"]
        crowded("POST /api/loads", {"draft": {}})
        assert crowded.refusal("POST /api/replies", ENDLESS, 429)["code"] == "queue_full"
    assert [entry["message_count"] for entry in console("GET /api/chats")["chats"]] == [1]


def test_a_waiting_message_gets_its_own_answer(console: Console, palmtune: Program) -> None:
    sweep = console("POST /api/sweeps", SWEEP)
    task = console("POST /api/replies", {"text": "Well?", "draft": {}})
    console(f"PATCH /api/chats/{task['chat']}", {"settings": {"max_tokens": 1}})
    with contextlib.closing(sqlite3.connect(palmtune.home / "palmtune.db")) as database, database:
        database.execute(
            "INSERT INTO messages (conversation, time, role, content)"
            " SELECT conversation, time, role, 'From elsewhere.' FROM messages"
        )
    console.cancel(sweep)
    console.events.end_of(task)
    assert console.texts(task["chat"]) == ["Well?", "From elsewhere.", "Yes"]


def test_old_tasks_are_forgotten_by_kind(console: Console) -> None:
    load = console.run("/api/loads", {"draft": {}})
    for _ in range(11):
        console.say("Again.")
    assert load["id"] in console.events.tasks
    assert len(console.events.tasks) == 10


@pytest.mark.parametrize(
    ("body", "words", "status"),
    [
        (b"{", "JSON object", 400),
        ({"draft": {}}, "'text' is required", 400),
        ({"text": "x"}, "'chat' must be", 400),
        ({"text": "x", "chat": 9}, "no chat 9", 404),
        ({"text": "x", "draft": {}, "colour": 1}, "'colour'", 400),
        ({"text": "x", "draft": {"settings": {"top_p": 2}}}, "top_p", 400),
        ({"text": "x", "draft": {"model": "shape:smollm2-135m"}}, "actor", 404),
    ],
)
def test_bad_requests(console: Console, body: object, words: str, status: int) -> None:
    assert words in console.refusal("POST /api/replies", body, status)["message"]


def test_a_client_names_no_path(console: Console, palmtune: Program) -> None:
    outside = str(shutil.copy(palmtune.home / "models" / "actor.gguf", palmtune.home))
    console.refusal("POST /api/loads", {"draft": {"model": outside}}, 404)
    console.refusal("POST /api/sweeps", {"model": outside}, 404)


def test_a_stand_in_cannot_chat(console: Console, palmtune: Program) -> None:
    chat = console.say("Hello.")["chat"]
    with contextlib.closing(sqlite3.connect(palmtune.home / "palmtune.db")) as database, database:
        database.execute("UPDATE conversations SET model = 'shape:smollm2-135m'")
    assert "stand-in" in console.refusal("POST /api/loads", {"chat": chat})["message"]
    assert console("GET /api/chats/new")["model"] == "actor"
