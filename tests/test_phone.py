"""`palmtune phone`, through the real adb and adbd."""

import dataclasses
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from support.app import Shell
from support.console import console_of
from support.phones import SERIAL, SETTINGS, Desk, Phone, desk_in, write_script
from support.program import EMULATED_TIERS, NATIVE_TIERS, Program, assert_fails, missing_flags
from support.small_models import TINY
from support.waiting import is_gone, wait_until

TIERS = [f"palmtune {tier}" for tier in NATIVE_TIERS if not missing_flags(tier)]
HELD = {
    "global.airplane_mode_on": "1",
    "global.stay_on_while_plugged_in": "15",
    "system.screen_off_timeout": "86400000",
}
HANG = "echo $$ >/state/hung.part; mv /state/hung.part /state/hung; exec sleep 600"

# It starts only if both its own library and the vendor's are found.
LLAMA_BENCH = r"""
#include <stdio.h>
#include <string.h>
#include <unistd.h>
int ggml(void), driver(void);
int main(int count, char **words) {
    if (!strcmp(words[1], "--help"))
        return puts("  -p, --n-prompt <n>") < 0;
    if (ILLEGAL)
        __builtin_trap();
    int offloads = 0;
    for (int i = 1; i < count; i++) {
        offloads |= !strcmp(words[i], "-ngl") && strcmp(words[i + 1], "0");
        if (!strcmp(words[i], "-m") && (strchr(words[i + 1], ',') || access(words[i + 1], R_OK)))
            return 1;
    }
    printf("[{\"backends\": \"OpenCL\", \"gpu_info\": \"%s\", \"samples_ts\": [%d]}]\n",
           offloads ? "Adreno" : "", ggml() * driver());
}
"""


@pytest.fixture
def desk(tmp_path: Path) -> Iterator[Desk]:
    with desk_in(tmp_path / "a desk") as made:
        yield made


@pytest.fixture
def phone(desk: Desk) -> Phone:
    return Phone(desk)


def quick(desk: Desk, *, hook: str = "", at: int = 0) -> list[object]:
    """Arguments for a short run. The phone runs `hook` before its `at`-th benchmark."""
    program = write_script(
        desk.folder / "for the phone/palmtune",
        f"""[ "$1" = bench ] && echo "$*" >>/state/benches &&
            [ "$(sed -n '$=' /state/benches)" = {at} ] && {{ {hook or ":"}; }}
            exec {shlex.quote(desk.palmtune.command[-1])} "$@" """,
    )
    sizes = ["-p", 16, "-n", 0, "-t", 1, "-r", 1, "--cooldown", 0]
    return ["phone", "--program", program, "-m", TINY.path, *sizes]


def written(desk: Desk) -> dict[str, Any]:
    (file,) = (desk.folder / "results").iterdir()
    return json.loads(file.read_text())


def counted(result: dict[str, Any]) -> dict[str, int]:
    """How many samples count for each contender."""
    counts: dict[str, int] = {}
    for arm in result["arms"]:
        if "rejection" not in arm:
            counts[arm["name"]] = counts.get(arm["name"], 0) + len(arm["tests"][0]["samples"])
    return counts


def pushed(run: subprocess.CompletedProcess[str]) -> set[str]:
    return set(re.findall(r"(?m)^palmtune: pushing (.*)(?<!%)$", run.stderr))


def last_line(run: subprocess.CompletedProcess[str]) -> str:
    assert (run.returncode, run.stdout) == (1, ""), run
    return run.stderr.splitlines()[-1]


def start_and_hang(phone: Phone, at: int) -> tuple[subprocess.Popen[str], int]:
    """A run, and the process on the phone that it is waiting for."""
    run = phone.desk.palmtune.start(*quick(phone.desk, hook=HANG, at=at), "-r", 2)
    wait_until(lambda: (phone.state / "hung").exists() or run.poll() is not None)
    assert phone.settings == HELD
    return run, int((phone.state / "hung").read_text())


