"""The console's routes for settings, backups and the Lab."""

import contextlib
import http.client
import json
import re
import socket
import sqlite3
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

from support.chatting import troupe
from support.console import Console, console_of
from support.program import Program, assert_fails
from support.server import PATIENCE_SECONDS

OTHER_ADDRESS = "127.0.0.2"  # Also this machine's, but only a server on every address has it.


def arm(name: str, threads: int, *samples: float, **more: object) -> dict:
    tests = [{"name": "tg8", "unit": "tokens/s", "samples": list(samples)}]
    settings = {"prefill_threads": 8, "decode_threads": threads}
    return {"name": name, "engine": "native", "settings": settings, "tests": tests} | more


RESULT = {
    "schema": "palmtune.result.v1",
    "kind": "bench",
    "program": "palmtune 0.1.0",
    "time": "2026-07-12T11:55:43Z",
    "device": {"name": "</script><img src=x> é\u2028"},
    "model": {"file": "m.gguf"},
    "source": "javascript:alert(1)",
    "arms": [
        arm("fast", 4, 30, 30),
        arm("fast", 2, 39.1234567, 40.8765433),
        arm("slow", 2, 10),
        arm("middle", 2, 20),
        arm("wrong", 2, 99, rejection="wrong answers"),
    ],
}


def with_actor(palmtune: Program) -> Program:
    (palmtune.home / "models").mkdir(parents=True)
    troupe(palmtune.home / "models" / "actor.gguf")
    return palmtune


@pytest.fixture
def console(palmtune: Program) -> Iterator[Console]:
    with console_of(with_actor(palmtune)) as console:
        yield console


def test_the_routes_are_guarded(console: Console) -> None:
    for path in ["/api/settings", "/api/events", "/api/backup", "/api/chats"]:
        answer = console.server.ask(path, Authorization="Bearer wrong")
        assert (answer.status, answer.json["error"]["code"]) == (401, "invalid_api_key")
        assert "link" in answer.json["error"]["remedy"]
        assert console.server.ask(path, Origin="http://elsewhere.example").status == 403


def test_ladders_and_curves(console: Console) -> None:
    file = b"\xef\xbb\xbf" + json.dumps(RESULT, indent=1).replace("\n", "\r\n").encode()
    assert console("POST /api/results", file) == {"number": 1, "added": True}
    assert not console("POST /api/results", console.server.ask("/api/results/1").body)["added"]
    assert "schema" in console.refusal("POST /api/results", {})["message"]
    assert "not JSON" in console.refusal("POST /api/results", b"")["message"]

    (entry,) = console("GET /api/lab")["results"]
    assert (entry["local"], entry["device"], entry.get("source")) == (False, RESULT["device"], None)
    (ladder,) = entry["ladders"]
    steps = [(rung["name"], rung["gain"], rung["step"]) for rung in ladder["rungs"]]
    assert steps == [("slow", 1, None), ("middle", 2, 2), ("fast", 4, 2)]
    (curve,) = entry["scaling"][0]["curves"]
    assert [(point["threads"], point["mean"]) for point in curve["points"]] == [(2, 40), (4, 30)]


def test_published_figures_are_their_sources(console: Console, corpus: Path) -> None:
    published = {Path(e["source"]).name: e for e in console("GET /api/lab")["published"]}
    assert set(published) == {path.name for path in (corpus / "phone-results").iterdir()}
    for name, entry in published.items():
        assert "PocketTune" in entry["credit"]
        runs = json.loads((corpus / "phone-results" / name).read_text())["runs"]
        expected = {
            (build, "pp128" if row["n_prompt"] else "tg64", row["n_threads"]): pytest.approx(
                row["samples_ts"], abs=0.0051
            )
            for build, run in runs.items()
            for row in run["rows"]
        }
        assert expected == {
            (curve["name"], chart["test"], point["threads"]): point["samples"]
            for chart in entry["scaling"]
            for curve in chart["curves"]
            for point in curve["points"]
        }
        for rung in entry["ladders"][0]["rungs"]:
            assert rung["mean"] == pytest.approx(statistics.mean(rung["samples"]))


