"""`palmtune tune`, and how the stored winner reaches the other commands."""

import contextlib
import fcntl
import json
import os
import pty
import re
import shutil
import signal
import sqlite3
import statistics
from pathlib import Path

import pytest

from support.program import NATIVE_TIERS, Program, assert_fails, missing_flags
from support.small_models import TINY, SmallModel, reciter
from support.waiting import wait_until


def tune(palmtune, model, *flags, **options):
    result = palmtune("tune", model, "--quick", "--json", *flags, check=True, **options)
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def tuning(real_gguf, tmp_path_factory):
    """One real tune: the program that ran it, the model, and the report."""
    program = Program(tmp_path_factory.mktemp("tuned"))
    model = real_gguf("135M", "Q4_0")
    return program, model, tune(program, model)


@pytest.fixture
def model(tuning, palmtune):
    """A model that is tuned in this test's own home."""
    program, path, _ = tuning
    shutil.copytree(program.home, palmtune.home)
    return path


@pytest.fixture
def tiny(tmp_path):
    return TINY.write(tmp_path / "tiny.gguf", TINY.tensors())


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
    arms, verdict = report["arms"], report["verdict"]
    tiers = {tier for tier in NATIVE_TIERS if not missing_flags(tier)}
    assert {arm["settings"]["kernels"] for arm in arms} == tiers
    deep = [arm for arm in arms if arm["stage"] == "cache and batch"]
    assert {arm["settings"]["kv_type"] for arm in deep} == {"f16", "q8_0"}
    assert {arm["settings"]["batch"] for arm in deep} == {512, 64}
    assert all("@ d" in test["name"] for arm in deep for test in arm["tests"])
    generic = next(arm for arm in arms if arm["name"] == "portable")
    assert generic["divergence"] == 0 < deep[-1]["divergence"]
    for arm in arms:
        assert arm["rejection"] is None
        for test in arm["tests"]:
            assert len(test["samples"]) == len(test["trials"]) >= 2
            assert test["median"] == pytest.approx(statistics.median(test["samples"]))
    assert verdict["winner"] in [arm["settings"] for arm in arms if arm["stage"] == "confirmation"]
    assert {"kernels", "cache", "batch"} <= {effect["lever"] for effect in verdict["effects"]}
    gain = verdict["gain_over_generic"]
    tier = arms[0]["settings"]["kernels"]
    default = next(a for a in arms if a["stage"] == "kernels" and a["settings"]["kernels"] == tier)
    for phase, ours, theirs in zip(
        ("prefill", "decode"), default["tests"], generic["tests"], strict=True
    ):
        assert ours["name"] == theirs["name"]
        first_stage = ours["median"] / theirs["median"]
        assert gain[phase] == pytest.approx(first_stage * verdict["gain_over_default"][phase])
    assert gain["score"] == pytest.approx(gain["decode"] ** 0.65 * gain["prefill"] ** 0.35)
    assert {"battery_percent", "battery_celsius", "cpu_celsius"} < report["before"].keys()
    assert report["before"]["allowed_cpus"] == report["after"]["allowed_cpus"]


def test_lab_compares_a_tune_with_its_default(tuning):
    program, _, _ = tuning
    comparison = json.loads(program("lab", "compare", 1, "--json", check=True).stdout)
    assert comparison["baseline"] == "1:default"
    assert any(row["mean_ratio"] for row in comparison["rows"] if row["contender"] != "1:default")


def test_the_winner_follows_the_content_and_not_the_path(palmtune, model, tuning, tmp_path):
    winner = tuning[2]["verdict"]["winner"]
    copy = shutil.copy(model, tmp_path / "another name.gguf")
    prefill, decode, messages = bench(palmtune, copy)
    assert prefill["tuned"]
    assert "has changed" not in messages
    assert (prefill["kernels"], prefill["type_k"]) == (winner["kernels"], winner["kv_type"])
    assert prefill["n_threads"] == winner["prefill_threads"]
    assert decode["n_threads"] == winner["decode_threads"]
    with copy.open("r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(bytes(4))
    assert not bench(palmtune, copy)[0]["tuned"]


def test_flags_override_the_stored_settings_one_by_one(palmtune, model):
    sql(palmtune, "UPDATE tuned SET kernels = 'portable', kv_type = 'q8_0'")
    _, decode, _ = bench(palmtune, model, "-ctk", "f16")
    assert (decode["kernels"], decode["type_k"]) == ("portable", "f16")
    _, decode, _ = bench(palmtune, model, "--untuned")
    assert (decode["tuned"], decode["type_k"]) == (False, "f16")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("kernels = 'neon'", "cannot run the neon kernels"),
        ("prefill_teams = '0@0'", "'0@0' is not threads and cores"),
        ("batch = -1", "the batch is -1"),
    ],
)
def test_stored_settings_that_cannot_run_are_set_aside(palmtune, model, change, words):
    sql(palmtune, f"UPDATE tuned SET {change}")
    prefill, _, messages = bench(palmtune, model)
    assert not prefill["tuned"]
    assert words in messages


