"""Choosing a backend, falling back from it, listing accelerators, and tuning across engines."""

import contextlib
import dataclasses
import json
import os
import re
import sqlite3
from pathlib import Path

import pytest

from support import fake_llama_server as fake
from support import llama_builds
from support.llama_builds import LAVAPIPE, rpc_worker
from support.program import assert_fails
from support.small_models import TINY, SmallModel, reciter

GPUS = {"Vulkan0": "Mali-G715", "Vulkan1": "llvmpipe"}
GEMMA = SmallModel("gemma", "F32", 64, 1, 1, 64, 64, tied=True)


@pytest.fixture(scope="session")
def server():
    return llama_builds.server("debian")


@pytest.fixture
def model(tmp_path):
    return reciter(tmp_path / "reciter.gguf", b"!abc")


@pytest.fixture
def tiny(tmp_path):
    return TINY.write(tmp_path / "tiny.gguf", TINY.tensors())


@pytest.fixture
def gemma(tmp_path):
    return GEMMA.write(tmp_path / "gemma.gguf", GEMMA.tensors())


@pytest.fixture
def register(palmtune, tmp_path):
    """Installs a fake build and registers it; takes fake.install's options."""

    def install(name, **options):
        program = fake.install(tmp_path / f"{name} build", **options)
        palmtune("backend", "add", name, program.parent, check=True)
        return program

    return install


def as_json(palmtune, *arguments, **options):
    return json.loads(palmtune(*arguments, "--json", check=True, **options).stdout)


def try_bench(palmtune, model, *flags, **options):
    small = ["-p", "2", "-n", "0", "-r", "1", "--no-warmup", "-o", "json"]
    return palmtune("bench", "-m", model, *small, *flags, **options)


def where(palmtune, model, *flags, **options):
    (row,) = json.loads(try_bench(palmtune, model, *flags, check=True, **options).stdout)
    return row["build"], row["devices"], row["n_gpu_layers"]


def run(palmtune, model, *flags, **options):
    return palmtune("run", "-m", model, "--raw", "-p", "!", "-n", 3, "--temp", 0, *flags, **options)


def last_start(program, *flags):
    arguments = fake.calls(program)[-1]["arguments"]
    return tuple(arguments[arguments.index(flag) + 1] for flag in flags)


def sql(palmtune, statement):
    with contextlib.closing(sqlite3.connect(palmtune.home / "palmtune.db")) as database, database:
        database.execute(statement)


NATIVE = (None, "none", 0)


def test_builds_are_registered_found_and_removed(palmtune, register, tmp_path):
    assert "Builds    none" in palmtune("backend", check=True).stdout
    program = register("gpu", devices=GPUS)
    found = fake.install(tmp_path / "bin")
    on_path = {"PATH": f"{found.parent}:{os.environ['PATH']}"}
    builds = as_json(palmtune, "backend", "list", env=on_path)["builds"]
    assert [(b["name"], b["path"], b["registered"], b["devices"]) for b in builds] == [
        ("gpu", str(program), True, list(GPUS)),
        ("system", str(found), False, []),
    ]
    palmtune("backend", "add", "GPU", "bin/llama-server", cwd=tmp_path, check=True)
    assert [build["path"] for build in as_json(palmtune, "backend")["builds"]] == [str(found)]
    fake.install(found.parent, fault="sigill", at="help")
    assert "illegal instruction" in palmtune("backend", check=True).stdout
    palmtune("backend", "remove", "gpu", check=True)
    assert_fails(palmtune("backend", "remove", "gpu"), "no build is registered as 'gpu'")


def test_what_cannot_be_stored_gets_one_line(palmtune, register, tmp_path):
    program = register("gpu", devices=GPUS)
    for arguments, words in [
        (("add", "native", program), "a meaning of its own"),
        (("add", "two words", program), "a build's name is"),
        (("add", "other", tmp_path / "nowhere"), "nowhere"),
        (("rpc", "host"), "HOST:PORT"),
        (("rpc", "a:1,b:70000"), "HOST:PORT"),
        (("use", "Vulkan7"), "no device called Vulkan7"),
        (("use", "rpc"), "no RPC workers are named"),
        (("use", "cpu", "-ngl", 3), "are 0, not 3"),
        (("use", "auto", "-ngl", 3), "Auto chooses"),
        (("use", "Vulkan0", "--engine", "native"), "a device needs llama.cpp"),
        (("use", "cpu", "--engine", "other"), "no build of llama.cpp is called 'other'"),
    ]:
        assert_fails(palmtune("backend", *arguments), words)
    report = as_json(palmtune, "backend")
    assert (len(report["builds"]), report["rpc_workers"]) == (1, None)
    assert report["setting"] == {"text": "Auto"}