def test_the_page_needs_no_key(console: Console) -> None:
    server = console.server
    link = server.process.stdout.readline().split()[-1]
    assert link == f"http://127.0.0.1:{server.port}/#key={server.key}"
    page = server.ask("/", Authorization=None)
    assert page.headers["Content-Type"].startswith("text/html")
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert page.headers["Referrer-Policy"] == "no-referrer"
    for name in re.findall(r'(?:src|href)="([^"]+)"', page.body.decode()):
        tag = server.ask(f"/{name}", Authorization=None).headers["ETag"]
        assert server.ask(f"/{name}", If_None_Match=tag).status == 304
        assert server.ask(f"/{name}", If_None_Match=page.headers["ETag"]).status == 200
    assert server.ask("/", Host="elsewhere.example").status == 403


def test_an_export_is_the_same_view(console: Console, palmtune: Program, tmp_path: Path) -> None:
    console("POST /api/results", RESULT)
    site = tmp_path / "site"
    for _ in range(2):
        palmtune("lab", "export", site, check=True)
    assert (site / "index.html").read_bytes() == console.server.ask("/").body
    script = (site / "lab-data.js").read_text("ascii")
    assert "</" not in script
    lab = json.loads(script.removeprefix("window.palmtuneLab = ").removesuffix(";\n"))
    assert json.loads((site / lab["results"][0].pop("file")).read_text()) == RESULT
    served = console("GET /api/lab")
    assert [len(lab[part]) for part in served] == [1, 8]
    assert lab["results"][0]["device"] == served["results"][0]["device"]

    (tmp_path / "index.html").write_text("mine")
    assert_fails(palmtune("lab", "export", tmp_path), "index.html")
    assert (tmp_path / "index.html").read_text() == "mine"


def changed(backup: bytes, sql: str) -> bytes:
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(backup)
        database.executescript(sql)
        return database.serialize()


def test_a_backup_moves_to_another_install(console: Console, tmp_path: Path) -> None:
    chat = console.say("17 times 23*", system="Be brief.", settings={"tools": True})["chat"]
    console("POST /api/results", RESULT)
    console("PATCH /api/settings", {"share_percent": 45})
    console("PATCH /api/models/actor", {"context": "2K"})
    console.run("/api/sweeps", {"model": "actor", "apply": True})
    backup = console.server.ask("/api/backup").body
    assert console.server.key.encode() not in backup
    original = console(f"GET /api/chats/{chat}")
    console.say("Later.", chat)
    assert console("POST /api/restore", backup) == {"chats": 0, "results": 0}
    assert len(console("GET /api/models/actor")["tunes"]) == 1

    other = with_actor(Program(tmp_path / "other"))
    planted = changed(
        backup,
        "INSERT INTO text_settings VALUES ('api-key', 'theirs');"
        "INSERT INTO settings VALUES ('local network', 1);"
        "INSERT INTO builds VALUES ('theirs', '/theirs')",
    )
    with console_of(other) as there:
        key = there.server.key
        there.say("Mine.")
        assert there("POST /api/restore", planted) == {"chats": 1, "results": 2}
        assert there.texts(1) == ["Mine.", "Noted well."]
        restored = there("GET /api/chats/2")
        for message in original["messages"] + restored["messages"]:
            del message["id"]
        assert restored == original | {"id": 2}
        model = there("GET /api/models/actor")
        assert model["tuned_tokens_per_second"] > 0
        assert (model["fit"]["context"], model["fit"]["share_percent"]) == (2048, 45)
    with console_of(other) as there:
        settings = there("GET /api/settings")
        assert (settings["key"], settings["local_network"]) == (key, False)
        assert there("GET /api/device")["builds"] == []


def test_an_old_backup_displaces_nothing_newer(console: Console) -> None:
    console.say("New.", system="Be new.")
    console.run("/api/sweeps", {"model": "actor", "apply": True})
    tunes = console("GET /api/models/actor")["tunes"]
    backup = console.server.ask("/api/backup").body
    old = changed(
        backup,
        "UPDATE tuned SET tuned_at = '2020-01-01 00:00:00';"
        "UPDATE conversations SET system = 'Be old.', created = '2020-01-01T00:00:00Z',"
        " updated = '2020-01-01T00:00:00Z'",
    )
    assert console("POST /api/restore", old)["chats"] == 1
    assert console("GET /api/models/actor")["tunes"] == tunes
    assert [chat["id"] for chat in console("GET /api/chats")["chats"]] == [1, 2]
    assert console("GET /api/chats/new")["system"] == "Be new."

    console("POST /api/restore", changed(backup, "UPDATE tuned SET tuned_at = '2999-01-01'"))
    newest = console("GET /api/models/actor")["tunes"][-1]
    assert (newest["tuned_at"], newest["state"]) == ("2999-01-01", "in force")