def test_stale_settings_stay_in_force_and_a_retune_is_offered(palmtune, tiny, tmp_path):
    def assert_stale(result, what):
        assert f"the {what} has changed since tuning; 'palmtune tune" in result.stderr
        assert "running with portable kernels" in result.stderr

    tune(palmtune, tiny)
    sql(palmtune, "UPDATE tuned SET kernels = 'portable'")
    run = ["run", "-m", tiny, "--raw", "-p", "a", "-n", "1"]
    rebuilt = Path(shutil.copy(palmtune.command[0], tmp_path / "rebuilt"))
    with rebuilt.open("ab") as file:
        file.write(b"another build")
    assert_stale(palmtune(*run, executable=rebuilt, check=True), "program")
    sql(palmtune, "UPDATE tuned SET device = 'another'")
    assert_stale(palmtune(*run, check=True), "device")
    reciter(tiny, b"abc")
    assert_stale(palmtune(*run, check=True), "model")


def only_on(cpu):
    return {"preexec_fn": lambda: os.sched_setaffinity(0, {cpu})}


def test_cores_that_are_taken_away_give_way_to_the_best_measured(palmtune, model):
    cpu = min(os.sched_getaffinity(0))
    sql(palmtune, f"UPDATE tuned SET decode_teams = '2@1022-1023 1@1023 1@{cpu}'")
    _, decode, messages = bench(palmtune, model)
    assert (decode["tuned"], decode["n_threads"]) == (True, 1)
    assert f"decode with 1 thread on core {cpu}\n" in messages
    assert "tuned cores are not all available" in messages


def test_one_allowed_core_gets_one_thread_however_many_are_asked_for(palmtune, tiny, tmp_path):
    cpu = max(os.sched_getaffinity(0))
    for arm in tune(palmtune, tiny, **only_on(cpu))["arms"]:
        assert (arm["settings"]["decode_threads"], arm["settings"]["decode_cpus"]) == (1, str(cpu))
        assert not arm["cores_refused"]
    endless = reciter(tmp_path / "endless.gguf", b"abc", then_end=False)
    run = ["run", "-m", endless, "--raw", "-p", "a", "-c", 100_000, "-t", 8]
    with palmtune.start(*run, **only_on(cpu)) as process:
        process.stdout.read(1)
        threads = list(Path(f"/proc/{process.pid}/task").iterdir())
        process.kill()
    assert len(threads) == 1


def test_history_and_undo(palmtune, model, tiny):
    def states(*arguments):
        rows = json.loads(palmtune("tune", *arguments, "--json", check=True).stdout)
        return [row["state"] for row in rows]

    tune(palmtune, tiny)
    sql(palmtune, "UPDATE tuned SET batch = 1")
    tune(palmtune, tiny)
    assert states("--history") == ["in force", "replaced", "in force"]
    assert states(tiny, "--undo") == ["in force", "undone"]
    assert bench(palmtune, tiny)[0]["n_batch"] == 1
    assert states("--undo") == ["in force", "undone", "undone"]
    assert not bench(palmtune, tiny)[0]["tuned"]
    assert_fails(palmtune("tune", tiny, "--undo"), "no tune to undo")
    text = palmtune("tune", model, "--history", check=True).stdout
    assert re.fullmatch(rf"state .*\nin force +speed .* \d+@.*{re.escape(model.name)}\n", text)
    assert palmtune("tune", "--undo", "--quick").returncode == 2


def test_a_cache_that_gives_wrong_answers_is_rejected(palmtune, tmp_path):
    """One huge value that nothing reads leaves an 8-bit cache no precision for the others."""
    shape = SmallModel("qwen2", "F32", 64, 1, 1, 64, 64)
    tensors = shape.tensors()
    for layer in range(2):
        tensors[f"blk.{layer}.attn_k.bias"][31] = 2000
        tensors[f"blk.{layer}.attn_k.weight"][[31, 63]] = 0
        tensors[f"blk.{layer}.attn_q.weight"][[31, 63]] = 0
        tensors[f"blk.{layer}.attn_q.bias"][[31, 63]] = 0
    report = tune(palmtune, shape.write(tmp_path / "outlier.gguf", tensors))
    assert {arm["settings"]["kv_type"] for arm in report["arms"]} == {"f16", "q8_0"}
    for arm in report["arms"]:
        if arm["settings"]["kv_type"] == "f16":
            assert arm["rejection"] is None
        else:
            assert "wrong answers" in arm["rejection"]
            assert arm["tests"] == []
    assert report["verdict"]["winner"]["kv_type"] == "f16"