def test_a_choice_pins_the_device_and_the_layers(palmtune, register, model, tiny):
    register("plain")
    program = register("gpu", devices=GPUS)
    assert where(palmtune, model) == NATIVE
    assert not fake.calls(program)

    palmtune("backend", "use", "vulkan1", "-ngl", 1, check=True)
    assert where(palmtune, model) == ("gpu", "Vulkan1", 1)
    assert last_start(program, "--device", "--n-gpu-layers") == ("Vulkan1", "1")
    palmtune("backend", "use", "Vulkan0", "-m", tiny, check=True)
    assert where(palmtune, tiny) == ("gpu", "Vulkan0", 999)
    for choice in ("cpu", "auto"):
        palmtune("backend", "use", choice, "-m", tiny, check=True)
        assert where(palmtune, tiny) == NATIVE
    assert "Model     Auto" in palmtune("backend", "list", "-m", tiny).stdout
    palmtune("backend", "reset", "-m", tiny, check=True)
    assert where(palmtune, tiny) == ("gpu", "Vulkan1", 1)


def test_flags_override_the_setting(palmtune, register, model):
    plain = register("plain")
    register("gpu", devices=GPUS)
    assert where(palmtune, model, "-ngl", 5) == ("gpu", "Vulkan0", 5)
    assert where(palmtune, model, "-fa", "off") == ("plain", "none", 0)
    assert last_start(plain, "--flash-attn", "--device", "--n-gpu-layers") == ("off", "none", "0")
    palmtune("backend", "use", "Vulkan1", "-ngl", 1, check=True)
    for flags, expected in {
        "-ngl 2": ("gpu", "Vulkan1", 2),
        "-ngl auto -fa auto": ("gpu", "Vulkan1", 1),
        "--device Vulkan0": ("gpu", "Vulkan0", 999),
        "--engine llama.cpp": ("plain", "none", 0),
        "--engine GPU": ("gpu", "none", 0),
        "-ngl 0": NATIVE,
        "--device none -fa 1": NATIVE,
        "--device auto": NATIVE,
        "--engine native": NATIVE,
        "--kernels portable": NATIVE,
        "--untuned": NATIVE,
    }.items():
        assert where(palmtune, model, *flags.split()) == expected, flags
    for flags, words in {
        "--device Vulkan2": "no device called Vulkan2",
        "--engine plain -ngl 1": "llama.cpp (plain) reaches no device;",
        "--engine native -fa off": "tiled attention",
        "--engine gpu --kernels portable": "only the native engine",
    }.items():
        assert_fails(try_bench(palmtune, model, *flags.split()), words)
    assert_fails(run(palmtune, model, "--device", "Vulkan2"), "no device called Vulkan2")


def test_perplexity_stays_on_the_native_engine(palmtune, register, tiny):
    program = register("gpu", devices=GPUS)
    palmtune("backend", "use", "Vulkan0", check=True)
    scoring = ["perplexity", "-m", tiny, "-f", Path(__file__).parent / "data/english.txt"]
    assert as_json(palmtune, *scoring, "-c", 32, "--chunks", 1)["perplexity"] > 1
    assert not fake.calls(program)
    assert_fails(palmtune(*scoring, "--engine", "gpu"), "only the native engine")


@pytest.mark.parametrize("flags", ["-ngl 99", "--device Vulkan0", "-fa off", "--engine llama.cpp"])
def test_without_llama_cpp_its_flags_say_how_to_get_it(palmtune, model, flags):
    assert_fails(try_bench(palmtune, model, *flags.split()), "not installed", "backend add")


def test_a_device_that_fails_to_load_gives_way_to_the_cpu(palmtune, register, model):
    program = register("gpu", devices=GPUS, fault="crash", at="load")
    palmtune("backend", "use", "Vulkan0", check=True)
    for flags in ([], ["--device", "Vulkan1"]):
        result = run(palmtune, model, *flags, check=True)
        assert "abc" in result.stdout
        assert re.search(r"falling back to the CPU, since .*Vulkan\d.*crashed", result.stderr)
    # Neither a measurement of a named device nor a named engine is quietly something else.
    assert_fails(try_bench(palmtune, model, "--device", "Vulkan0"), "crashed")
    assert_fails(run(palmtune, model, "--engine", "gpu"), "crashed")

    fake.install(program.parent)
    assert "no device called Vulkan0" in run(palmtune, model, check=True).stderr
    program.unlink()
    assert where(palmtune, model) == NATIVE
    assert as_json(palmtune, "fit", model)["verdict"] == "Fits"


