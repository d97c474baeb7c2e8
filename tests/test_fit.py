"""`fit`, and what `run` does with little memory."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.program import Program, assert_fails

SMALL = "shape:smollm2-135m:Q4_0"
PROSE = (Path(__file__).parent / "data/english.txt").read_text()

# A child's peak starts from its parent's, and pytest's is large.
PRINT_PEAK = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
sys.exit(status)
"""


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """The stand-in's file. Each test packs it afresh."""
    program = Program(tmp_path_factory.mktemp("stand-in"))
    program("fit", SMALL, check=True)
    [path] = program.home.glob("cache/stand-ins/*.gguf")
    return path


def fit(palmtune, *args, **options):
    return json.loads(palmtune("fit", *args, "--json", check=True, **options).stdout)


def filling(palmtune, model, context):
    """The arguments for a run that fills the context."""
    text = PROSE * (1 + 6 * context // len(PROSE))
    fits, too_long = 1, len(text)
    while too_long - fits > 4:
        size = (fits + too_long) // 2
        tokens = json.loads(palmtune("tokenize", "-m", model, "-p", text[:size], "--ids").stdout)
        fits, too_long = (size, too_long) if len(tokens) < context - 4 else (fits, size)
    return ["run", "-m", model, "--raw", "-p", text[:fits], "-n", 16, "--seed", 1]


def measure_peak(palmtune, *args, **options):
    """The most bytes that were resident, and the messages."""
    result = subprocess.run(
        [sys.executable, "-c", PRINT_PEAK, *palmtune.command, *map(str, args)],
        env=os.environ | {"PALMTUNE_HOME": str(palmtune.home)},
        capture_output=True,
        text=True,
        check=False,
        **options,
    )
    assert result.returncode == 0, result.stderr
    return int(result.stdout), result.stderr


@pytest.fixture
def capped():
    """`capped(megabytes)` gives the options that start a program under a real memory limit."""
    lines = [line.split(":") for line in Path("/proc/self/cgroup").read_text().splitlines()]
    groups = {controllers: path.lstrip("/") for _, controllers, path in lines}
    if "memory" in groups:
        parent, limit = Path("/sys/fs/cgroup/memory", groups["memory"]), "memory.limit_in_bytes"
    else:
        parent, limit = Path("/sys/fs/cgroup", groups.get("", "")), "memory.max"
    group = parent / f"palmtune-test-{os.getpid()}"
    try:
        group.mkdir()
    except OSError as error:
        pytest.skip(f"cannot make a control group: {error}")

    def cap(megabytes):
        if not (group / limit).exists():
            pytest.skip("a new control group has no memory controller")
        (group / limit).write_text(str(megabytes * 10**6))
        return {"preexec_fn": lambda: (group / "cgroup.procs").write_text("0")}

    yield cap
    group.rmdir()


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


@pytest.mark.parametrize(
    ("model", "context", "kv_type"),
    [
        (SMALL, 256, "f16"),
        (SMALL, 1024, "q8_0"),
        full(SMALL, 4096, "f16"),
        full("shape:qwen3-0.6b:Q4_0", 1024, "f16"),
        full("shape:qwen2.5-0.5b:Q4_K_M", 2048, "f16"),
    ],
)
def test_the_estimate_is_within_5_percent_of_the_peak(palmtune, small, model, context, kv_type):
    """The run packs the weights too, so they are never resident twice."""
    model = small if model == SMALL else model
    settings = ["-c", context, "-ctk", kv_type]
    estimate = fit(palmtune, model, *settings)["total_bytes"]
    assert not list(palmtune.home.glob("cache/packed/*"))
    peak, _ = measure_peak(palmtune, *filling(palmtune, model, context), *settings)
    assert estimate == pytest.approx(peak, rel=0.05)


def test_every_size_has_its_cache_and_total(palmtune, small):
    report = fit(palmtune, small)
    sizes = {size["name"]: size for size in report["sizes"]}
    assert list(sizes) == ["Auto", "4K", "8K", "16K", "32K", "Max"]
    assert [size["context"] for size in sizes.values()][1:] == [4096, 8192, 16384, 32768, 8192]
    assert [name for name in sizes if sizes[name]["beyond_training"]] == ["16K", "32K"]
    for size in sizes.values():
        # 30 layers of 3 heads of 64 halves, for keys and for values.
        assert size["cache_bytes"] == size["context"] * 30 * 3 * 64 * 2 * 2
        assert size["total_bytes"] > size["cache_bytes"] + report["weight_bytes"]
    text = palmtune("fit", small, check=True).stdout
    assert text.startswith(report["verdict"])
    assert all(f"{size['total_bytes'] / 1e6:.0f} MB" in text for size in report["sizes"][1:])


def test_a_model_keeps_its_own_context(palmtune, small, tmp_path):
    def context(model, *args):
        report = fit(palmtune, model, *args)
        return report["context"], report["auto"]

    other = tmp_path / "other.gguf"
    other.write_bytes(small.read_bytes() + bytes(32))
    assert context(small, "--set-context", "2k") == (2048, False)
    assert context(shutil.copy(small, tmp_path / "moved.gguf")) == (2048, False)
    assert context(other)[1]
    assert context(small, "-c", "MAX") == (8192, False)
    assert context(small) == (2048, False)

    fit(palmtune, small, "--set-context", 8)
    result = palmtune("run", "-m", small, "--raw", "-p", PROSE[:200])
    assert result.returncode == 1
    assert "more than the context of 8\n" in result.stderr
    assert context(small, "--set-context", "auto")[1]


@pytest.mark.parametrize(
    "option",
    ["--set-share=0", "--set-share=101", "--set-context=-1", "--set-context=4KB", "-c=99999K"],
)
def test_a_bad_setting_is_refused_and_nothing_is_stored(palmtune, small, option):
    result = palmtune("fit", small, option)
    assert result.returncode == 2
    assert option.split("=")[1] in result.stderr
    assert not palmtune.home.exists()


def test_auto_fills_the_stored_share(palmtune, small, capped):
    cap = capped(400)
    for share, options in [(60, []), (45, ["--set-share", 45]), (45, [])]:
        report = fit(palmtune, small, *options, **cap)
        assert (report["share_percent"], report["verdict"]) == (share, "Fits")
        assert report["total_bytes"] == pytest.approx(share * 4e6 - 3e6, abs=3.1e6)


def test_a_model_that_nearly_fills_memory_shrinks_and_runs(palmtune, small, capped):
    cap = capped(140)
    report = fit(palmtune, small, "-c", "8K", **cap)
    used = report["used"]
    assert (report["verdict"], used["verdict"], used["kv_type"]) == ("Too big", "Tight fit", "q8_0")
    # What is free moves a little from one start to the next.
    run = filling(palmtune, small, used["context"] - 256)
    peak, messages = measure_peak(palmtune, *run, "-c", "8K", **cap)
    assert "a context of 8192 with the f16 cache needs" in messages
    assert "with the q8_0 cache\n" in messages
    assert peak < 140e6


def test_auto_is_the_default_of_run(palmtune, small, capped):
    cap = capped(300)
    context = fit(palmtune, small, **cap)["context"]
    result = palmtune("run", "-m", small, "--raw", "-p", PROSE * 10, **cap)
    assert 1024 < context < 4096
    assert f"more than the context of {context}\n" in result.stderr


def test_weights_that_cannot_fit_are_refused_before_any_work(palmtune, small, capped):
    cap = capped(80)
    report = fit(palmtune, small, **cap)
    assert (report["verdict"], report["used"]) == ("Too big", None)
    result = palmtune("run", "-m", small, "--raw", "-p", "Hi", **cap)
    result.stderr = result.stderr.partition("random weights\n")[2]
    assert_fails(result, "too big for memory", f"{report['weight_bytes'] / 1e6:.0f} MB of weights")
    assert not list(palmtune.home.glob("cache/packed/*"))


def test_a_measurement_is_refused_rather_than_changed(palmtune, small, capped):
    result = palmtune("bench", "-m", small, "-p", 0, "-n", 8, "-d", 4000, **capped(160))
    assert (result.returncode, result.stdout) == (1, "")
    assert "too big for memory" in result.stderr


def test_with_no_disk_the_weights_go_into_memory_only_if_they_fit(palmtune, small, capped):
    (palmtune.home / "cache").mkdir(parents=True)
    (palmtune.home / "cache/packed").touch()
    run = ["run", "-m", small, "--raw", "-p", "Hi", "-n", 4, "-c", 512]
    refused = palmtune(*run, **capped(140))
    assert refused.returncode == 1
    assert "the disk cannot take" in refused.stderr
    palmtune(*run, check=True, **capped(170))