@pytest.fixture
def app(desk: Desk, phone: Phone) -> Iterator[Shell]:
    """The app's executable, serving on the phone."""
    inbox = phone.root / "sdcard/Android/data/dev.palmtune/files"
    inbox.mkdir(parents=True)
    program = dataclasses.replace(desk.palmtune, home=phone.root / "app")
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": False}
    with program.start("app", "--port", 0, "--inbox", inbox, **pipes) as process:
        try:
            shell = Shell(process, inbox)
            wait_until(lambda: shell.told("ready") or process.poll() is not None)
            (ready,) = shell.told("ready")
            phone.set("link", f"{ready['origin']}/#key={ready['key']}")
            yield shell
        finally:
            process.kill()


def compile_c(source: str, output: Path, *flags: object) -> Path:
    output.parent.mkdir(parents=True, exist_ok=True)
    command = ["clang-19", "-xc", "-", "-o", output, *flags]
    subprocess.run(list(map(str, command)), input=source, text=True, check=True)
    return output


def make_build(phone: Phone, folder: Path, *, illegal: bool = False) -> Path:
    library = ["-shared", "-fPIC"]
    vendor = phone.root / "vendor/lib64"
    compile_c("int driver(void) { return 6; }", vendor / "libOpenCL.so", *library)
    compile_c("int ggml(void) { return 7; }", folder / "lib/libggml.so.0", *library)
    (folder / "lib/libggml.so").symlink_to("libggml.so.0")
    links = [f"-L{folder}/lib", f"-L{vendor}", "-lggml", "-lOpenCL", f"-DILLEGAL={illegal:d}"]
    compile_c(LLAMA_BENCH, folder / "bin/llama-bench", *links)
    return folder


def test_a_run_gives_a_ladder_that_lab_reads(desk, phone, palmtune, llama_cpp):
    launcher = shlex.quote(str(llama_cpp / "llama-bench"))
    real = write_script(desk.folder / "debian/llama-bench", f'exec /usr/bin/bash {launcher} "$@"')
    run = desk.palmtune(*quick(desk), "-n", 4, "-r", 2, "--build", f"generic={real}", check=True)

    (file,) = (desk.folder / "results").iterdir()
    assert re.fullmatch(r"Nothing-A142-\d{8}T\d{6}Z\.json", file.name)
    assert not [s for s in (SERIAL, phone.serial, str(desk.folder)) if s in file.read_text()]
    result = written(desk)
    assert counted(result) == dict.fromkeys([*TIERS, "llama.cpp generic"], 4)
    assert (result["device"]["chip"], result["device"]["android"]) == ("MT6886", "14")
    assert (result["foreground"], result["finished"]) == (False, True)
    conditions = {"supply": "plugged in", "battery_percent": 80, "battery_celsius": 31.2}
    conditions |= {"cpu_celsius": 41.5, "thermal_status": "none"}
    for arm in (arm for arm in result["arms"] if arm["tests"]):
        assert arm["offload"] == "none"
        assert arm["turns"] == [{"before": conditions, "after": conditions}] * 2
        assert arm["engine"] != "native" or arm["name"].endswith(arm["settings"]["kernels"])
    assert result["phone_settings"] == {k.split(".")[1]: int(v) for k, v in HELD.items()}
    assert phone.settings == SETTINGS
    order = re.findall(r"--kernels (\w+) .* -n 0", (phone.state / "benches").read_text())
    assert [f"palmtune {tier}" for tier in order] == TIERS + TIERS[::-1]

    assert "in adb shell" in run.stdout
    assert "against 1:palmtune portable" in run.stdout
    assert "already result 1" in desk.palmtune("lab", "import", file, check=True).stdout
    palmtune("lab", "import", file, check=True)
    assert palmtune("lab", "compare", 1, check=True).stdout in run.stdout
    with console_of(palmtune) as console:
        (entry,) = console("GET /api/lab")["results"]
    assert (entry["device"]["name"], entry["program"]) == ("Nothing A142", result["program"])
    ladders = {each["test"]: {rung["name"] for rung in each["rungs"]} for each in entry["ladders"]}
    assert ladders == {test: set(counted(result)) for test in ["pp16", "tg4"]}