def test_a_model_that_ends_at_once_is_rated_on_tokens_really_decoded(palmtune, tmp_path):
    curt = reciter(tmp_path / "curt.gguf", b"\n")
    result = palmtune("run", "-m", curt, "--raw", "-p", "\n", "-n", 50, "--temp", 0, check=True)
    assert "wrote 0 at 0.0/s" in result.stderr
    confirmation = [arm for arm in tune(palmtune, curt)["arms"] if arm["stage"] == "confirmation"]
    assert confirmation[-1]["tests"][1]["name"] == "tg12 @ d256"


def test_the_battery_goal_is_refused_without_a_power_reading(palmtune, tiny):
    if list(Path("/sys/class/power_supply").glob("*")):
        pytest.skip("this machine has a power supply to read")
    assert_fails(palmtune("tune", tiny, "--goal", "battery"), "power, which is unavailable")


def test_a_newer_database_is_refused_untouched(palmtune, model):
    assert sql(palmtune, "PRAGMA user_version") == [(2,)]
    sql(palmtune, "PRAGMA user_version = 3")
    before = (palmtune.home / "palmtune.db").read_bytes()
    for command in ["tune", model], ["bench", "-m", model]:
        result = palmtune(*command)
        assert result.returncode == 1
        assert "from a newer palmtune: its version is 3" in result.stderr
    assert (palmtune.home / "palmtune.db").read_bytes() == before


def test_no_apply_prints_the_table_and_stores_only_the_samples(palmtune, tiny):
    text = palmtune("tune", tiny, "--quick", "--no-apply", check=True).stdout
    for words in "\nportable ", "\nWinner: ", "\nGain over the generic kernels: ", "Not stored":
        assert words in text
    assert re.search(r"\n  cache +(f16: q8_0|q8_0: f16) [+-]\d+%", text)
    assert sql(palmtune, "SELECT * FROM tuned") == []
    assert sql(palmtune, "SELECT count(*) FROM results") == [(1,)]


def read_until(descriptor, words):
    seen = b""
    while words not in seen:
        seen += os.read(descriptor, 4096)
    return seen


@contextlib.contextmanager
def waiting(palmtune, held, words, *arguments):
    """Starts the program behind the lock, and releases that once it says that it waits."""
    screen, terminal = pty.openpty()
    with (palmtune.home / "measuring.lock").open() as lock:
        fcntl.flock(lock, held)
        process = palmtune.start(*arguments, stderr=terminal)
        os.close(terminal)
        assert b"running with" not in read_until(screen, words)
    with process:
        yield process, screen
    os.close(screen)


def test_a_stopped_tune_keeps_its_samples_and_changes_no_settings(palmtune, model):
    before = sql(palmtune, "SELECT * FROM tuned")
    command = ["tune", model, "--full"]
    with waiting(palmtune, fcntl.LOCK_SH, b"another palmtune", *command) as (process, screen):
        read_until(screen, b"% measuring cores")
        process.send_signal(signal.SIGINT)
        read_until(screen, b"\r\x1b[Kpalmtune: stopped")
        assert (process.communicate()[0], process.returncode) == ("", 130)
    assert sql(palmtune, "SELECT * FROM tuned") == before
    result = json.loads(palmtune("lab", "show", 2, "--json", check=True).stdout)
    assert (result["kind"], result["verdict"]) == ("tune", None)
    assert len(result["arms"][0]["tests"][0]["samples"]) >= 2


@pytest.mark.parametrize("command", ["run --raw -n 1 -f", "perplexity -c 8 --chunks 1 -f"])
def test_other_work_waits_for_a_measurement_but_not_for_its_like(
    palmtune, model, tmp_path, command
):
    (tmp_path / "text").write_text("one two three " * 8)
    arguments = [*command.split(), tmp_path / "text", "-m", model]
    with waiting(palmtune, fcntl.LOCK_EX, b"waiting for a measurement", *arguments) as (process, _):
        assert process.communicate()[0]
        assert process.returncode == 0
    with (palmtune.home / "measuring.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        palmtune(*arguments, check=True, timeout=60)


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
    assert report["model"]["file"] == "shape:llama-3.2-1b:Q4_0"
    assert [arm["rejection"] for arm in report["arms"] if arm["rejection"]] == []
    prefill, _, messages = bench(palmtune, "shape:llama-3.2-1b:Q4_0")
    assert prefill["tuned"]
    assert prefill["stand_in"]
    assert "is a stand-in" in messages
