"""`palmtune app`: the program's side of the Android shell's protocol."""

import hashlib
import itertools
import os
import socket
import threading
from collections.abc import Iterator
from pathlib import Path

import pytest

from support.app import UNPLUGGED, Message, Shell, running_app
from support.chatting import tireless
from support.console import events_of
from support.hub import Answer, Hub, cut_at
from support.library import contents, drop, model_bytes
from support.program import Program
from support.waiting import wait_until

TOKEN = "hf_" + "x7" * 12
SOURCE = {"source": "a/b"}


@pytest.fixture
def shell(palmtune: Program, hub: Hub, tmp_path: Path) -> Iterator[Shell]:
    with running_app(palmtune, tmp_path / "in box") as shell:
        yield shell


@pytest.fixture
def actor(palmtune: Program, tmp_path: Path) -> Path:
    return drop(palmtune, "actor.gguf", tireless(tmp_path / "actor.gguf").read_bytes())


@pytest.fixture
def large(hub: Hub, tmp_path: Path) -> bytes:
    """The hub's model, which is large enough for DownloadManager."""
    content = model_bytes(tmp_path, 1, description="x" * 10**6)
    hub.repositories["a/b"] = {"m.gguf": content}
    return content


class Manager:
    """Android's DownloadManager, whose file has its full size before the bytes have come."""

    def __init__(self, path: Path, content: bytes, arrived: int) -> None:
        self.path, self.content = path, content
        self.has_job = False
        self.bring(arrived)

    def bring(self, count: int) -> None:
        draft = self.path.with_suffix(".draft")
        draft.write_bytes(self.content[:count].ljust(len(self.content), b"\0"))
        draft.replace(self.path)
        self.arrived = count

    def __call__(self, question: Message) -> Message:
        self.has_job |= "url" in question
        if not self.has_job:
            return {"error": "there is no such download"}
        count = self.arrived
        return {"path": str(self.path), "bytes": count, "done": count == len(self.content)}


def test_the_device_has_the_shells_readings(shell: Shell) -> None:
    shell.battery = lambda: UNPLUGGED | {"current": -900_000, "thermal_status": 3}
    device = shell.console("GET /api/device")
    assert device["chip"] == "QTI SM8650"
    assert device["available_bytes"] > 0
    del device["sensors"]["cpu_celsius"]
    assert device["sensors"] == {
        "supply": "battery",
        "battery_percent": 75,
        "battery_celsius": 31.2,
        "thermal_status": "severe",
        "power_unavailable": None,
    }
    assert "CPU-only" in device["missing_accelerators"][1]["reason"]
    shell.is_low_on_memory = True
    assert shell.console("GET /api/device")["available_bytes"] == 0


@pytest.mark.parametrize(
    ("battery", "reason"),
    [
        (UNPLUGGED | {"plugged": 2, "current": 900_000}, "plugged in"),
        (UNPLUGGED | {"current": -(2**31), "thermal_status": 99}, "does not report its current"),
        ({"error": "no battery"}, "no battery"),
    ],
)
def test_what_android_lacks_is_unknown(shell: Shell, battery: Message, reason: str) -> None:
    shell.battery = lambda: battery
    sensors = shell.console("GET /api/device")["sensors"]
    assert reason in sensors["power_unavailable"]
    assert "thermal_status" not in sensors


def test_a_bench_meters_the_shells_current(shell: Shell, actor: Path) -> None:
    milliamperes = itertools.cycle([-499, -500, -501])
    shell.battery = lambda: UNPLUGGED | {"current": next(milliamperes), "thermal_status": 0}
    task = shell.console.run("/api/benches", {"model": "actor", "test": "sustained", "seconds": 1})
    (row,) = events_of(task, "row")
    assert row["watts"] == pytest.approx(2, rel=0.01)
    assert row["windows"][0]["after"]["thermal_status"] == "none"


def test_a_sweep_waits_while_android_throttles(shell: Shell, actor: Path) -> None:
    shell.battery = lambda: UNPLUGGED | {"thermal_status": 2}
    task = shell.console("POST /api/sweeps", {"model": "actor", "effort": "full"})
    shell.console.events.until(task, lambda task: "cool" in task["step"])
    wait_until(lambda: shell.work == "measuring")
    shell.console.cancel(task)
    wait_until(lambda: shell.work == "idle")


def test_replies_and_api_calls_are_work(shell: Shell, actor: Path) -> None:
    reply = shell.console("POST /api/replies", {"text": "Sing!", "draft": {}})
    wait_until(lambda: shell.work == "busy")
    shell.console.cancel(reply)
    wait_until(lambda: shell.work == "idle")
    body = {"messages": [{"role": "user", "content": "Sing!"}], "stream": True}
    connection = shell.console.server.send("/v1/chat/completions", body)
    wait_until(lambda: shell.work == "busy")
    connection.close()
    wait_until(lambda: shell.work == "idle")


def test_only_a_memory_warning_unloads(shell: Shell, actor: Path) -> None:
    maps = Path(f"/proc/{shell.process.pid}/maps")
    shell.console.say("Well?")
    for level in [5, 20, 40]:
        shell.send({"type": "trim", "level": level})
    shell.console("GET /api/device")  # Its answers come after those.
    assert "short of memory" not in shell.console.server.log
    assert str(actor) in maps.read_text()
    shell.send({"type": "trim", "level": 15})
    wait_until(lambda: str(actor) not in maps.read_text())
    assert "short of memory" in shell.console.server.log
    shell.console.say("Well?")