def test_the_phones_own_executable_on_a_chip_without_i8mm(desk, phone):
    core = "processor: {}\nFeatures: fp asimd asimddp\nCPU implementer: 0x41\nCPU part: 0xd0b\n\n"
    phone.set("cpuinfo", "".join(map(core.format, range(os.cpu_count()))))
    desk.run("mount", "--bind", phone.state / "cpuinfo", phone.root / "proc/cpuinfo")
    emulated = shlex.join(Program(phone.state, core=EMULATED_TIERS["dotprod"]).command)
    program = write_script(desk.folder / "emulated", f'PATH=/usr/bin exec {emulated} "$@"')
    run = desk.palmtune(*quick(desk), "--program", program, check=True)
    assert "skipping palmtune i8mm: this chip lacks its instructions" in run.stderr
    result = written(desk)
    assert list(counted(result)) == ["palmtune portable", "palmtune neon", "palmtune dotprod"]
    assert result["device"]["clusters"][0]["core_type"] == "Cortex-A76"


def test_builds_get_their_libraries_and_only_changes_are_pushed(desk, phone):
    gpu = make_build(phone, desk.folder / "my build's $(folder)")
    too_new = make_build(phone, desk.folder / "newer", illegal=True)
    stale = Path(shutil.copy(gpu / "lib/libggml.so.0", gpu / "lib/lib'; touch pwned; '.so"))
    model = Path(shutil.copy(TINY.path, desk.folder / 'it\'s `a`, $(touch pwned) "model".gguf'))
    arguments = [*quick(desk), "-m", model, "--json"]
    arguments += ["--build", f"opencl={gpu}", "--build", f"i8mm={too_new}/bin/llama-bench"]

    first = desk.palmtune(*arguments, check=True)
    arms = {arm["name"]: arm for arm in json.loads(first.stdout)["arms"]}
    assert arms["llama.cpp opencl"]["tests"][0]["samples"] == [42]
    assert arms["llama.cpp opencl"]["offload"] == "all layers on OpenCL"
    assert arms["llama.cpp i8mm"]["rejection"] == "this chip lacks its instructions"
    assert arms["palmtune portable"]["tests"]
    assert {model.name, "palmtune", "llama-bench", "libggml.so", stale.name} < pushed(first)

    stale.unlink()
    (copy,) = (phone.folder / "models").iterdir()
    copy.write_bytes(copy.read_bytes()[:-1] + b"?")
    assert pushed(desk.palmtune(*arguments, check=True)) == {model.name}
    assert not (phone.folder / "builds/opencl" / stale.name).exists()
    assert not list(desk.folder.rglob("pwned"))

    desk.palmtune("phone", "clean", check=True)
    assert not phone.folder.exists()


def test_a_run_inside_the_app(desk, phone, app):
    assert "not on the phone" in last_line(desk.palmtune(*quick(desk), "--app"))
    apk = desk.folder / "the app.apk"
    apk.write_text("an app")
    arguments = [*quick(desk), "--apk", apk, "-n", 4]
    run = desk.palmtune(*arguments, env={"http_proxy": "http://127.0.0.1:9"}, check=True)
    assert pushed(run) == {apk.name, TINY.path.name}
    assert "pm grant dev.palmtune android.permission.POST_NOTIFICATIONS" in phone.calls  # Refused.
    result = written(desk)
    assert counted(result) == dict.fromkeys(TIERS, 2)
    assert (result["foreground"], result["program"].endswith("in the app")) == (True, True)
    assert all(a["name"].endswith(a["settings"]["kernels"]) for a in result["arms"] if a["tests"])
    assert not (phone.state / "benches").exists()
    assert app.told("ready")[0]["key"] not in run.stderr + json.dumps(result)
    assert desk.run("adb", "forward", "--list").strip() == ""

    phone.set("focus", "true\ntrue\nfalse")  # At the start, then before and after a sample.
    again = desk.palmtune(*arguments)
    assert "the app is not in front" in last_line(again)
    assert (pushed(again), written(desk), phone.settings) == (set(), result, SETTINGS)


