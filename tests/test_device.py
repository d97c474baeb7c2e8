"""`palmtune device`, on this machine, on emulated cores and on copies of phones' files."""

import csv
import fcntl
import getpass
import json
import os

import pytest

from support.program import NATIVE_TIERS, assert_fails, missing_flags

ARMV8_2 = "neon dotprod fp16"

# Clusters as (cores, type), slowest first, and then features.
PHONES = {
    "tensor-g2": ([(4, "Cortex-A55"), (2, "Cortex-A78"), (2, "Cortex-X1")], ARMV8_2),
    "pixel-8-tensor-g3": (
        [(4, "Cortex-A510"), (4, "Cortex-A715"), (1, "Cortex-X3")],
        ARMV8_2 + " i8mm sve sve2",
    ),
    "snapdragon-8-gen-3": (
        [(2, "Cortex-A520"), (5, "Cortex-A720"), (1, "Cortex-X4")],
        ARMV8_2 + " i8mm",
    ),
    "snapdragon-8-elite": ([(6, "Oryon"), (2, "Oryon")], ARMV8_2 + " i8mm"),
    "mate-20-kirin-980": ([(4, "Cortex-A55"), (2, "Cortex-A76"), (2, "Cortex-A76")], ARMV8_2),
    "oppo-r15-helio-p60": ([(4, "Cortex-A53"), (4, "Cortex-A73")], "neon"),
    "galaxy-s9-exynos-9810": ([(4, "Cortex-A55"), (4, "Exynos M3")], "neon"),
    "galaxy-s7-exynos-8890": ([(4, "Cortex-A53"), (4, "Exynos M1")], "neon"),
    "meizu-pro-7-plus-helio-x30": (
        [(4, "Cortex-A35"), (4, "Cortex-A53"), (2, "Cortex-A73")],
        "neon",
    ),
}
PARTLY_OFFLINE = {
    "galaxy-s7-exynos-8890": [0, 1, 2, 3, 4, 5],
    "meizu-pro-7-plus-helio-x30": [0, 1, 2, 3, 4, 8],
}


def detect(palmtune, root=None, **options):
    where = ["--root", root] if root else ["--no-measure"]
    return json.loads(palmtune("device", "--json", *where, check=True, **options).stdout)


def write_phone(root, cores, features="fp asimd", files=None):
    """`cores` holds an (implementer, part, variant) for each."""
    cpuinfo = "".join(
        f"processor\t: {number}\nFeatures\t: {features}\nCPU implementer\t: {implementer:#x}\n"
        f"CPU variant\t: {variant:#x}\nCPU part\t: {part:#x}\n\n"
        for number, (implementer, part, variant) in enumerate(cores)
    )
    in_sys = {f"sys/devices/system/cpu/{name}": text for name, text in (files or {}).items()}
    return write_tree(root, {"proc/cpuinfo": cpuinfo, **in_sys})


def write_tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


