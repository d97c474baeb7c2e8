"""From an empty install to a tuned chat and the Lab, with a trained model."""

import gzip
import json
import re
from collections.abc import Callable
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.console import Console
from support.hub import Hub
from support.program import Program


def stock(hub: Hub, console: Console, gguf: Path, folder: Path) -> None:
    """Whichever model this machine is recommended, the hub answers with SmolLM2."""
    models = console("GET /api/models")
    (entry,) = (m for m in models["catalog"] if m["variants"][0]["name"] == models["recommended"])
    stem = entry["repository"].split("/")[1].removesuffix("-GGUF")
    name = f"{stem}-{entry['variants'][0]['quantization']}.gguf"
    files = {path.name: path for path in folder.iterdir()} if entry["converted"] else {name: gguf}
    hub.repositories[entry["repository"]] = {name: p.read_bytes() for name, p in files.items()}


@pytest.mark.parametrize("screen", ["phone", "desktop"])
def test_three_taps_lead_to_a_tuned_chat(
    visit: Callable,
    console: Console,
    hub: Hub,
    real_gguf: Callable,
    hf_model: Callable,
    screen: str,
) -> None:
    stock(hub, console, real_gguf("135M", "Q4_0"), hf_model("135M"))
    user = visit(screen)
    page = user.page
    user.sees("Recommended for this device")
    assert console.server.key not in page.url
    user.audit()

    user.tap("Download and tune")
    user.sees("Each dot is one sample")
    page.reload()
    user.sees("Each dot is one sample")
    user.audit()
    user.go("Device")
    user.go("Tune")
    user.sees("The winner")
    assert not console("GET /api/models")["library"][0]["tuned"]
    user.audit()

    user.tap("Apply", "Applied. Start chatting")
    (model,) = console("GET /api/models")["library"]
    assert model["tuned"]
    expect(page.locator(".model-button")).to_contain_text(f"{model['name']}Tuned to")
    user.tap("Chat options")
    page.get_by_role("slider", name="Temperature").press("Home")
    user.tap("Close")
    reply = user.say("What is the capital of France?")
    expect(reply).to_contain_text("Paris")
    expect(reply).to_contain_text(re.compile(r"\d tok/s"))
    assert console("GET /api/chats/1")["settings"] == {"temperature": 0}

    user.go("Lab")
    user.row(model["name"]).click()
    user.sees("portable")
    result = json.loads(user.saved_by("Raw JSON").read_text())
    assert result == console("GET /api/results/1")
    user.audit()

    user.go("Tune")
    user.tap("Undo")
    user.sees("Not tuned")


def test_the_page_is_small(palmtune: Program, tmp_path: Path) -> None:
    palmtune("lab", "export", tmp_path / "site", check=True)
    files = [path for path in (tmp_path / "site").iterdir() if path.name != "lab-data.js"]
    assert {"index.html", "console.js", "console.css"} <= {path.name for path in files}
    assert sum(len(gzip.compress(path.read_bytes())) for path in files) < 150_000