def test_a_model_that_the_native_engine_lacks_goes_to_llama_cpp(palmtune, gemma, server):
    assert_fails(run(palmtune, gemma), "the architecture 'gemma'", "needs llama.cpp", "backend add")
    palmtune("backend", "add", "debian", server, check=True)
    assert "llama.cpp (debian) on the CPU" in run(palmtune, gemma, check=True).stderr
    assert as_json(palmtune, "fit", gemma)["verdict"] == "Fits"
    assert_fails(run(palmtune, gemma, "--engine", "native"), "the architecture 'gemma'")
    three_bits = SmallModel("llama", "Q3_K", 256, 4, 4, 64, 256).path
    assert where(palmtune, three_bits) == ("debian", "none", 0)


def test_a_damaged_model_does_not(palmtune, register, tmp_path):
    program = register("plain")
    tensors = TINY.tensors()
    del tensors["blk.1.ffn_up.weight"]
    assert_fails(run(palmtune, TINY.write(tmp_path / "m.gguf", tensors)), "no tensor blk.1.ffn_up")
    assert not fake.calls(program)


def test_named_rpc_workers_run_a_model_until_they_are_gone(palmtune, server, model, tmp_path):
    palmtune("backend", "add", "debian", server, check=True)
    with rpc_worker(tmp_path / "1.log") as first, rpc_worker(tmp_path / "2.log") as second:
        assert where(palmtune, model, "--rpc", first) == ("debian", "RPC0", 999)
        palmtune("backend", "rpc", f"{first},{second}", check=True)
        palmtune("backend", "use", "rpc", check=True)
        result = run(palmtune, model, check=True)
        assert "abc" in result.stdout
        assert "running with llama.cpp (debian) on RPC0,RPC1: all layers" in result.stderr
    result = run(palmtune, model, check=True)
    assert "abc" in result.stdout
    assert "falling back to the CPU" in result.stderr
    assert missing(as_json(palmtune, "device", "--no-measure"))["RPC"] == "unreached"


def missing(report):
    return {absence["kind"]: absence["cause"] for absence in report["missing_accelerators"]}


def test_device_lists_candidates(palmtune, register):
    register("gpu", devices={"Vulkan0": "Mali\x1b[2J", "HTP0": "Hexagon"})
    report = as_json(palmtune, "device", "--no-measure")
    assert [(a["name"], a["kind"], a["build"], a["state"]) for a in report["accelerators"]] == [
        ("Vulkan0", "Vulkan", "gpu", "candidate"),
        ("HTP0", "Hexagon", "gpu", "candidate"),
    ]
    assert missing(report) == {"OpenCL": "no build"}
    text = palmtune("device", "--no-measure", check=True).stdout
    assert "Vulkan    Vulkan0 (Mali?[2J), with gpu: candidate" in text
    assert "OpenCL    missing: no build" in text


def feature(version):
    return f'<?xml version="1.0"?>\r\n<feature name="android.hardware.vulkan.version"\r\n {version}'


FEATURES = "vendor/etc/permissions/android.hardware.vulkan.version.xml"
MANIFEST = "usr/share/vulkan/icd.d/driver.json"