def within(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def captured(palmtune, root, folder):
    palmtune("capture", folder, *(["--root", root] if root else []), check=True)
    return folder


def all_text(folder):
    return "".join(
        f"{path.relative_to(folder)}\n{path.read_text() if path.is_file() else ''}"
        for path in folder.rglob("*")
    )


def clusters(device):
    return [cluster["cpus"] for cluster in device["clusters"]]


@pytest.mark.parametrize("name", PHONES)
def test_real_phones(palmtune, corpus, tmp_path, name):
    expected, features = PHONES[name]
    device = detect(palmtune, corpus / "devices" / name)
    assert [(len(c["cpus"]), c["core_type"]) for c in device["clusters"]] == expected
    everyone = list(range(sum(count for count, _ in expected)))
    assert [cpu for cpus in clusters(device) for cpu in cpus] == everyone
    assert device["allowed_cpus"] == PARTLY_OFFLINE.get(name, everyone)
    assert set(device["features"]) == set(features.split())
    tiers = ["portable", *(tier for tier in ("neon", "dotprod", "i8mm") if tier in features)]
    assert (device["kernels"], device["default_kernels"]) == (tiers, tiers[-1])
    assert detect(palmtune, captured(palmtune, corpus / "devices" / name, tmp_path / "c")) == device


def test_real_chips_get_every_tier_that_they_can_run_and_no_other(palmtune, corpus, tmp_path):
    with (corpus / "devices" / "soc-features.tsv").open() as table:
        _, *chips = csv.reader(table, delimiter="\t")
    assert len(chips) == 43
    for _, chip, core_types, features in chips:
        cores = [[int(field, 16) for field in core.split(":")[:3]] for core in core_types.split()]
        device = detect(palmtune, write_phone(tmp_path, cores, features))
        words = set(features.split()) | ({"asimddp"} if chip == "Kirin 980" else set())
        needs = {"portable": "fp", "neon": "asimd", "dotprod": "asimddp", "i8mm": "i8mm"}
        assert device["kernels"] == [tier for tier, word in needs.items() if word in words], chip
        for name in ("sve", "sve2", "sme", "sme2"):
            assert name in device["features" if name in words else "missing_features"], chip


def test_design_outranks_clock_and_number(palmtune, tmp_path):
    clocks = {f"cpu{n}/cpufreq/cpuinfo_max_freq": 2000000 if n < 2 else 2200000 for n in range(8)}
    root = write_phone(tmp_path, [(0x41, 0xD0B, 0)] * 2 + [(0x41, 0xD05, 1)] * 6, files=clocks)
    device = detect(palmtune, root)
    assert clusters(device) == [[2, 3, 4, 5, 6, 7], [0, 1]]
    assert [cluster["max_mhz"] for cluster in device["clusters"]] == [2200, 2000]
    assert "Decode    2 threads on cores 0-1\n" in palmtune("device", "--root", root).stdout


def test_capacity_orders_designs_that_are_not_known(palmtune, tmp_path):
    capacities = {"cpu0/cpu_capacity": 1024, "cpu1/cpu_capacity": 300}
    root = write_phone(tmp_path, [(0x41, 0xFFE, 0), (0x41, 0xFFF, 0)], files=capacities)
    assert clusters(detect(palmtune, root)) == [[1], [0]]


def test_hidden_dotprod_needs_every_core_to_be_known(palmtune, tmp_path):
    cores = [(0x41, 0xD05, 1), (0x41, 0xD0B, 0)]
    assert "dotprod" in detect(palmtune, write_phone(tmp_path, cores, "asimd asimdhp"))["kernels"]
    write_phone(tmp_path, cores, "asimd asimdhp", {"possible": "0-3"})
    assert "dotprod" not in detect(palmtune, tmp_path)["kernels"]


EDITS = {
    "saved on Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "only CR": lambda text: text.replace("\n", "\r"),
    "non-breaking spaces": lambda text: text.replace("\t", " ").replace(" ", "\xa0"),
    "tabs between features": lambda text: text.replace("asimd ", "asimd\t"),
}


@pytest.fixture
def phone(tmp_path):
    files = {"cpu0/cpufreq/cpuinfo_max_freq": 1800000, "possible": "0-1"}
    root = write_phone(tmp_path / "my phone", [(0x41, 0xD05, 1)] * 2, "asimd asimddp", files)
    return write_tree(root, {"proc/meminfo": "MemTotal:  8 kB\nMemAvailable:  2 kB"})


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_copy_reads_the_same(palmtune, phone, edit):
    clean = detect(palmtune, phone)
    assert (clean["memory_bytes"], clean["available_bytes"]) == (8192, 2048)
    for file in filter(os.path.isfile, phone.rglob("*")):
        file.write_bytes(EDITS[edit](file.read_text()).encode())
    assert detect(palmtune, phone) == clean


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("cpuinfo", b"asimd ", b"asimd\0", "is NUL"),
        ("cpuinfo", b"asimd ", b"asimd\xa0", "the byte 0xa0"),
        ("cpuinfo", b"0xd05", b"0xd05 x", "gives CPU part as '0xd05 x'"),
        ("cpuinfo", b": 1\n", b": 5000\n", "gives processor as '5000'"),
        ("meminfo", b"8 kB", b"8 GB", "gives MemTotal as '8 GB'"),
        ("cpuinfo_max_freq", b"1800000", b"1,800,000", "holds '1,800,000', not a number"),
        ("possible", b"0-1", b"0..1", "is not a list of cores"),
    ],
)
def test_a_damaged_copy_is_refused(palmtune, phone, name, old, new, words):
    (file,) = phone.rglob(name)
    file.write_bytes(file.read_bytes().replace(old, new))
    assert_fails(palmtune("device", "--root", phone), str(file), words)