def test_it_stops_in_a_reply_when_the_shell_goes(shell: Shell, actor: Path) -> None:
    reply = shell.console("POST /api/replies", {"text": "Sing!", "draft": {}})
    shell.console.events.until(reply, lambda task: events_of(task, "part"))
    assert shell.leave() == 143


@pytest.mark.parametrize("line", [b"[]", b"{", b'{"size": -1}', b'{"size": 1e9}'])
def test_it_stops_at_what_is_no_message(shell: Shell, line: bytes) -> None:
    os.write(shell.process.stdin.fileno(), line + b"\n")
    assert shell.process.wait(60) == 143


def test_a_port_that_is_taken_gives_way(palmtune: Program, tmp_path: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with running_app(palmtune, tmp_path, port) as shell:
            assert shell.console.server.port != port


def test_pushed_models_enter_the_library(shell: Shell, palmtune: Program, tmp_path: Path) -> None:
    content = model_bytes(tmp_path, 1)
    pushed = {"A b.GGUF": content, "cut.gguf": content[:-99], "next.part": content}
    for name, data in pushed.items():
        (shell.inbox / name).write_bytes(data)
    left = {"cut.gguf.refused", "next.part"}
    wait_until(lambda: {path.name for path in shell.inbox.iterdir()} == left)
    assert contents(palmtune) == {"A b.gguf": content}
    wait_until(lambda: "refused cut.gguf" in shell.console.server.log)


def test_the_shells_connection_pauses_and_resumes(
    shell: Shell, hub: Hub, large: bytes, palmtune: Program
) -> None:
    hub.script = [cut_at(0.2), cut_at(0.5, hang := threading.Event())]
    task = shell.console("POST /api/downloads", SOURCE)
    shell.console.events.until(task, lambda task: task["fraction"] > 0.4)
    wait_until(lambda: shell.work == "busy")
    assert shell.console.cancel(task)["state"] == "cancelled"
    hang.set()
    shell.console.run("/api/downloads", SOURCE)
    assert hub.downloads[-1].start > 0.4 * len(large)
    assert contents(palmtune) == {"m.gguf": large}
    wait_until(lambda: len(shell.told("close")) == len(shell.told("fetch")) == len(hub.requests))


@pytest.mark.parametrize("is_redirected", [True, False])
def test_a_token_reaches_only_the_hub(
    shell: Shell, hub: Hub, large: bytes, tmp_path: Path, is_redirected: bool
) -> None:
    hub.gated["a/b"] = TOKEN
    shell.download = Manager(tmp_path / "managed", large, len(large))
    with Hub() as storage:
        storage.repositories = hub.repositories
        hub.storage = storage if is_redirected else None
        shell.console.run("/api/downloads", SOURCE | {"token": TOKEN})
    assert [request.authorization for request in storage.requests] == [None] * is_redirected
    links = [question["url"] for question in shell.told("download") if "url" in question]
    assert links == [f"{storage.url}/a/b/resolve/main/m.gguf"] * is_redirected
    holders = [message for message in shell.heard if TOKEN in repr(message)]
    assert all(m["type"] == "fetch" and m["url"].startswith(hub.url + "/") for m in holders)


def test_a_download_outlives_the_app(palmtune: Program, large: bytes, tmp_path: Path) -> None:
    manager = Manager(tmp_path / "managed", large, len(large) // 2)
    with running_app(palmtune, tmp_path / "inbox") as shell:
        shell.download = manager
        task = shell.console("POST /api/downloads", SOURCE)
        shell.console.events.until(task, lambda task: task["fraction"] > 0.4)
    manager.bring(len(large))
    with running_app(palmtune, tmp_path / "inbox") as shell:
        shell.download = manager
        shell.console.run("/api/downloads", SOURCE)
        wait_until(lambda: shell.told("forget"))
        assert shell.told("forget")[0]["key"] == hashlib.sha256(large).hexdigest()
        assert len(shell.told("read")) == 2  # Of the listing.
    assert contents(palmtune) == {"m.gguf": large}


def test_a_damaged_download_is_refused(
    shell: Shell, large: bytes, palmtune: Program, tmp_path: Path
) -> None:
    shell.download = Manager(tmp_path / "managed", large[:-4] + b"oops", len(large))
    assert "checksum" in shell.console.run("/api/downloads", SOURCE, "failed")["error"]["message"]
    assert shell.console("GET /api/models")["library"] == []


@pytest.mark.parametrize("arrived", [0, 5000])
def test_the_shell_takes_over_from_a_failed_manager(
    shell: Shell, large: bytes, palmtune: Program, tmp_path: Path, arrived: int
) -> None:
    manager = Manager(tmp_path / "managed", large, arrived)
    shell.download = lambda q: manager(q) if len(shell.told("download")) < 3 else {"error": "1004"}
    shell.console.run("/api/downloads", SOURCE)
    assert contents(palmtune) == {"m.gguf": large}


@pytest.mark.parametrize(
    ("location", "words"), [("/api/models/a/b/tree/main", "10 times"), ("file:///a", "http or")]
)
def test_a_bad_redirect_is_refused(
    shell: Shell, hub: Hub, large: bytes, location: str, words: str
) -> None:
    hub.listing_script = [Answer(302, headers={"Location": location})] * 11
    assert words in shell.console.run("/api/downloads", SOURCE, "failed")["error"]["message"]


def test_https_never_leads_to_http(shell: Shell) -> None:
    shell.fetch = lambda _: {"status": 302, "headers": {"location": "http://127.0.0.1/m.gguf"}}
    task = shell.console.run("/api/downloads", {"source": "https://127.0.0.1/m.gguf"}, "failed")
    assert "less safe" in task["error"]["message"]
    assert len(shell.told("fetch")) == 1
