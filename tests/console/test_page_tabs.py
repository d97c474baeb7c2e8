"""Models, Tune, Lab, Device and Settings."""

import json
import subprocess
import threading
from collections.abc import Callable
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support import fake_llama_server
from support.app import running_app
from support.chatting import troupe
from support.console import Console
from support.hub import Hub, cut_at
from support.library import contents, drop, model_bytes
from support.places import unpacked_by
from support.program import Program

MARKUP = "</script><img src=x onerror=alert(1)>"


def test_a_download_pauses_and_resumes(
    visit: Callable, hub: Hub, palmtune: Program, tmp_path: Path
) -> None:
    content = model_bytes(tmp_path, 1)
    hub.repositories["a/b"] = {"m-Q4_0.gguf": content}
    hub.gated["a/b"] = "hf_secret"
    hub.script = [cut_at(0.5, hang := threading.Event())]
    user = visit()
    user.tap("Choose another model")
    user.row("Qwen3 1.7B").click()
    user.audit()
    user.tap("Close", "Add from a link or a file")
    user.page.get_by_label("Repository or link").fill(" a/b ")
    user.page.get_by_label("Token").fill("hf_secret")
    user.audit()
    user.tap("Download")
    user.page.wait_for_selector("progress[value^='0.4'], progress[value^='0.5']")
    user.tap("Pause")
    user.sees("Paused at")
    user.audit()
    hang.set()

    user.tap("Resume")
    user.row("Default").click()
    assert hub.downloads[-1].start > 0
    assert contents(palmtune) == {"m-Q4_0.gguf": content}
    assert "hf_secret" not in user.page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    user.tap("Delete this model", "Delete for good")
    user.sees("No model yet")
    assert contents(palmtune) == {}


@pytest.mark.full
def test_files_that_are_pushed_to_the_app(visit: Callable, tmp_path: Path) -> None:
    with running_app(Program(tmp_path / "app"), tmp_path / "inbox") as shell:
        user = visit(address=shell.console.server.link)
        user.go("Models")
        troupe(shell.inbox / "whole.gguf")
        (shell.inbox / "cut.gguf").write_bytes(b"GGUF")
        expect(user.row("Default")).to_contain_text("whole")
        user.is_told("cut.gguf")
        user.audit()
        user.tap("Dismiss")
        expect(user.page.get_by_role("alert")).to_have_count(0)
        user.page.close()


def test_a_models_settings(
    visit: Callable, console: Console, palmtune: Program, actor: Path, tmp_path: Path
) -> None:
    build = fake_llama_server.install(tmp_path / "gpu", devices={"Vulkan0": "Mali-G715"})
    palmtune("backend", "add", "gpu", build, check=True)
    (mine := tmp_path / "My model.gguf").write_bytes(actor.read_bytes())
    user = visit()
    page = user.page
    user.go("Device")
    user.sees("Mali-G715")
    user.audit()

    user.go("Models")
    user.tap("Add from a link or a file")
    user.choose_files("Import a GGUF file", mine)
    user.row("My model").click()
    for name in ["8K", "Vulkan0"]:
        with page.expect_response(lambda response: response.request.method == "PATCH"):
            page.get_by_role("radio", name=name).click()
    expect(page.get_by_role("slider", name="Layers on the GPU")).to_be_visible()
    with page.expect_response("**/api/settings"):
        page.get_by_role("slider", name="Memory that Auto may fill").press("ArrowLeft")
    user.tap("Make it the default")
    user.sees("This is the default model")
    model = console("GET /api/models/My%20model")
    assert (model["fit"]["context"], model["fit"]["share_percent"]) == (8192, 55)
    assert model["backend_setting"]["device"] == "Vulkan0"
    user.audit()


def test_tests_and_a_cancelled_sweep(visit: Callable, console: Console, actor: Path) -> None:
    user = visit()
    user.go("Tune")
    for test, figure in [("Cold start", "To the first token"), ("Pressure", "Under load")]:
        user.tap(f"Run: {test}")
        user.sees(figure)
    console.run("/api/benches", {"model": "actor", "test": "sustained", "seconds": 1})
    user.sees("Speed kept")
    user.audit()

    console("POST /api/benches", {"model": "actor", "test": "sustained", "seconds": 3600})
    for name in ["Steady", "Full"]:
        user.page.get_by_role("radio", name=name).click()
    with user.page.expect_response("**/api/sweeps") as started:
        user.tap("Start tuning")
    sweep = started.value.json()
    assert (sweep["request"]["goal"], sweep["request"]["effort"]) == ("steady", "full")
    user.tap("Cancel")
    user.sees("The sweep was cancelled")
    assert console.events.end_of(sweep)["state"] == "cancelled"