@pytest.mark.parametrize(
    ("files", "vulkan", "hexagon"),
    [
        ({}, "no build", "no compute DSP"),
        ({FEATURES: feature('version="4198400" />')}, "old Vulkan", "no compute DSP"),
        ({FEATURES: feature('version="4202496" />')}, "no build", "no compute DSP"),
        ({MANIFEST: '\ufeff{"ICD": {"api_version": "1.1.255"}}'}, "old Vulkan", "no compute DSP"),
        ({MANIFEST: "{", "vendor/lib64/libcdsprpc.so": ""}, "no build", "no build"),
    ],
)
def test_device_says_why_a_kind_is_missing(palmtune, tmp_path, files, vulkan, hexagon):
    root, copy = tmp_path / "root", tmp_path / "copy"
    for name, text in (files | {"proc/cpuinfo": Path("/proc/cpuinfo").read_text()}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    report = as_json(palmtune, "device", "--root", root)
    assert missing(report) == {"Vulkan": vulkan, "OpenCL": "no build", "Hexagon": hexagon}
    assert ("has Vulkan 1.1" in str(report)) == (vulkan == "old Vulkan")
    palmtune("capture", copy, "--root", root, check=True)
    assert missing(as_json(palmtune, "device", "--root", copy)) == missing(report)


def test_a_tune_survives_every_fault_and_records_it(palmtune, register, server, tiny, tmp_path):
    register("crash", fault="crash")
    register("nan", fault="nan")
    register("gpu", devices={"Vulkan0": "Liar"}, fault="wrong", on_device="Vulkan0", real=server)
    fake.install(register("sigill").parent, fault="sigill", at="help")
    lines = palmtune("tune", tiny, "--quick", "--live", check=True).stdout.splitlines()
    *landed, result = map(json.loads, lines)

    arms = {arm["name"]: arm for arm in result["arms"] if arm["stage"] == "backends"}
    for name, words in {
        "crash on CPU": "crashed",
        "sigill on CPU": "illegal instruction",
        "nan on CPU": "number",
        "gpu on Vulkan0": "wrong answers",
    }.items():
        assert words in arms[name]["rejection"]
        assert arms[name]["tests"] == []
    assert (arms["gpu on CPU"]["rejection"], arms["gpu on CPU"]["offload"]) == (None, "none")
    assert [t["name"] for t in arms["gpu on CPU"]["tests"]] == [
        t["name"] for t in arms["native"]["tests"]
    ]
    assert {arm["id"]: arm for arm in landed} == {arm["id"]: arm for arm in result["arms"]}
    assert str(tmp_path) not in json.dumps(result)
    (device,) = as_json(palmtune, "device", "--no-measure")["accelerators"]
    assert device["state"] == "rejected"
    assert "wrong answers" in device["rejection"]


@pytest.mark.full
def test_a_tune_goes_on_after_a_child_that_hangs(palmtune, register, gemma):
    register("sound")
    stuck = register("stuck", fault="hang", at="token")
    result = as_json(palmtune, "tune", gemma, "--quick")
    rejections = {arm["name"]: arm["rejection"] for arm in result["arms"]}
    assert "too slow: stopped after" in rejections["stuck on CPU"]
    assert result["verdict"]["winner"]["build"] == "sound"
    assert not any(Path(f"/proc/{call['pid']}").exists() for call in fake.calls(stuck))


def test_a_model_that_only_llama_cpp_runs_is_tuned_and_applied(palmtune, register, server, gemma):
    assert_fails(palmtune("tune", gemma, "--quick"), "needs llama.cpp")
    register("gpu", devices={"Vulkan0": "Sound"}, fault="crash", on_device="none", real=server)
    verdict = as_json(palmtune, "tune", gemma, "--quick")["verdict"]
    assert verdict["outcome"] == "default rejected"
    assert verdict["comparison"]["decode"]["settings"] == verdict["winner"]
    assert where(palmtune, gemma) == ("gpu", "Vulkan0", 999)
    assert as_json(palmtune, "device", "--no-measure")["accelerators"][0]["state"] == "measured"
    assert "on Vulkan0 with llama.cpp (gpu)" in palmtune("tune", "--history").stdout


def test_auto_follows_the_measured_winner_and_cpu_does_not(palmtune, register, tiny):
    program = register("gpu", devices=GPUS)
    as_json(palmtune, "tune", tiny, "--quick", "--engine", "native")
    assert not fake.calls(program)
    sql(
        palmtune,
        "UPDATE tuned SET kernels = 'portable', build = 'gpu', build_version = '0',"
        " build_device = 'Vulkan1', build_layers = 1, build_kv_type = 'q8_0',"
        f" build_teams = '1@{min(os.sched_getaffinity(0))}'",
    )
    result = try_bench(palmtune, tiny, check=True)
    assert "the build of llama.cpp has changed since tuning" in result.stderr
    flags = ["--device", "--n-gpu-layers", "--cache-type-k", "--threads", "--flash-attn"]
    assert last_start(program, *flags) == ("Vulkan1", "1", "q8_0", "1", "off")

    fake.install(program.parent, devices=GPUS, fault="sigill", at="load")
    messages = run(palmtune, tiny, check=True).stderr
    assert "illegal instruction" in messages
    assert "is tuned; running with portable kernels" in messages
    palmtune("backend", "use", "cpu", check=True)
    assert "falling back" not in run(palmtune, tiny, check=True).stderr
    palmtune("backend", "reset", check=True)
    sql(palmtune, "UPDATE tuned SET device = 'another phone'")
    assert "falling back" not in run(palmtune, tiny, check=True).stderr


@pytest.mark.full
def test_a_full_tune_charts_both_engines_and_vulkan(palmtune, server, tmp_path):
    short = dataclasses.replace(TINY, keys={"context_length": 128})
    tiny = short.write(tmp_path / "short.gguf", short.tensors())
    palmtune("backend", "add", "debian", server, check=True)
    text = palmtune("tune", tiny, "--full", env=LAVAPIPE, check=True).stdout
    print(text)
    assert re.search(r"Best prefill: .* after \d+ s.*\nBest decode: ", text)
    arms = as_json(palmtune, "lab", "show", 1)["arms"]
    timed = [arm for arm in arms if len(arm["tests"]) == 2 and not arm["rejection"]]
    assert {(arm["engine"], arm["offload"]) for arm in timed if arm["stage"] == "backends"} == {
        ("native", "none"),
        ("llama.cpp", "none"),
        ("llama.cpp", "Vulkan0: all layers"),
        ("llama.cpp", "Vulkan0: 1 layer"),
    }
    moved = [arm["settings"] for arm in arms if arm["stage"] == "attention and cache"]
    assert len({(settings["flash_attention"], settings["kv_type"]) for settings in moved}) == 4