def test_memory_is_unknown_without_its_available_part(palmtune, phone):
    device = detect(palmtune, write_tree(phone, {"proc/meminfo": "MemTotal: 8 kB"}))
    assert (device["memory_bytes"], device["available_bytes"]) == (None, None)


MIB = 1 << 20
V1_MOUNTS = (
    "1 0 0:1 {0} /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
    "2 0 0:2 {0} /sys/fs/cgroup/cpu,cpuacct rw shared:1 - cgroup cgroup rw,cpu,cpuacct\n"
    "3 0 0:3 {0} /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
    "4 0 0:4 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw"
)
V1_GROUPS = "4:cpuset:/\n3:cpu,cpuacct:/alice/job\n2:memory:/alice/job\n0::/"


def v1_limits(group):
    return within(
        "sys/fs/cgroup",
        {
            f"cpu,cpuacct/{group}/cpu.cfs_quota_us": 75000,
            f"cpu,cpuacct/{group}/cpu.cfs_period_us": 50000,
            f"memory/{group}/memory.limit_in_bytes": 1000 * MIB,
            f"memory/{group}/memory.usage_in_bytes": 700 * MIB,
            f"memory/{group}/memory.stat": f"inactive_file 0\ntotal_inactive_file {300 * MIB}",
        },
    )