@pytest.mark.full
def test_ctrl_c_stops_the_measurement_in_the_app(desk, phone, app):
    phone.set("base.apk", "an app")
    endless = ["-m", "shape:smollm2-135m:Q4_0", "-p", 0, "-n", 8000]
    run = desk.palmtune.start(*quick(desk), "--app", *endless)
    wait_until(lambda: app.work == "measuring" or run.poll() is not None)
    run.send_signal(signal.SIGINT)
    run.communicate()
    assert (run.returncode, phone.settings) == (130, SETTINGS)
    wait_until(lambda: app.work == "idle")


def test_it_needs_exactly_one_willing_phone(desk):
    assert_fails(desk.palmtune(*quick(desk)), "no phone is connected")
    stranger = desk.connect_stranger()
    assert_fails(desk.palmtune(*quick(desk)), stranger, "has not authorized this computer")
    phone = Phone(desk)
    assert_fails(desk.palmtune(*quick(desk)), "2 phones", stranger, phone.serial, "-s")
    assert_fails(desk.palmtune(*quick(desk), "-s", "other"), "other is not connected")
    desk.palmtune(*quick(desk), "-s", phone.serial, check=True)


def test_the_battery_has_a_floor(desk, phone):
    phone.set("level", 29)
    assert_fails(desk.palmtune(*quick(desk)), "29%", "floor of 30%")
    assert not phone.folder.exists()
    phone.set("level", 30)
    phone.set("frozen", "")
    assert_fails(desk.palmtune(*quick(desk)), "does not report its battery")
    (phone.state / "frozen").unlink()

    run = desk.palmtune(*quick(desk, hook="echo 29 >/state/level", at=1), "-r", 2)
    assert "battery is at 29%" in last_line(run)
    result = written(desk)
    assert (counted(result), result["finished"]) == ({"palmtune portable": 1}, False)
    assert (result["before"]["battery_percent"], result["after"]["battery_percent"]) == (30, 29)
    assert phone.settings == SETTINGS


@pytest.mark.full
def test_a_hot_phone_rests_until_it_is_cool(desk, phone):
    phone.set("heat", "2\n2\n0\n1")  # At the start, after each of two rests, and after the turn.
    desk.palmtune(*quick(desk), "--cooldown", 1, check=True)
    arm = written(desk)["arms"][0]
    assert (arm["before"]["thermal_status"], arm["after"]["thermal_status"]) == ("none", "light")


@pytest.mark.full
def test_a_turn_with_the_screen_off_does_not_count(desk, phone):
    run = desk.palmtune(*quick(desk, hook="echo Dozing >/state/screen", at=2), "-r", 2)
    assert "screen went off" in last_line(run)
    assert sum(counted(written(desk)).values()) == 1


@pytest.mark.full
def test_a_rung_that_fails_is_rejected_alone(desk, phone):
    desk.palmtune(*quick(desk, hook="echo out of memory; exit 3", at=1), check=True)
    result = written(desk)
    assert "(status 3): out of memory" in result["arms"][0]["rejection"]
    assert list(counted(result)) == TIERS[1:]


def test_ctrl_c_restores_the_settings(desk, phone):
    run, benchmark = start_and_hang(phone, at=2)
    assert_fails(desk.palmtune("phone", "restore"), "another palmtune is measuring this phone")
    run.send_signal(signal.SIGINT)
    run.communicate()
    assert (run.returncode, phone.settings) == (130, SETTINGS)
    assert counted(written(desk)) == {"palmtune portable": 1}
    wait_until(lambda: is_gone(benchmark))


