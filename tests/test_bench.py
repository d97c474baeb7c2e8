"""`palmtune bench`: what it runs and what it reports, but never how fast."""

import csv
import io
import json
import shlex
import signal
import statistics
import sys

import pytest

from support.places import CHECKOUT
from support.program import assert_fails
from support.waiting import is_gone, wait_until


@pytest.fixture
def model(real_gguf):
    return real_gguf("135M", "Q4_0")


@pytest.fixture
def fake_peer(tmp_path, monkeypatch):
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    program = tmp_path / "llama bench; false"
    words = shlex.join([sys.executable, str(CHECKOUT / "tests/support/fake_bench.py")])
    program.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
    program.chmod(0o755)
    return program


def bench(palmtune, model, flags, *more):
    result = palmtune("bench", "-m", model, "-o", "json", *flags.split(), *more, check=True)
    return json.loads(result.stdout)


def test_rows_and_their_statistics(palmtune, model):
    flags = "-p 4,8 -n 2 -d 0,16 -r 3 -t 1 -b 4 -ctk Q8_0 -fa on -ngl 0 --device none --all-logits"
    rows = bench(palmtune, model, flags)
    tests = [(row["n_prompt"], row["n_gen"], row["n_depth"]) for row in rows]
    assert tests == [(p, n, d) for d in (0, 16) for p, n in ((4, 0), (8, 0), (0, 2))]
    for row in rows:
        assert (row["n_threads"], row["n_batch"], row["type_k"]) == (1, 4, "q8_0")
        assert row["all_logits"] == (row["n_prompt"] > 0)
        samples = row["samples_ts"]
        assert len(samples) == 3
        assert row["avg_ts"] == pytest.approx(statistics.mean(samples))
        assert row["median_ts"] == pytest.approx(statistics.median(samples))
        assert row["stddev_ts"] == pytest.approx(statistics.stdev(samples), abs=1e-3)
        tokens = row["n_prompt"] + row["n_gen"]
        assert samples == pytest.approx([tokens * 1e9 / ns for ns in row["samples_ns"]], rel=1e-4)
        assert row["kv_bytes_per_token"] == 30 * 2 * 192 * 2
        assert row["prefill_products"] == 30 * 576 * (2 * 576 + 2 * 192 + 3 * 1536)
        assert not row["stand_in"]


def test_latency_start_and_memory(palmtune, model):
    prefill, decode = bench(palmtune, model, "-p 8 -n 1 -r 3")
    assert prefill["first_token_ms"] == pytest.approx(
        statistics.median(prefill["samples_ns"]) / 1e6
    )
    assert (prefill["p50_ms"], decode["first_token_ms"]) == (None, None)
    # With one token a sample, the tokens' times are the samples'.
    cuts = statistics.quantiles(decode["samples_ns"], n=20, method="inclusive")
    assert (decode["p50_ms"], decode["p95_ms"]) == pytest.approx(
        (cuts[9] / 1e6, cuts[18] / 1e6), rel=1e-5
    )
    for row in (prefill, decode):
        cuts = statistics.quantiles(row["samples_ts"], n=20, method="inclusive")
        assert row["spread"] == pytest.approx((cuts[18] - cuts[0]) / cuts[9], abs=1e-6)
        assert row["unsafe_to_publish"] == (row["spread"] > 0.25)
        assert (row["watts"] is None) == (row["power_unavailable"] is not None)
        assert row["model_size"] < row["peak_memory_bytes"] < 2 * row["model_size"]

    kinds = [decode["cold_start_kind"]]
    for flags in ("", "--no-warmup"):
        kinds += [
            row["cold_start_kind"] for row in bench(palmtune, model, f"-p 0 -n 1 -r 1 {flags}")
        ]
    assert kinds == ["packing", "cache", None]


