"""Each failure says what happened and what to do, and doing that helps."""

from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import expect

from support.chatting import giant
from support.console import Console
from support.hub import Answer, Hub
from support.program import Program
from support.server import serving


def test_a_lost_server(visit: Callable, palmtune: Program, actor: Path, tmp_path: Path) -> None:
    program = Program(tmp_path / "another-home")
    program("import", actor, check=True)
    with serving(program) as server:
        user = visit(address=server.link)
        user.say("Before.")
    user.is_told("Connection lost", "palmtune serve")
    user.send("Meanwhile?")
    expect(user.box).to_have_value("Meanwhile?")
    user.audit()

    with serving(program, port=server.port):
        expect(user.page.get_by_role("alert")).to_have_count(0)
        user.tap("Send")
        expect(user.replies).to_contain_text(["Noted well.", "Yes"])
        user.page.close()
    user.allow_errors("net::ERR_")


def test_a_wrong_key(visit: Callable, console: Console) -> None:
    address = console.server.link.partition("#")[0]
    user = visit(address=address)
    user.sees("Open the link that")
    user.page.goto(f"{address}#key=wrong%é")
    user.is_told("Wrong key")
    user.audit()

    user.page.get_by_label("Link or key").fill(f" {console.server.link}\n")
    user.tap("Unlock")
    user.sees("Recommended for this device")
    user.page.goto(address)
    user.sees("Recommended for this device")
    user.allow_errors("status of 401")


def test_a_full_disk(visit: Callable, hub: Hub) -> None:
    hub.repositories["a/b"] = {"m.gguf": b"GGUF"}
    hub.listed_as["m.gguf"] = {"size": 10**15}
    hub.script = [lambda content, _: Answer(200, content, {"Content-Length": str(10**15)})]
    user = visit()
    user.tap("Choose another model", "Add from a link or a file")
    user.page.get_by_label("Repository or link").fill("a/b")
    user.tap("Download")
    user.is_told("The disk is full", "storage")
    user.audit()
    user.tap("Discard")
    expect(user.page.get_by_role("alert")).to_have_count(0)


def test_a_model_that_is_too_big(visit: Callable, console: Console, actor: Path) -> None:
    path = giant(actor.with_name("giant.gguf"), actor)
    try:
        console("PATCH /api/models/giant", {"default": True})
        user = visit()
        user.is_told("This model is too big", "smaller model")
        user.audit()
        user.page.locator(".model-button").click()
        expect(user.row("giant")).to_contain_text("Too big")
        user.row("actor").click()
        expect(user.say("Hello.")).to_contain_text("Noted well.")
        expect(user.page.get_by_role("alert")).to_have_count(0)
    finally:
        path.unlink()
