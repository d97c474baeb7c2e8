"""The benchmark's arithmetic, and tiny real runs of it. Nothing here depends on a speed."""

import json
import os
import subprocess
import sys

import pytest

from bench import arm_model, cycles, report
from bench.engines import FACTS, decode_ceiling
from bench.options import EVERY_MODEL, FIRST_MODEL
from bench.processes import peak_memory
from bench.rows import Effort, Row, Target, alternate
from support.places import CHECKOUT
from support.program import missing_flags

TINY = ["--prompts", 8, "--decoded", 2, "--depth", 32, "--rounds", 1, "--pair-seconds", 0]


@pytest.fixture
def bench(tmp_path):
    def run(*args):
        files = ["--results", tmp_path / "speed.json", "--cache", tmp_path / "cache"]
        return subprocess.run(
            [sys.executable, "-m", "bench", *map(str, [*files, *args])],
            cwd=CHECKOUT,
            env=os.environ | {"PALMTUNE_HOME": str(tmp_path / "home")},
            capture_output=True,
            encoding="utf-8",
            check=False,
        )

    return run


@pytest.fixture
def tiny_model(tmp_path):
    path = tmp_path / "tiny model.gguf"
    tool = CHECKOUT / "build/release/bench/cut_down_model"
    subprocess.run([tool, "smollm2-135m", "Q4_0", "2", "320", path], check=True)
    return path


def saved_rows(tmp_path):
    saved = json.loads((tmp_path / "speed.json").read_text())
    return {row["measure"]: row for rows in saved["rows"].values() for row in rows}


def race(rates, bound, pair_seconds=60):
    turns = []

    def sampler(side):
        return lambda: turns.append(side) or [rates[side]]

    row = Row("decode", "m", "tokens/s", [Target("a", "b", bound)])
    alternate(row, {side: sampler(side) for side in rates}, Effort(3, 60, pair_seconds))
    return "".join(turns)


def test_sides_take_turns_in_both_orders():
    assert race({"a": 3, "b": 1, "c": 1}, bound=2) == "abc" + "cba" + "abc"


@pytest.mark.parametrize("ours", [1.85, 2.15])
def test_only_a_close_and_cheap_pair_is_settled(ours):
    rates = {"a": ours, "b": 1, "c": 1}
    assert [race(rates, bound=2).count(side) for side in "abc"] == [20, 20, 3]
    assert race(rates, bound=2, pair_seconds=0).count("a") == 3


def test_ratios_are_taken_within_a_round():
    rounds = [{"a": [10], "b": [5]}, {"a": [1, 30, 40], "b": [10]}, {"a": [20], "b": [40]}]
    row = Row("decode", "m", "tokens/s", [], [*rounds, {"a": [1000]}])
    assert row.series("a", "b") == [2, 3, 0.5]
    assert row.value("a", "b") == 2
    assert row.value("a", "absent") is None


def test_the_decode_ceiling_counts_the_cache():
    facts = dict.fromkeys(FACTS, 0) | {"decode_bytes": 600, "kv_bytes_per_token": 4}
    assert decode_ceiling(30_000, facts, depth=0) == 50
    assert decode_ceiling(30_000, facts, depth=100) == 30


def test_the_decode_ceiling_counts_windows_and_recurrent_state():
    facts = {"decode_bytes": 500, "kv_bytes_per_token": 1, "recurrent_bytes": 100}
    facts |= {"window": 100, "window_bytes_per_token": 7}
    rates = [decode_ceiling(30_000, facts, depth) for depth in (0, 50, 200)]
    assert rates == [50, 30, 20]


def test_the_table_gives_shares_and_verdicts():
    targets = [Target("palmtune", peer, 2.2) for peer in ("llama.cpp", "ik", "absent")]
    short = {"palmtune": [400], "ceiling": [500], "llama.cpp": [100], "ik": [200]}
    long = {"palmtune": [800], "llama.cpp": [100], "ik": [50]}
    small = [Target("palmtune", None, 200, at_most=True)]
    lines = report.table(
        [
            Row("prefill 128", "a|b", "tokens/s", targets, [short]),
            Row("prefill 512", "m", "tokens/s", [], [long]),
            Row("memory", "m", "MB", small, [{"palmtune": [300]}]),
        ]
    ).splitlines()
    assert lines[2] == (
        r"| prefill 128 | a\|b | tokens/s | palmtune 400 (80%)<br>ceiling 500<br>"
        "llama.cpp 100 (20%)<br>ik 200 (40%) | palmtune / llama.cpp 4.00, ≥ 2.2: met<br>"
        "palmtune / ik 2.00, ≥ 2.2: **missed** (close, n = 1)<br>"
        "palmtune / absent ≥ 2.2: not measured |"
    )
    assert "palmtune 300, ≤ 200: **missed**" in lines[4]
    assert "the fastest peer 4.00, ≥ 2: met" in lines[5]  # Of 2 and 8.


def test_cut_down_models_add_up_to_a_whole_token():
    few, more = arm_model.FEW_TOKENS, arm_model.MORE_TOKENS
    whole = arm_model.whole_token(
        {"rich": 1, "output": few},
        {"rich": 1, "plain": 1, "output": few},
        {"rich": 1, "output": more},
    )
    assert whole == pytest.approx({"rich": 8, "plain": 8, "output": 128256})


