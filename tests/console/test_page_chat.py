"""The Chat tab, with models whose replies are known."""

import contextlib
import sqlite3
from collections.abc import Callable
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.chatting import troupe
from support.console import Console
from support.hub import Hub
from support.library import drop
from support.program import Program
from support.visit import Visit


@pytest.fixture
def user(visit: Callable, actor: Path) -> Visit:
    return visit()


def shows(user: Visit, *texts: str) -> None:
    expect(user.page.locator(".question p, .markdown")).to_have_text(list(texts))


def test_markdown_is_drawn_and_markup_stays_text(
    visit: Callable, palmtune: Program, hub: Hub, tmp_path: Path
) -> None:
    literal = [
        "17*23=391 and 2*3=6",
        "2**3 is (1+1)*(2)*2 and 4**2, so ~5 to ~9",
        f"<img src={hub.url}/tag onerror=alert(1)> <b>bold</b>",
        "<script>alert(2)</script>",
        "[press](javascript:alert(3)) <javascript:alert(4)> ![x](data:image/png,x)",
        "[note]: JaVaScRiPt:alert(5)",
    ]
    marked = [
        "**Strong**, *slanted* and `a<b`",
        f"![cat]({hub.url}/cat.png) [site]({hub.url}/site)",
        "1. one\n2. two",
        "| a | b |\n| - | -: |\n| 1 | 2 |",
        "```c\nif (a < b && *c) {}\n```",
    ]
    deep = [">" * 2000 + " deep"]
    lines = {"#": [f"{block}\n\n" for block in literal + marked], "$": deep}
    name = "<img src=x onerror=alert(6)>"
    drop(palmtune, f"{name}.gguf", troupe(tmp_path / "m.gguf", **lines).read_bytes())
    user = visit()

    reply = user.say("<i>Go</i> #")
    assert reply.locator(".markdown > p").all_text_contents()[: len(literal)] == literal
    assert reply.locator("strong, em, code, li, td").all_text_contents() == [
        *["Strong", "slanted", "a<b", "one", "two", "1", "2", "if (a < b && *c) {}"]
    ]
    links = reply.get_by_role("link").evaluate_all("links => links.map(({ href }) => href)")
    assert all(link.startswith(hub.url) for link in links) and f"{hub.url}/cat.png" in links
    # As in a WebView that refuses the newer way to copy.
    user.page.evaluate("() => { navigator.clipboard.writeText = () => Promise.reject(Error()) }")
    user.tap("Copy the code")
    expect(reply.get_by_role("button", name="Copied")).to_be_visible()
    assert user.page.evaluate("navigator.clipboard.readText()") == "if (a < b && *c) {}"
    user.sees("<i>Go</i> #")
    user.audit()
    expect(user.say("$")).to_contain_text("deep")

    for tab in ["Chat", "Models", "Tune"]:
        user.go(tab)
        user.sees(name)
        expect(user.page.locator("main :is(img, script, b)")).to_have_count(0)
    assert hub.requests == []


def test_the_policy_stops_what_gets_into_the_page(user: Visit, hub: Hub) -> None:
    markup = f"<img src='{hub.url}/x' onerror='alert(1)'>"
    with user.page.expect_console_message(lambda line: "inline event handler" in line.text):
        user.page.evaluate(
            "markup => document.body.insertAdjacentHTML('beforeend', markup)", markup
        )
    assert hub.requests == []
    user.allow_errors("Content Security Policy")
    user.strays.clear()


def test_edit_regenerate_search_and_delete(user: Visit, console: Console) -> None:
    user.say("First.")
    user.say("Second.")
    before = console("GET /api/chats/1")["messages"][-1]["id"]
    user.tap("Regenerate")
    expect(user.button("Regenerate")).to_be_enabled()
    shows(user, "First.", "Noted well.", "Second.", "Noted well.")
    assert console("GET /api/chats/1")["messages"][-1]["id"] > before

    user.button("Edit").first.click()
    expect(user.box).to_have_value("First.")
    user.say("Really?")
    shows(user, "Really?", "Yes, é🙂")
    user.page.reload()
    shows(user, "Really?", "Yes, é🙂")

    user.tap("New chat")
    shows(user)
    user.say("Another.")
    user.tap("Chats")
    user.page.get_by_role("searchbox").fill("REALLY")
    expect(user.page.locator("dialog .row")).to_have_count(1)
    user.audit()
    user.row("Really?").click()
    shows(user, "Really?", "Yes, é🙂")

    user.tap("Chat options")
    assert "Really?" in user.saved_by("Save as Markdown").read_text()
    user.tap("Delete this chat", "Delete for good")
    user.sees("Ask anything")
    assert [chat["title"] for chat in console("GET /api/chats")["chats"]] == ["Another."]


def test_thinking_tools_and_the_context(user: Visit, console: Console) -> None:
    reply = user.say("Think~")
    expect(reply.get_by_text("Let me see.")).to_be_hidden()
    reply.get_by_text("Thinking").click()
    user.sees("Let me see.")

    user.tap("Chat options")
    user.page.get_by_label("System prompt").fill("Be brief.")
    with user.page.expect_response(lambda response: "tools" in (response.request.post_data or "")):
        user.page.get_by_role("switch", name="Tools").click()
    user.audit()
    user.tap("Close")
    user.say("17 times 23*")
    expect(user.page.locator(".tool")).to_have_text(
        ['Calls calculate {"expression":"17*23"}', "calculate gave 391"]
    )
    assert console("GET /api/chats/1")["system"] == "Be brief."
    user.audit()

    user.page.get_by_role("button", name="Context").click()
    context = console.run("/api/loads", {"chat": 1})["result"]["context"]
    user.sees(f"{context['used']:,} of 4,096 tokens")
    user.sees(f"Tools {context['tools']:,}")
    user.audit()


