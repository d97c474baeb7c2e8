"""The console's routes for the library and for measuring."""

import contextlib
import json
import shutil
import socket
import sqlite3
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from support.chatting import giant, troupe
from support.console import Console, console_of, events_of, written
from support.hub import Answer, Hub, cut_at
from support.library import contents, drop, model_bytes
from support.program import Program

TOKEN = "hf_" + "x7" * 12


@pytest.fixture
def console(palmtune: Program, hub: Hub) -> Iterator[Console]:
    with console_of(palmtune) as console:
        yield console


@pytest.fixture
def actor(tmp_path: Path) -> bytes:
    return troupe(tmp_path / "actor.gguf").read_bytes()


def test_the_device_is_the_commands(console: Console, palmtune: Program) -> None:
    printed = json.loads(palmtune("device", "--json", "--no-measure", check=True).stdout)
    served = console("GET /api/device")
    assert set(printed) - set(served) == {"measured"}
    assert all(served[key] == printed[key] for key in ["clusters", "missing_accelerators"])


def test_an_empty_library_has_a_recommendation(console: Console) -> None:
    models = console("GET /api/models")
    variants = {v["name"]: v for model in models["catalog"] for v in model["variants"]}
    assert models["library"] == []
    assert variants[models["recommended"]]["fit"]["verdict"] == "Fits"
    assert console("GET /api/chats/new")["model"] == ""
    console.refusal("POST /api/loads", {"draft": {}}, 404)


def test_a_download_pauses_and_resumes(
    console: Console, hub: Hub, palmtune: Program, tmp_path: Path
) -> None:
    content = model_bytes(tmp_path, 1)
    hub.repositories["a/b"] = {"m-Q4_0.gguf": content}
    hub.gated["a/b"] = TOKEN
    assert console.run("/api/downloads", {"source": "a/b"}, "failed")["error"]["message"]

    hub.script = [cut_at(0.5, hang := threading.Event())]
    task = console("POST /api/downloads", {"source": "a/b", "token": TOKEN})
    console.events.until(task, lambda task: task["fraction"] > 0.4)
    assert console.cancel(task)["state"] == "cancelled"
    hang.set()
    (paused,) = console("GET /api/models")["unfinished"]
    done = console.run("/api/downloads", {"source": paused["source"], "token": TOKEN})
    assert done["result"] == {"name": "m-Q4_0", "was_there": False}
    assert hub.downloads[-1].start > 0
    assert contents(palmtune) == {"m-Q4_0.gguf": content}
    assert TOKEN not in repr([task, console.events.tasks, console.events.log, console.server.log])
    assert TOKEN.encode() not in (palmtune.home / "palmtune.db").read_bytes()


def test_a_full_disk_says_what_to_do(console: Console, hub: Hub) -> None:
    hub.repositories["a/b"] = {"m.gguf": b"GGUF"}
    hub.listed_as["m.gguf"] = {"size": 10**15}
    hub.script = [lambda content, _: Answer(200, content, {"Content-Length": str(10**15)})]
    failure = console.run("/api/downloads", {"source": "a/b"}, "failed")["error"]
    assert failure["code"] == "disk_full"
    assert "storage" in failure["remedy"]


def test_upload_change_and_delete(console: Console, palmtune: Program, actor: bytes) -> None:
    assert console("PUT /api/models/A%20b-Q8_0.gguf", actor) == {"name": "A b-Q8_0"}
    console("PUT /api/models/a%20B-F16.GGUF", actor)
    assert "another file" in console.refusal("PUT /api/models/a%20b-q8_0", b"x" * 10**6)["message"]
    assert "no usable model" in console.refusal("PUT /api/models/cut", actor[:-9])["message"]
    assert "cannot be called" in console.refusal("PUT /api/models/..%2Fout", actor)["message"]
    assert contents(palmtune) == dict.fromkeys(["A b-Q8_0.gguf", "a B-F16.gguf"], actor)

    path = "/api/models/a%20B-F16"
    changes = {"default": True, "context": "2K", "backend": {"device": "cpu"}}
    model = console(f"PATCH {path}", changes)
    assert (model["default"], model["siblings"], model["layers"]) == (True, ["A b-Q8_0"], 1)
    assert (model["fit"]["context"], model["backend_setting"]) == (2048, {"device": "cpu"})
    assert all(size["total_bytes"] > size["cache_bytes"] > 0 for size in model["fit"]["sizes"])
    console.refusal(f"PATCH {path}", {"context": "wide"})
    console.refusal(f"PATCH {path}", {"context": "1K", "backend": {"device": "Vulkan0"}}, 404)
    assert console(f"GET {path}")["fit"]["context"] == 2048

    console(f"DELETE {path}")
    assert [model["name"] for model in console("GET /api/models")["library"]] == ["A b-Q8_0"]


def test_a_broken_upload_leaves_nothing(palmtune: Program, actor: bytes) -> None:
    with console_of(palmtune) as console:
        connection = console.server.send("/api/models/m", actor, "PUT", Content_Length="9999999")
        connection.sock.shutdown(socket.SHUT_WR)
        with contextlib.closing(connection), pytest.raises(ConnectionError):
            connection.getresponse()
    assert contents(palmtune) == {}


def test_a_model_that_cannot_run(console: Console, palmtune: Program, tmp_path: Path) -> None:
    drop(palmtune, "strange.gguf", model_bytes(tmp_path, 1, "strange"))
    assert "llama.cpp" in console("GET /api/models/strange")["problem"]