def test_blocks_are_priced_on_a_pipeline():
    def sdots(accumulators):
        words = (0x4E9F97C0 + register for register in accumulators)  # sdot vN.4s, v30, v31
        return "f " + b"".join(word.to_bytes(4, "little") for word in words).hex()

    blocks = [sdots(range(8)), sdots(range(16))]
    # Arm's guides give the N1 two sdots a cycle, and the V1 four.
    assert cycles.price(blocks, "neoverse-n1") == pytest.approx([4, 8], abs=0.3)
    assert cycles.price(blocks, "neoverse-v1") == pytest.approx([2, 4], abs=0.3)
    assert list(cycles.costs(dict.fromkeys(blocks, 10), {blocks[0]: 4}).values()) == [40, 160]


def test_peak_memory_outlasts_its_release():
    script = "import time; held = b'x' * 100_000_000; time.sleep(0.5); del held; time.sleep(0.1)"
    peak = peak_memory([sys.executable, "-c", script])
    assert 100 < peak.anonymous < peak.resident < 150


@pytest.mark.skipif(bool(missing_flags("avx2")), reason="one row needs AVX2")
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one row needs two cores")
def test_every_timed_row_runs_and_is_kept(bench, tiny_model, llama_cpp, tmp_path):
    args = [*TINY, "--models", tiny_model, "--against", f"llama.cpp={llama_cpp / 'llama-bench'}"]
    first = bench(*args, "--rows", "decode")
    assert first.returncode == 0, first.stderr
    decode = saved_rows(tmp_path)["decode"]
    assert list(decode["rounds"][0]) == ["palmtune", "ceiling", "llama.cpp"]
    assert {"flash_attn", "repack", "type_k", "type_v"} < set(decode["details"]["llama.cpp"])

    rest = bench(*args)
    assert rest.returncode == 0, rest.stderr
    assert len(rest.stderr.splitlines()) == len(EVERY_MODEL + FIRST_MODEL) - 1
    rows = saved_rows(tmp_path)
    assert rows["decode"] == decode
    for measure, row in rows.items():
        assert f"| {measure} |" in rest.stdout
        (samples,) = row["rounds"]
        assert all(value > 0 for values in samples.values() for value in values)
        compared = {target[end] for target in row["targets"] for end in ("side", "base")}
        assert compared - {"ik", None} <= set(samples), measure
    assert rows["prefill 8, AVX2"]["details"]["llama.cpp haswell"]["log"].endswith("haswell.so")

    resumed = bench(*args)
    assert (resumed.stdout, resumed.stderr) == (rest.stdout, "")


def test_a_failed_row_does_not_stop_the_rest(bench, tiny_model, tmp_path):
    result = bench(*TINY, "--threads", 1, "--rows", "batch", "--models", "absent.gguf", tiny_model)
    assert result.returncode == 1
    assert "bench: batch absent.gguf: " in result.stderr
    assert saved_rows(tmp_path)["batch with all logits"]["model"] == str(tiny_model)


def test_families_are_measured_without_a_peer_that_cannot_run_them(bench, tmp_path):
    model = tmp_path / "hybrid.gguf"
    tool = CHECKOUT / "build/release/bench/cut_down_model"
    subprocess.run([tool, "lfm3-1.7b-qad", "Q4_0", "5", "320", model], check=True)
    result = bench(*TINY, "--threads", 1, "--families", "--models", model, "--against", "old=false")
    assert result.returncode == 0, result.stderr
    assert "bench: old is left out: " in result.stderr
    assert "palmtune / old ≥ 0.97: not measured" in result.stdout
    rows = saved_rows(tmp_path)
    assert list(rows) == ["prefill 8", "decode"]
    facts = rows["decode"]["details"]
    assert (facts["window"], facts["window_bytes_per_token"]) == (256, 2 * 4 * 128 * 2)
    assert facts["recurrent_bytes"] == 3 * 6 * 2048 * 4  # Three layers keep six inputs.


def test_another_file_is_not_overwritten(bench, tmp_path):
    (tmp_path / "speed.json").write_text("[1]")
    result = bench("--threads", 1)
    assert result.returncode == 1
    assert result.stderr.endswith("is not a results file of this benchmark\n")
    assert (tmp_path / "speed.json").read_text() == "[1]"


@pytest.mark.full
def test_cores_that_are_emulated_alike_share_their_runs(bench, tmp_path):
    args = ["--threads", 1, "--rows", "arm-prefill", "--arm-quants", "Q4_0", "--arm-prompt", 4]
    first = bench(*args, "--arm-cores", "a76", "--profile")
    assert first.returncode == 0, first.stderr
    assert "a block of " in first.stdout
    assert "a block of ?" not in first.stdout
    second = bench(*args, "--arm-cores", "a55", "a76")
    assert second.stderr == "[1/2] arm-prefill Q4_0 a55\n"
    for row in saved_rows(tmp_path).values():
        (samples,) = row["rounds"]
        assert 0 < samples["palmtune"][0] < samples["ceiling"][0]