def test_a_bad_backup_changes_nothing(console: Console, palmtune: Program) -> None:
    chat = console.say("Kept.")["chat"]
    console("POST /api/results", RESULT)
    backup = console.server.ask("/api/backup").body
    console(f"DELETE /api/chats/{chat}")
    before = (palmtune.home / "palmtune.db").read_bytes()
    for file, words in [
        (b"", "no backup"),
        (b"some text" * 99, "not a database"),
        (backup[: len(backup) // 2], "malformed"),
        (changed(backup, "PRAGMA user_version = 99"), "newer palmtune"),
        (changed(backup, "DROP TABLE tuned; PRAGMA user_version = 7"), "no backup"),
        (changed(backup, "DROP TABLE results"), "no such table"),
        (changed(backup, "UPDATE results SET json = '{}'"), "damaged"),
        (changed(backup, "UPDATE messages SET reply = '{'"), "damaged"),
        (changed(backup, "UPDATE messages SET reply = '5'"), "damaged"),
        (changed(backup, "UPDATE messages SET tool_calls = '[{}]'"), "damaged"),
        (changed(backup, "UPDATE messages SET role = 'usep'"), "damaged"),
        (changed(backup, "UPDATE messages SET conversation = 9"), "damaged"),
        (changed(backup, "UPDATE conversations SET settings = '{\"top_k\": -5}'"), "top_k"),
        (changed(backup, "INSERT INTO settings VALUES ('memory share', 500)"), "out of range"),
    ]:
        assert words in console.refusal("POST /api/restore", file)["message"]
    assert (palmtune.home / "palmtune.db").read_bytes() == before


def is_reached_at(host: str, port: int) -> bool:
    with contextlib.closing(http.client.HTTPConnection(host, port, timeout=9)) as connection:
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        except ConnectionError:
            return False


def switch(console: Console, *, on: bool) -> None:
    assert console("PATCH /api/settings", {"local_network": on})["local_network"] == on
    reconnect(console)


def reconnect(console: Console) -> None:
    console.events.response.read()  # The move ends every stream.
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        # The old listener ends a new stream at once, so one that has news is the new one's.
        with contextlib.suppress(ConnectionError, json.JSONDecodeError, http.client.HTTPException):
            console.reload()
            console.run("/api/loads", {"draft": {}})
            return
        time.sleep(0.02)
    pytest.fail("the server did not come back")


def test_the_switch_for_the_local_network(palmtune: Program) -> None:
    with console_of(with_actor(palmtune)) as console:
        assert not is_reached_at(OTHER_ADDRESS, console.server.port)
        task = console.say("Kept.")
        switch(console, on=True)
        assert is_reached_at(OTHER_ADDRESS, console.server.port)
        assert task["id"] in console.events.tasks
    with console_of(palmtune) as console:
        assert console("GET /api/settings")["url"] == f"http://127.0.0.1:{console.server.port}"
        assert is_reached_at(OTHER_ADDRESS, console.server.port)
        switch(console, on=False)
        assert not is_reached_at(OTHER_ADDRESS, console.server.port)

        with socket.create_server((OTHER_ADDRESS, console.server.port)):
            switch(console, on=True)
        assert not console("GET /api/settings")["local_network"]
        assert any("cannot listen" in line for line in console.events.log)
    with console_of(palmtune, "--host", "127.0.0.1") as console:
        assert (
            "--host" in console.refusal("PATCH /api/settings", {"local_network": True})["message"]
        )


def test_the_switch_goes_off_even_if_it_cannot_be_stored(
    console: Console, palmtune: Program
) -> None:
    switch(console, on=True)
    with contextlib.closing(sqlite3.connect(palmtune.home / "palmtune.db")) as database:
        database.execute(
            "CREATE TRIGGER refuse BEFORE INSERT ON settings BEGIN SELECT raise(FAIL, 'no'); END"
        )
    failure = console.refusal("PATCH /api/settings", {"local_network": False}, 500)
    assert "until the next start" in failure["message"]
    reconnect(console)
    assert not is_reached_at(OTHER_ADDRESS, console.server.port)