def test_several_models_in_one_table(palmtune, model, real_gguf):
    text = CHECKOUT / "tests/data/english.txt"
    larger = real_gguf("135M", "Q8_0")
    flags = ["-m", model, "-m", "shape:smollm2-135m", "-f", text, "--chunks", 1]
    rows = bench(palmtune, larger, "-p 0 -n 1 -r 2", *flags)
    assert [row["quantization"] for row in rows] == ["Q8_0", "Q4_0", "Q4_0"]
    assert rows[0]["peak_memory_bytes"] > rows[0]["model_size"] > rows[1]["peak_memory_bytes"]
    for row in rows:
        assert row["cold_start_kind"] != "packing"
        assert row["cold_start_ms"] == pytest.approx(statistics.mean(row["cold_start_samples_ms"]))
    alone = palmtune("perplexity", "-m", model, "-f", text, "--chunks", 1, "--json", check=True)
    assert rows[1]["perplexity"] == pytest.approx(json.loads(alone.stdout)["perplexity"])
    assert rows[2]["perplexity"] is None

    table = palmtune("bench", *flags, "-p", 2, "-n", 1, "-r", 1, check=True).stdout
    heading, _, real, stand_in = (line.split("|")[1:-1] for line in table.splitlines()[-4:])
    column = [cell.strip() for cell in heading].index("perplexity")
    assert float(real[column]) == pytest.approx(rows[1]["perplexity"], abs=1e-3)
    assert (stand_in[column].strip(), len(stand_in)) == ("-", len(heading))


def test_a_text_that_is_too_short_loses_no_speeds(palmtune, model, tmp_path):
    (tmp_path / "short.txt").write_text("Hello.")
    flags = ["-p", 0, "-n", 1, "-r", 1, "-o", "csv", "-f", tmp_path / "short.txt"]
    result = palmtune("bench", "-m", model, *flags)
    (row,) = csv.DictReader(io.StringIO(result.stdout))
    assert (result.returncode, row["test"], row["perplexity"]) == (1, "tg1", "")
    assert "tokens" in result.stderr


def test_a_mistyped_model_fails_before_any_is_measured(palmtune, model):
    assert_fails(palmtune("bench", "-m", model, "-m", "absent.gguf"), "absent.gguf")


def test_sustained(palmtune, model):
    (row,) = bench(palmtune, model, "-n 2 --sustained 1")
    windows = row["windows"]
    ends = [window["seconds"] for window in windows]
    assert ends == sorted(ends)
    assert ends[-1] >= 1
    assert row["recovered"]["seconds"] >= ends[-1] + row["rest_seconds"] >= 2
    assert row["samples_ts"] == [window["ts"] for window in windows]
    assert row["sustained_ratio"] == pytest.approx(windows[-1]["ts"] / windows[0]["ts"])
    assert row["recovered_ratio"] == pytest.approx(row["recovered"]["ts"] / windows[0]["ts"])
    text = palmtune("bench", "-m", model, "-p", 4, "--sustained", 1, check=True).stdout
    assert "| pp4 " in text
    assert text.count("| rested |") == 1


@pytest.mark.parametrize(
    "flags", ["--sustained 9 -p 1 -n 1", "--sustained 9 --against x", "--rest 9"]
)
def test_sustained_is_one_test(palmtune, flags):
    result = palmtune("bench", "-m", "a.gguf", *flags.split())
    assert result.returncode == 2
    assert "--sustained" in result.stderr


def test_pressure_is_bounded_and_is_not_counted_as_the_models(palmtune, model):
    (row,) = bench(palmtune, model, "-p 0 -n 1 -r 1 --pressure")
    assert 0 < row["pressure_bytes"] <= 1 << 30
    assert 1 <= row["pressure_threads"] <= 4
    assert row["model_size"] < row["peak_memory_bytes"] < 2 * row["model_size"]


def test_each_bench_is_kept_for_the_lab(palmtune, model, fake_peer, tmp_path):
    (row,) = bench(palmtune, model, "-p 0 -n 2 -r 2", "--against", fake_peer)
    palmtune("lab", "export", tmp_path / "results", check=True)
    (file,) = (tmp_path / "results").glob("*.json")
    ours, peer = json.loads(file.read_text())["arms"]
    samples = {test["name"]: test["samples"] for test in ours["tests"]}
    assert samples["tg2"] == row["samples_ts"]
    assert samples["tg2 P95"] == [row["p95_ms"]]
    assert samples["cold start (packing)"] == row["cold_start_samples_ms"]
    assert peer["tests"][0]["samples"] == [120, 120]
    assert str(tmp_path) not in file.read_text()


def test_odd_file_names_stay_text(palmtune, model, tmp_path):
    name = '=a|"b",c.gguf'
    (tmp_path / name).symlink_to(model)
    small = ["-p", "0", "-n", "1", "-r", "1"]
    table = palmtune("bench", "-m", name, *small, "-o", "csv", cwd=tmp_path, check=True).stdout
    (row,) = csv.DictReader(io.StringIO(table))
    assert (row["model_filename"], row["test"]) == ("'" + name, "tg1")
    text = palmtune("bench", "-m", name, *small, cwd=tmp_path, check=True).stdout
    assert text.startswith('=a\\|"b",c.gguf: llama')
    assert "| tg1 " in text