@pytest.mark.full
def test_backends_and_quantizations_side_by_side(
    visit: Callable, console: Console, palmtune: Program, actor: Path
) -> None:
    palmtune(
        "backend", "add", "peer", unpacked_by("llama-cpp", "server") / "llama-server", check=True
    )
    drop(palmtune, "actor-Q8_0.gguf", actor.read_bytes())
    actor.rename(actor.with_name("actor-F16.gguf"))
    user = visit()
    user.go("Tune")
    user.tap("Run: Quantizations")
    expect(user.page.locator(".bars li")).to_have_count(4)

    user.tap("Start tuning")
    expect(user.row("Best decode")).to_contain_text("tok/s")
    user.page.locator("summary").click()
    expect(user.page.locator(".bar-label", has_text="peer").first).to_be_visible()
    user.audit()


def test_a_phones_cores_and_sensors(visit: Callable, palmtune: Program, corpus: Path) -> None:
    """The server tells only of this machine, so `device --root` answers in its place."""
    phone = corpus / "devices" / "pixel-8-tensor-g3"
    device = json.loads(palmtune("device", "--root", phone, "--json", check=True).stdout)
    device["sensors"] |= {"battery_percent": 81, "battery_celsius": 33.4, "thermal_status": "light"}
    user = visit()
    user.page.route("**/api/device", lambda route: route.fulfill(json=device))
    user.go("Device")
    expect(user.page.locator(".cluster")).to_contain_text(
        ["Cortex-X3", "Cortex-A715", "Cortex-A510"]
    )
    expect(user.page.locator(".cluster li")).to_have_text(list("845670123"))
    expect(user.page.locator(".stat strong")).to_have_text(["81%", "33 °C", "Light"])
    user.sees("2.91 GHz")
    user.audit()


def test_an_imported_result_stays_text_here_and_in_an_export(
    visit: Callable, palmtune: Program, tmp_path: Path
) -> None:
    tests = [{"name": MARKUP, "unit": "tokens/s", "samples": [1, 2, 3]}]
    result = {
        "schema": "palmtune.result.v1",
        "kind": "bench",
        "program": MARKUP,
        "time": "2026-07-12T11:55:43Z",
        "device": {"name": MARKUP},
        "model": {"file": MARKUP},
        "source": "javascript:alert(2)",
        "arms": [{"name": MARKUP, "engine": MARKUP, "settings": {}, "tests": tests}],
    }
    (good := tmp_path / "good.json").write_text(json.dumps(result))
    (bad := tmp_path / "bad.json").write_text("{")
    served = visit()
    served.go("Lab")
    served.page.get_by_role("radio", name="Imported").click()
    served.choose_files("Import results", bad, good)
    served.is_told("bad.json", "not JSON")
    served.allow_errors("status of 400")
    palmtune("lab", "export", tmp_path / "site", check=True)
    exported = visit("desktop", (tmp_path / "site" / "index.html").as_uri())

    for user in [exported, served]:
        page = user.page
        page.get_by_role("radio", name="Published").click()
        user.row("Llama-3.2-1B").click()
        user.sees("as measured by PocketTune")
        source = page.get_by_role("link", name="Source").first.get_attribute("href")
        assert source.startswith("https://github.com/ayanbag/PocketTune/")
        # Three builds at three thread counts, and five repeats of each.
        expect(page.locator(".lines").first.locator("circle")).to_have_count(45)
        user.audit()

        user.go("Back")
        page.get_by_role("radio", name="Imported").click()
        user.row(MARKUP).click()
        expect(page.get_by_role("heading")).to_have_text([MARKUP, MARKUP])
        expect(page.locator(".strip circle")).to_have_count(3)
        expect(page.locator("main :is(img, script, [href^=javascript])")).to_have_count(0)
    raw = exported.page.get_by_role("link", name="Raw JSON").get_attribute("href")
    assert json.loads((tmp_path / "site" / raw).read_text()) == result


def test_settings(
    visit: Callable, console: Console, palmtune: Program, actor: Path, tmp_path: Path
) -> None:
    console.say("Keep this.")
    user = visit()
    user.go("Device")
    user.go("Settings")
    expect(user.page.get_by_role("log")).to_contain_text("and wrote")
    assert console.server.key not in user.page.content()
    user.audit()

    user.tap("Copy the code")
    example = user.page.evaluate("navigator.clipboard.readText()")
    answer = subprocess.run(["sh", "-c", example], capture_output=True, check=True).stdout
    assert json.loads(answer)["model"] == "actor"

    backup = user.saved_by("Back up")
    console("DELETE /api/chats/1")
    user.choose_files("Restore", backup)
    user.sees("Added 1 chat and 0 results")

    switch = user.page.get_by_role("switch", name="Share on the local network")
    with user.page.expect_response("**/api/events"):
        switch.click()
    expect(switch).to_be_checked()
    assert console("GET /api/settings")["local_network"]
    user.allow_errors("net::ERR_")