def test_a_model_too_big_for_memory(console: Console, palmtune: Program, tmp_path: Path) -> None:
    path = giant(drop(palmtune, "giant.gguf", b""), troupe(tmp_path / "small.gguf"))
    assert console("GET /api/models/giant")["verdict"] == "Too big"
    failure = console.run("/api/loads", {"draft": {}}, "failed")["error"]
    assert failure["code"] == "model_too_big"
    assert "smaller model" in failure["remedy"]
    path.unlink()


@pytest.mark.parametrize(
    ("test", "rows"),
    [
        ("latency", [("m-Q8_0", "first_token_ms"), ("m-Q8_0", "p95_ms")]),
        ("cold", [("m-Q8_0", "cold_start_ms")]),
        ("quantizations", [("m-Q8_0", "median_ts")] * 2 + [("m-F16", "median_ts")] * 2),
        pytest.param("sustained", [("m-Q8_0", "windows")], marks=pytest.mark.full),
        pytest.param(
            "pressure",
            [("m-Q8_0", "median_ts"), ("m-Q8_0", "pressure_threads")],
            marks=pytest.mark.full,
        ),
    ],
)
def test_benches(
    console: Console, palmtune: Program, actor: bytes, test: str, rows: list[tuple[str, str]]
) -> None:
    for name in ["m-Q8_0", "m-F16", "other-F16"]:
        drop(palmtune, f"{name}.gguf", actor)
    task = console.run("/api/benches", {"model": "m-Q8_0", "test": test, "seconds": 1})
    for row, (name, figure) in zip(events_of(task, "row"), rows, strict=True):
        assert row["model_filename"] == name
        assert row[figure]
    assert console("GET /api/lab")["results"][0]["ladders"]


def test_a_bench_takes_its_sizes(console: Console, palmtune: Program, actor: bytes) -> None:
    drop(palmtune, "m.gguf", actor)
    rung = {"model": "m", "test": "speed", "kernels": "portable", "repeats": 2, "threads": 1}
    task = console.run("/api/benches", rung | {"prompt_tokens": 150, "generated_tokens": 3})
    assert console(f"GET /api/tasks/{task['id']}") == task
    assert [
        (row["n_prompt"], row["n_gen"], len(row["samples_ts"]), row["kernels"], row["n_threads"])
        for row in events_of(task, "row")
    ] == [(150, 0, 2, "portable", 1), (0, 3, 2, "portable", 1)]
    assert "mmx" in console.refusal("POST /api/benches", rung | {"kernels": "mmx"})["message"]
    console.refusal("POST /api/benches", rung | {"prompt_tokens": 0, "generated_tokens": 0})
    console.refusal("GET /api/tasks/99", status=404)


def test_sweep_apply_and_undo(console: Console, palmtune: Program, actor: bytes) -> None:
    drop(palmtune, "m.gguf", actor)
    task = console.run("/api/sweeps", {"model": "m"})
    landed = {arm["id"]: arm for arm in events_of(task, "arm")}
    stored = console(f"GET /api/results/{task['result']['number']}")
    assert {arm["id"] for arm in stored["arms"] if arm["tests"]} <= set(landed)
    console.reload()
    assert console.events.tasks[task["id"]] == task

    def runtime() -> dict:
        return console.run("/api/loads", {"draft": {}})["result"]["runtime"]

    assert not runtime()["tuned"]
    console(f"POST /api/tasks/{task['id']}/apply")
    verdict = task["result"]["verdict"]
    assert runtime()["label"] == verdict["label"]
    model = console("GET /api/models/m")
    assert model["tuned_tokens_per_second"] == pytest.approx(verdict["decode_ts"])
    assert console.events.tasks[task["id"]]["result"]["applied"]

    # No reply is anywhere near this speed.
    with contextlib.closing(sqlite3.connect(palmtune.home / "palmtune.db")) as database, database:
        database.execute("UPDATE tuned SET decode_rate = 1e12")
    console("PATCH /api/models/m", {"context": "256"})
    slow = events_of(console.say("Sing!"), "message")[1]["reply"]["slow"]
    assert slow["tuned_tokens_per_second"] == 1e12
    assert slow["remedy"]

    console("POST /api/undo", {"model": "m"})
    assert not runtime()["tuned"]
    assert not console.events.tasks[task["id"]]["result"]["applied"]
    console.refusal("POST /api/undo", {"model": "m"}, 404)
    console.refusal(f"POST /api/tasks/{task['id'] + 1}/apply", status=404)


@pytest.mark.full
def test_backends_are_compared(
    console: Console, palmtune: Program, actor: bytes, llama_server: Path
) -> None:
    drop(palmtune, "m.gguf", actor)
    palmtune("backend", "add", "peer", llama_server, check=True)
    task = console.run("/api/sweeps", {"model": "m"})
    assert "peer on CPU" in {arm["name"] for arm in events_of(task, "arm")}
    assert task["result"]["verdict"]["comparison"]["decode"]["ts"] > 0
    alone = console.run("/api/sweeps", {"model": "m", "backends": False})
    assert alone["result"]["verdict"]["comparison"] is None


def test_a_trained_model_is_stopped_in_its_reply(
    console: Console, palmtune: Program, real_gguf: Callable[[str, str], Path]
) -> None:
    (palmtune.home / "models").mkdir(exist_ok=True)
    shutil.copy(real_gguf("135M", "Q4_0"), palmtune.home / "models")
    draft = {"settings": {"temperature": 0}}
    assert "Paris" in written(console.say("What is the capital of France?", **draft))
    task = console("POST /api/replies", {"text": "Write a very long story.", "draft": draft})
    console.events.until(task, written)
    task = console.cancel(task)
    reply = events_of(task, "message")[1]
    assert (reply["reply"]["finish"], reply["content"]) == ("stopped", written(task))