def test_a_file_name_cannot_drive_the_terminal(palmtune, model, tmp_path):
    name = "a\x1b\x7f\x9b.gguf"
    (tmp_path / name).symlink_to(model)
    text = palmtune("bench", "-m", name, "-p", 0, "-n", 1, "-r", 1, cwd=tmp_path, check=True).stdout
    assert text.startswith("a????.gguf: llama")


def test_a_stand_in_is_labelled_even_by_its_path(palmtune):
    small = "-p 0 -n 1 -r 1"
    assert bench(palmtune, "shape:smollm2-135m", small)[0]["stand_in"]
    (path,) = (palmtune.home / "cache/stand-ins").glob("*.gguf")
    result = palmtune("bench", "-m", path, *small.split(), check=True)
    assert "(stand-in)" in result.stdout
    assert "is a stand-in" in result.stderr


def test_kernels_that_cannot_run_here(palmtune, model):
    result = palmtune("bench", "-m", model, "--kernels", "neon")
    assert result.returncode == 1
    assert result.stderr == "palmtune: this processor cannot run the neon kernels\n"


def test_against_llama_cpp(palmtune, model, llama_cpp):
    flags = "-p 0 -n 2 -d 8 -r 1 -t 1"
    (row,) = bench(palmtune, model, flags, "--against", llama_cpp / "llama-bench")
    (peer,) = row["against"]
    assert peer["error"] is None
    assert peer["repack"] is not None
    assert peer["median_ratio"] == pytest.approx(row["avg_ts"] / peer["avg_ts"])


def test_a_peer_runs_at_its_best_for_each_test(palmtune, model, fake_peer, tmp_path):
    rows = bench(palmtune, model, "-p 4 -n 2 -d 0,8 -r 3 -t 1", "--against", fake_peer)
    prefill, decode, deep_prefill, deep_decode = (row["against"][0] for row in rows)
    assert prefill["samples_ts"] == decode["samples_ts"] == [120] * 3
    assert (decode["repack"], decode["flash_attn"], decode["type_k"]) == (True, False, "f16")
    assert (deep_decode["flash_attn"], deep_decode["median_ts"]) == (True, 130)
    assert "cannot time prefill at a depth" in deep_prefill["error"]
    assert deep_prefill["median_ratio"] is None
    assert prefill["median_ratio"] == pytest.approx(rows[0]["median_ts"] / 120)

    calls = [json.loads(line) for line in (tmp_path / "calls").read_text().splitlines()]
    assert {(call["-t"], call["-ngl"], call["-m"]) for call in calls} == {("1", "0", str(model))}
    assert [call["-gp"] for call in calls if "-gp" in call] == ["8,2"] * (4 + 3)


def test_each_peer_gets_its_own_line_and_columns(palmtune, model, fake_peer):
    flags = ["bench", "-m", model, "-p", "0", "-n", "1", "-r", "1", *["--against", fake_peer] * 2]
    assert palmtune(*flags, check=True).stdout.count("repacking on") == 2
    (row,) = csv.DictReader(io.StringIO(palmtune(*flags, "-o", "csv", check=True).stdout))
    assert float(row["peer1_median_ts"]) == float(row["peer2_median_ts"]) == 120


def test_peers_that_do_not_work(palmtune, model, fake_peer):
    for program, words in [
        ("./absent", "cannot start ./absent"),
        ("false", "does not answer --help as llama-bench does"),
        (fake_peer, "failed to create context"),
    ]:
        flags = ["-m", model, "-p", "1", "-n", "0", "--against", program]
        result = palmtune("bench", *flags, env={"BROKEN": 1})
        assert result.returncode == 1
        assert words in result.stderr


def test_ctrl_c_stops_the_peer_and_its_children(palmtune, model, fake_peer, tmp_path):
    ids = tmp_path / "ids"
    with palmtune.start("bench", "-m", model, "--against", fake_peer, env={"HANG": ids}) as process:
        wait_until(ids.exists)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].endswith("palmtune: stopped\n")
    assert process.returncode == 130
    wait_until(lambda: all(map(is_gone, ids.read_text().split())))