def test_stop_before_the_server_has_answered_send(user: Visit, console: Console) -> None:
    """The reply waits behind a test that takes an hour, so only Stop can end it."""
    console("POST /api/benches", {"model": "actor", "test": "sustained", "seconds": 3600})
    held = []
    user.page.route("**/api/replies", lambda route, _: held.append(route))
    user.send("Sing!")
    user.tap("Stop")
    held[0].continue_()
    expect(user.button("Regenerate")).to_be_enabled()
    shows(user, "Sing!")


def test_a_message_waits_behind_a_measurement(user: Visit, console: Console) -> None:
    user.say("First.")
    console("POST /api/benches", {"model": "actor", "test": "sustained", "seconds": 3600})
    user.send("Second?")
    user.sees("Waiting for the test to finish")
    user.go("Tune")
    user.tap("Cancel: Sustained speed")
    user.go("Chat")
    shows(user, "First.", "Noted well.", "Second?", "Yes, é🙂")


def test_a_slow_reply_names_a_cause_and_a_remedy(
    visit: Callable, console: Console, palmtune: Program, actor: Path
) -> None:
    console.run("/api/sweeps", {"model": "actor", "apply": True})
    with contextlib.closing(sqlite3.connect(palmtune.home / "palmtune.db")) as database, database:
        database.execute("UPDATE tuned SET decode_rate = 1e12")
    console("PATCH /api/models/actor", {"context": "256"})
    reply = visit().say("Sing!")
    slow = console("GET /api/chats/1")["messages"][-1]["reply"]["slow"]
    for words in ["the context is full", "Slower than the tuned", slow["text"], slow["remedy"]]:
        expect(reply).to_contain_text(words, ignore_case=True)


def test_a_reply_outlasts_a_reload_and_stops(
    visit: Callable, console: Console, palmtune: Program, real_gguf: Callable
) -> None:
    drop(palmtune, "smol.gguf", real_gguf("135M", "Q4_0").read_bytes())
    # This penalty keeps it repeating itself until the context is full.
    settings = {"temperature": 0, "frequency_penalty": -2}
    chat = console.say("Hello.", settings=settings | {"max_tokens": 1})["chat"]
    console(f"PATCH /api/chats/{chat}", {"settings": {"max_tokens": None}})
    user = visit()
    user.send(question := "Explain how bread is baked.")
    writing = user.page.locator("article[aria-busy=true]")
    expect(writing).to_be_visible()
    user.page.reload()
    expect(writing).to_be_visible()
    expect(user.page.get_by_text(question, exact=True).last).to_be_visible()
    expect(user.page.get_by_role("article")).to_have_count(2)
    user.tap("Stop")
    expect(user.replies.last).to_contain_text("Stopped")
    assert console("GET /api/chats/2")["messages"][-1]["reply"]["finish"] == "stopped"


def test_a_long_chat_opens_at_its_end(visit: Callable, console: Console, actor: Path) -> None:
    for number in range(25):
        console.say(f"Message {number}.", 1 if number else None)
    user = visit(address=console.server.link)
    user.tap("Chats")
    user.row("Message 0.").click()
    expect(user.page.get_by_text("Message 24.")).to_be_in_viewport()
    user.tap("Show more of the 10 earlier messages")
    expect(user.page.get_by_role("article")).to_have_count(50)


def test_the_keyboard_never_hides_the_input(user: Visit) -> None:
    user.say("Hello.")
    user.box.fill("line\n" * 30)
    user.page.set_viewport_size({"width": 390, "height": 380})
    for part in [user.box, user.button("Send"), user.button("Regenerate")]:
        expect(part).to_be_in_viewport(ratio=1)

    user.tap("Chat options")
    user.page.set_viewport_size({"width": 390, "height": 844})
    seed = user.page.get_by_label("Seed")
    seed.focus()
    user.page.set_viewport_size({"width": 390, "height": 380})
    expect(seed).to_be_in_viewport(ratio=0.99)


def test_a_chat_by_keys_alone(visit: Callable, actor: Path) -> None:
    user = visit("desktop")
    keys = user.page.keyboard

    def reach(name: str) -> None:
        wanted = "n => (document.activeElement.ariaLabel ?? document.activeElement.innerText) === n"
        for _ in range(60):
            keys.press("Tab")
            if user.page.evaluate(wanted, name):
                return
        pytest.fail(f"Tab never reaches {name}")

    expect(user.box).to_be_visible()
    reach("Message")
    for key in ["a", "Shift+Enter", "?", "Enter"]:
        keys.press(key)
    shows(user, "a\n?", "Yes, é🙂")

    reach("Chat options")
    keys.press("Enter")
    expect(user.page.get_by_role("dialog")).to_be_visible()
    keys.press("Escape")
    expect(user.page.get_by_role("dialog")).to_have_count(0)
    expect(user.button("Chat options")).to_be_focused()

    reach("Tune")
    keys.press("Enter")
    expect(user.button("Start tuning")).to_be_visible()
    reach("Run: Latency")
    keys.press("Space")
    user.sees("P95 token")
