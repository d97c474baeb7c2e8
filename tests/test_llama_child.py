"""How a llama-server is found, asked, started and survived, with one that misbehaves on request."""

import contextlib
import shutil
from pathlib import Path

import pytest

from support import fake_llama_server as fake
from support.engines import Driver, EngineError, pieces
from support.small_models import TINY
from support.waiting import is_gone, wait_until

SETTINGS = {"LLAMA_ARG_PORT": "1", "LLAMA_API_KEY": "key", "GGML_VK_VISIBLE_DEVICES": "0"}


@pytest.fixture
def driver():
    with contextlib.closing(Driver(SETTINGS)) as started:
        yield started


@pytest.fixture
def start(driver, tmp_path):
    """Prepares the driver's engine on a fake server, and returns that server's path."""

    def prepare(stall=60, **behaviour):
        server = fake.install(tmp_path / "my build", **behaviour)
        driver.inspect(server=server.parent)
        driver.prepare(model=TINY.path, folder=tmp_path / "run", stall=stall)
        return server

    return prepare


def test_the_path_is_searched_but_not_its_relative_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(fake.install(tmp_path / "here").parent)
    (tmp_path / "llama-server").mkdir()
    server = fake.install(tmp_path / "bin")
    for path, found in [(f".::{tmp_path}", {}), (f".:{server.parent}", {"system": str(server)})]:
        with contextlib.closing(Driver({"PATH": path})) as driver:
            assert driver.find() == found


def test_devices_have_kinds_and_memory(driver, tmp_path):
    kinds = {"Vulkan0": "Vulkan", "GPUOpenCL": "OpenCL", "HTP0": "Hexagon", "CUDA0": "other"}
    server = fake.install(tmp_path, devices=dict.fromkeys([*kinds, "BLAS"], "Adreno (TM): 750"))
    devices = {name: [kind, "Adreno (TM): 750", 4 << 30, 3 << 30] for name, kind in kinds.items()}
    assert driver.inspect(server=server) == {"version": "1 (fake)", "devices": devices}


def test_what_is_no_working_server_is_named(driver, tmp_path):
    for server, workers, message in [
        (tmp_path / "absent", None, "absent: cannot find it"),
        (shutil.which("true"), None, "it is no llama-server"),
        (fake.install(tmp_path / "a", fault="sigill", at="help"), None, "illegal instruction"),
        (fake.install(tmp_path / "b", old=True), "127.0.0.1:1", "built without RPC"),
    ]:
        with pytest.raises(EngineError, match=message):
            driver.inspect(server=server, workers=workers)


@pytest.mark.parametrize("old", [False, True])
def test_flags_follow_the_help_and_the_config(driver, start, old):
    server = start(old=old, devices={"Vulkan0": "a GPU"})
    for config in [{"q8": True}, {"q8": True, "flash": True, "device": "Vulkan0", "layers": 7}]:
        driver.configure(**config)
        assert pieces(driver.generate(tokens=[1], max_tokens=2)) == [b"a", b"a"]

    cpu, gpu = (" ".join(call["arguments"]) + " " for call in fake.calls(server))
    assert "--device none --n-gpu-layers 0 " in cpu
    assert "--device Vulkan0 --n-gpu-layers 7 " in gpu
    assert ("--cache-type-v f16" in cpu, "--cache-type-v q8_0" in gpu) == (True, True)
    assert ("--flash-attn --" if old else "--flash-attn on") in gpu
    assert "--flash-attn" not in cpu if old else "--flash-attn off" in cpu
    assert ("--fit off --cache-ram 0" in cpu) != old
    assert fake.calls(server)[0]["environment"].keys() & SETTINGS == {"GGML_VK_VISIBLE_DEVICES"}


@pytest.mark.parametrize(
    ("chosen", "spins"),
    [({}, "1000"), ({"GOMP_SPINCOUNT": "7"}, "7"), ({"OMP_WAIT_POLICY": "active"}, None)],
)
def test_threads_spin_briefly_unless_the_user_chooses(tmp_path, chosen, spins):
    server = fake.install(tmp_path / "build")
    with contextlib.closing(Driver(chosen)) as driver:
        driver.inspect(server=server)
        driver.prepare(model=TINY.path, folder=tmp_path / "run", stall=60)
        driver.configure()
        driver.generate(tokens=[1], max_tokens=1)
    assert fake.calls(server)[0]["environment"].get("GOMP_SPINCOUNT") == spins


@pytest.mark.parametrize("at", ["load", "completion", "token"])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("crash", r"crashed \(Segmentation fault\)"),
        ("sigill", "illegal instruction"),
        ("exit", "exited with status 1"),
        pytest.param("hang", "hung", marks=pytest.mark.full),
    ],
)
def test_a_failure_is_named_and_the_next_call_starts_afresh(driver, start, at, fault, message):
    server = start(stall=3 if fault == "hang" else 60, fault=fault, at=at)
    with pytest.raises(EngineError, match=f"{message}.*its log says: fake error: {fault} at {at}$"):
        driver.generate(tokens=[1])
    assert (driver.children(), driver.text()["tokens"]) == ([], [])
    assert not Path(fake.calls(server)[0]["folder"]).exists()
    fake.install(server.parent)
    assert driver.generate(tokens=[1])["generated"] == 8


def test_a_hang_ends_and_can_be_cancelled(driver, start):
    start(stall=0.3, fault="hang", at="load")
    with pytest.raises(EngineError, match="hung"):
        driver.load()
    with pytest.raises(EngineError, match="cancelled"):
        driver.load(cancel="loading the model into llama.cpp")
    assert driver.children() == []


def test_logits_that_are_not_numbers_are_an_error(driver, start):
    start(fault="nan")
    with pytest.raises(EngineError, match="not numbers"):
        driver.score(tokens=[1, 5])


def test_after_kill_9_no_child_remains_and_the_next_start_tidies_up(driver, start, tmp_path):
    server = start()
    driver.load()
    driver.generate(tokens=[1])
    (call,) = fake.calls(server)
    assert not is_gone(call["pid"])
    driver.process.kill()
    driver.process.wait()
    wait_until(lambda: is_gone(call["pid"]))

    assert Path(call["folder"]).exists()
    with contextlib.closing(Driver({})) as second:
        second.inspect(server=server)
        second.prepare(model=TINY.path, folder=tmp_path / "run")
        second.load()
    assert [*(tmp_path / "run").iterdir()] == []
