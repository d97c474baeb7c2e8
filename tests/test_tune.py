"""`palmtune tune`, and how the stored winner reaches the other commands."""

import contextlib
import fcntl
import json
import os
import pty
import shutil
import signal
import sqlite3
import statistics

import pytest

from support.program import NATIVE_TIERS, Program, missing_flags
from support.waiting import wait_until


@pytest.fixture(scope="module")
def tuning(real_gguf, tmp_path_factory):
    """One real tune: the program that ran it, the model, and the report."""
    program = Program(tmp_path_factory.mktemp("tuned"))
    model = real_gguf("135M", "Q4_0")
    report = json.loads(program("tune", model, "--quick", "--json", check=True).stdout)
    return program, model, report


@pytest.fixture
def model(tuning, palmtune):
    """A model that is tuned in this test's own home."""
    program, path, _ = tuning
    shutil.copytree(program.home, palmtune.home)
    return path


def sql(palmtune, statement):
    with contextlib.closing(sqlite3.connect(palmtune.home / "palmtune.db")) as database, database:
        return database.execute(statement).fetchall()


def bench(palmtune, model, *flags):
    """The prefill row, the decode row and the messages."""
    small = ["-p", "2", "-n", "1", "-r", "1", "--no-warmup", "-o", "json"]
    result = palmtune("bench", "-m", model, *small, *flags, check=True)
    return *json.loads(result.stdout), result.stderr


def test_the_report(tuning):
    _, _, report = tuning
    arms = report["arms"]
    tiers = {tier for tier in NATIVE_TIERS if not missing_flags(tier)}
    assert {arm["config"]["kernels"] for arm in arms} == tiers
    assert [arm["config"]["kv_type"] for arm in arms if arm["depth"]] == ["f16", "q8_0"]
    assert arms[0]["divergence"] == 0 < arms[-1]["divergence"]
    for arm in arms:
        assert arm["rejected"] is None
        for phase in arm["prefill"], arm["decode"]:
            assert len(phase["samples_ts"]) == 3
            assert phase["median_ts"] == pytest.approx(statistics.median(phase["samples_ts"]))
    gain = report["gain_over_generic"]
    assert gain["decode"] == pytest.approx(report["decode_ts"] / arms[0]["decode"]["median_ts"])
    assert gain["score"] == pytest.approx(gain["decode"] ** 0.65 * gain["prefill"] ** 0.35)


def test_the_winner_follows_the_content_and_not_the_path(palmtune, model, tuning, tmp_path):
    winner = tuning[2]["winner"]
    copy = shutil.copy(model, tmp_path / "another name.gguf")
    prefill, decode, _ = bench(palmtune, copy)
    assert prefill["tuned"]
    assert (prefill["kernels"], prefill["type_k"]) == (winner["kernels"], winner["kv_type"])
    assert prefill["n_threads"] == winner["prefill"]["threads"]
    assert decode["n_threads"] == winner["decode"]["threads"]
    with copy.open("r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(bytes(4))
    assert not bench(palmtune, copy)[0]["tuned"]


def test_flags_override_the_stored_settings_one_by_one(palmtune, model):
    sql(palmtune, "UPDATE tuned SET kernels = 'portable', kv_type = 'q8_0', decode_threads = 3")
    _, decode, _ = bench(palmtune, model, "-ctk", "f16")
    assert (decode["kernels"], decode["type_k"], decode["n_threads"]) == ("portable", "f16", 3)
    _, decode, _ = bench(palmtune, model, "--untuned")
    assert (decode["tuned"], decode["type_k"]) == (False, "f16")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("kernels = 'neon'", "cannot run the neon kernels"),
        ("decode_cpus = '1023'", "the allowed ones are"),
        ("prefill_threads = 0", "prefill_threads is 0"),
        ("device = 'another'", ""),
    ],
)
def test_stored_settings_that_do_not_fit_are_set_aside(palmtune, model, change, words):
    sql(palmtune, f"UPDATE tuned SET {change}")
    prefill, _, messages = bench(palmtune, model)
    assert not prefill["tuned"]
    assert words in messages


def test_a_newer_database_is_refused_untouched(palmtune, model):
    assert sql(palmtune, "PRAGMA user_version") == [(1,)]
    sql(palmtune, "PRAGMA user_version = 2")
    before = (palmtune.home / "palmtune.db").read_bytes()
    for command in ["tune", model], ["bench", "-m", model]:
        result = palmtune(*command)
        assert result.returncode == 1
        assert "from a newer palmtune: its version is 2" in result.stderr
    assert (palmtune.home / "palmtune.db").read_bytes() == before


def test_no_apply_prints_the_table_and_stores_nothing(palmtune, model):
    before = sql(palmtune, "SELECT * FROM tuned")
    text = palmtune("tune", model, "--quick", "--no-apply", check=True).stdout
    for words in "\nportable ", "\nWinner: ", "\nGain over the generic kernels: ", "Not stored":
        assert words in text
    assert sql(palmtune, "SELECT * FROM tuned") == before


def read_until(descriptor, words):
    seen = b""
    while words not in seen:
        seen += os.read(descriptor, 4096)
    return seen


def test_waiting_for_the_lock_then_stopping_changes_nothing(palmtune, model):
    before = sql(palmtune, "SELECT * FROM tuned")
    screen, terminal = pty.openpty()
    with (palmtune.home / "measuring.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        process = palmtune.start("tune", model, "--full", stderr=terminal)
        os.close(terminal)
        assert b"measuring k" not in read_until(screen, b"waiting for another palmtune")
    read_until(screen, b"% measuring kernels")
    process.send_signal(signal.SIGINT)
    read_until(screen, b"\r\x1b[Kpalmtune: stopped")
    assert (process.communicate()[0], process.returncode) == ("", 130)
    os.close(screen)
    assert sql(palmtune, "SELECT * FROM tuned") == before


def test_stopping_while_a_stand_in_is_written_leaves_no_draft(palmtune):
    with palmtune.start("tune") as process:
        wait_until(lambda: list(palmtune.home.rglob("*.part")))
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].endswith("palmtune: stopped\n")
    assert process.returncode == 130
    assert [path.name for path in palmtune.home.rglob("*") if path.is_file()] == ["measuring.lock"]


@pytest.mark.full
def test_the_default_stand_in(palmtune):
    report = json.loads(palmtune("tune", "--quick", "--json", check=True).stdout)
    assert (report["model"], report["stand_in"]) == ("shape:llama-3.2-1b:Q4_0", True)
    assert [arm["rejected"] for arm in report["arms"] if arm["rejected"]] == []
    prefill, _, messages = bench(palmtune, "shape:llama-3.2-1b:Q4_0")
    assert prefill["tuned"]
    assert prefill["stand_in"]
    assert "is a stand-in" in messages