def test_a_pulled_cable_keeps_the_samples_and_says_how_to_restore(desk, phone):
    run, benchmark = start_and_hang(phone, at=2)
    phone.unplug()
    _, messages = run.communicate()
    assert run.returncode == 1
    assert "'palmtune phone restore'" in messages
    assert messages.endswith("the phone is no longer connected: check its cable\n")
    result = written(desk)
    assert counted(result) == {"palmtune portable": 1}
    assert phone.serial not in json.dumps(result)
    wait_until(lambda: is_gone(benchmark))

    phone.plug_in()
    assert phone.settings == HELD
    assert "restored" in desk.palmtune("phone", "restore", check=True).stderr
    assert phone.settings == SETTINGS
    assert "no setting" in desk.palmtune("phone", "restore", check=True).stderr


def test_the_run_after_a_killed_one_restores_the_owners_settings(desk, phone):
    run, benchmark = start_and_hang(phone, at=1)
    run.kill()
    run.communicate()
    wait_until(lambda: is_gone(benchmark))
    assert "an earlier run" in desk.palmtune(*quick(desk), check=True).stderr
    assert phone.settings == SETTINGS


def test_airplane_mode_spares_wireless_adb(desk):
    phone = Phone(desk, wireless=True)
    phone.set("plugged", "false")
    assert "would cut off wireless adb" in desk.palmtune(*quick(desk), check=True).stderr
    assert not [call for call in phone.calls if "airplane-mode" in call]
    result = written(desk)
    assert result["phone_settings"]["airplane_mode_on"] == 0
    assert (result["wireless_adb"], result["before"]["supply"]) == (True, "battery")


def test_settings_that_the_phone_refuses_or_garbles_are_left_alone(desk, phone):
    phone.set("guarded", "")
    phone.set("settings/global.airplane_mode_on", 1)
    phone.set("settings/system.screen_off_timeout", "$(touch /state/pwned)")
    phone.set("properties/ro.product.model", "../$(touch /state/pwned)\x1b[2J")
    before = phone.settings
    run = desk.palmtune(*quick(desk), check=True)
    assert "without stay_on_while_plugged_in: settings failed on the phone" in run.stderr
    assert "without screen_off_timeout" in run.stderr
    assert "\x1b" not in run.stdout
    assert written(desk)["phone_settings"]["stay_on_while_plugged_in"] is None
    assert phone.settings == before
    assert not (phone.state / "pwned").exists()


@pytest.mark.full
def test_bad_input_is_refused_before_any_setting_changes(desk, phone):
    foreign = desk.folder / "foreign"
    foreign.write_bytes(b"\x7fELF" + bytes(64))
    for arguments, words in [
        (["--program", foreign], "does not run on this arm64-v8a phone"),
        (["--program", "absent"], "absent"),
        (["-m", "absent.gguf"], "absent.gguf"),
        (["--results", foreign / "below"], "foreign"),
        (["-t", 256], "256 threads are more than the phone's"),
    ]:
        assert words in last_line(desk.palmtune(*quick(desk), *arguments))
    assert not [call for call in phone.calls if call.startswith(("settings", "cmd"))]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--build", "/bin/sh"], "NAME=PATH"),
        (["--build", "..=/bin/sh"], "NAME=PATH"),
        (["--build", "a=/"], "neither a file nor a folder with llama-bench"),
        (["--build", "a=/bin/sh", "--build", "A=/bin/sh"], "two builds"),
        (["--build", "a=/bin/sh", "--app"], "needs a run in the shell"),
        (["-p", 0, "-n", 0], "nothing to measure"),
    ],
)
def test_wrong_usage(palmtune, arguments, words):
    run = palmtune("phone", *arguments, env={"PATH": ""})
    assert (run.returncode, words in run.stderr) == (2, True), run


def test_without_adb(palmtune, tmp_path):
    assert_fails(
        palmtune("phone", "restore", env={"PATH": tmp_path}), "platform tools", "cannot start adb"
    )