# Each allows 1.5 cores and 1000 MiB, of which 400 are held and 300 are cached files.
CONTAINERS = {
    "v1, limited by its parent": {
        "proc/self/cgroup": V1_GROUPS,
        "proc/self/mountinfo": V1_MOUNTS.format("/"),
        "sys/fs/cgroup/cpu,cpuacct/alice/job/cpu.cfs_quota_us": -1,
        "sys/fs/cgroup/cpu,cpuacct/alice/job/cpu.cfs_period_us": 100000,
        "sys/fs/cgroup/memory/alice/job/memory.limit_in_bytes": 9223372036854771712,
        **v1_limits("alice"),
    },
    "v1, mounted at its own group": {
        "proc/self/cgroup": V1_GROUPS,
        "proc/self/mountinfo": V1_MOUNTS.format("/alice/job"),
        **v1_limits("."),
    },
    "v2, with the tightest limits at different levels": {
        "proc/self/cgroup": "0::/alice/job",
        "proc/self/mountinfo": "1 0 0:1 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw,nsdelegate",
        **within(
            "sys/fs/cgroup",
            {
                "cpu.max": "400000 100000",
                "alice/cpu.max": "150000 100000",
                "alice/memory.max": 2000 * MIB,
                "alice/memory.current": 1700 * MIB,
                "alice/memory.stat": f"active_file {100 * MIB}\ninactive_file {200 * MIB}",
                "alice/job/cpu.max": "max 100000",
                "alice/job/memory.max": "max",
                "alice/job/memory.high": 1000 * MIB,
                "alice/job/memory.current": 10 * MIB,
            },
        ),
    },
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_containers_limits_count(palmtune, tmp_path, name):
    root = write_phone(tmp_path / "root", [(0x41, 0xD0C, 3)] * 8)
    write_tree(root, {"proc/meminfo": "MemTotal: 8000000 kB\nMemAvailable: 4000000 kB"})
    free = detect(palmtune, root)
    assert (free["cpu_quota"], free["memory_limited"]) == (None, False)
    assert free["default_threads"] == {"prefill": 8, "decode": 8}

    device = detect(palmtune, write_tree(root, CONTAINERS[name]))
    assert (device["cpu_quota"], device["memory_limited"]) == (1.5, True)
    assert device["default_threads"] == {"prefill": 2, "decode": 2}
    assert (device["memory_bytes"], device["available_bytes"]) == (1000 * MIB, 600 * MIB)
    copy = captured(palmtune, root, tmp_path / "copy")
    assert detect(palmtune, copy) == device
    assert "alice" not in all_text(copy)


SENSORS = {
    **within(
        "sys/class/power_supply",
        {
            "BAT-SECRET/type": "Battery",
            "BAT-SECRET/status": "Discharging",
            "BAT-SECRET/capacity": 81,
            "BAT-SECRET/temp": 315,
            "BAT-SECRET/power_now": 7000000,
            "BAT-SECRET/serial_number": "SECRET",
            "A-mouse/type": "Battery",
            "A-mouse/scope": "Device",
            "A-mouse/status": "Discharging",
            "A-mouse/capacity": 5,
        },
    ),
    **within(
        "sys/class/thermal",
        {
            f"thermal_zone{number}/{name}": text
            for number, zone in enumerate(
                [("cpu-0-0", 41000), ("cpu-1-0", 47500), ("cpu-1-1", -273000), ("lmh-dcvs", 75000)]
            )
            for name, text in zip(("type", "temp"), zone, strict=True)
        },
    ),
}


def test_battery_and_heat(palmtune, phone):
    text = palmtune("device", "--root", phone, check=True).stdout
    assert "Battery   unknown\nHeat      processor unknown, battery unknown\n" in text
    assert "Energy    unavailable: there is no battery" in text
    assert detect(palmtune, write_tree(phone, SENSORS))["sensors"] == {
        "supply": "battery",
        "battery_percent": 81,
        "battery_celsius": 31.5,
        "cpu_celsius": 47.5,
        "power_unavailable": None,
    }
    write_tree(phone, within("sys/class/power_supply/usb", {"type": "USB", "online": 1}))
    text = palmtune("device", "--root", phone, check=True).stdout
    assert "Battery   81%, plugged in\nHeat      processor 47.5 °C, battery 31.5 °C\n" in text


def test_a_capture_holds_no_serial_number(palmtune, phone, tmp_path):
    soc = within("sys/devices/soc0", {"machine": "SM8650", "serial_number": "SECRET"})
    write_tree(phone, SENSORS | soc | {"proc/self/status": "Name: SECRET\nCpus_allowed_list: 1"})
    with (phone / "proc/cpuinfo").open("a") as cpuinfo:
        cpuinfo.write("Serial\t\t: SECRET\n")
    copy = captured(palmtune, phone, f"{tmp_path}/copy/")
    device = detect(palmtune, copy)
    assert device == detect(palmtune, phone)
    assert (device["chip"], device["allowed_cpus"]) == ("SM8650", [1])
    assert "SECRET" not in all_text(tmp_path / "copy")


def test_a_capture_of_this_machine(palmtune, tmp_path):
    copy = captured(palmtune, None, tmp_path / "copy")
    here, there = detect(palmtune), detect(palmtune, copy)
    for device in (here, there):
        del device["available_bytes"], device["sensors"]
    assert here == there
    assert getpass.getuser() not in all_text(copy)


def test_a_capture_overwrites_nothing(palmtune, phone, tmp_path):
    before = all_text(tmp_path)
    assert_fails(palmtune("capture", phone), f"cannot create the folder {phone}", "not empty")
    assert all_text(tmp_path) == before


def test_speeds_are_measured_only_on_an_idle_machine_of_ones_own(palmtune):
    device = json.loads(palmtune("device", "--json", check=True).stdout)
    measured = device["measured"]
    assert measured["kernels"] == device["default_kernels"]
    assert measured["threads"] == device["default_threads"]["prefill"]
    assert measured["bytes_per_second"] > 0
    assert measured["int8_ops_per_second"] > 0
    assert detect(palmtune, "/")["measured"] is None
    (path,) = palmtune.home.rglob("measuring.lock")
    with path.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "not measured: another palmtune" in palmtune("device", check=True).stdout


def test_a_folder_that_is_no_device(palmtune, tmp_path):
    result = palmtune("device", "--root", tmp_path)
    assert result.returncode == 1
    assert f"{tmp_path}/proc/cpuinfo is missing" in result.stderr


def test_this_machine(palmtune):
    last = max(os.sched_getaffinity(0))
    device = detect(palmtune, preexec_fn=lambda: os.sched_setaffinity(0, {last}))
    assert device["allowed_cpus"] == [last]
    assert device["kernels"] == [tier for tier in NATIVE_TIERS if not missing_flags(tier)]
    assert device["features"] == detect(palmtune, "/")["features"]
    assert device["memory_bytes"] >= device["available_bytes"] > 0
    assert f"Default   {device['default_kernels']}\n" in palmtune("device").stdout


def test_each_core_is_offered_its_tier(target):
    device = detect(target.run)
    assert target.tier in device["kernels"]
    if target.emulated:
        assert device["default_kernels"] == target.tier
