"""`palmtune device`, on this machine, on emulated cores and on copies of phones' files."""

import csv
import json
import os

import pytest

from support.program import NATIVE_TIERS, missing_flags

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
    where = ["--root", root] if root else []
    return json.loads(palmtune("device", "--json", *where, check=True, **options).stdout)


def write_phone(root, cores, features="fp asimd", files=None):
    """`cores` holds an (implementer, part, variant) for each."""
    cpuinfo = "".join(
        f"processor\t: {number}\nFeatures\t: {features}\nCPU implementer\t: {implementer:#x}\n"
        f"CPU variant\t: {variant:#x}\nCPU part\t: {part:#x}\n\n"
        for number, (implementer, part, variant) in enumerate(cores)
    )
    in_sys = {f"sys/devices/system/cpu/{name}": text for name, text in (files or {}).items()}
    for name, text in {"proc/cpuinfo": cpuinfo, **in_sys}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


def clusters(device):
    return [cluster["cpus"] for cluster in device["clusters"]]


@pytest.mark.parametrize("name", PHONES)
def test_real_phones(palmtune, corpus, name):
    expected, features = PHONES[name]
    device = detect(palmtune, corpus / "devices" / name)
    assert [(len(c["cpus"]), c["core_type"]) for c in device["clusters"]] == expected
    everyone = list(range(sum(count for count, _ in expected)))
    assert [cpu for cpus in clusters(device) for cpu in cpus] == everyone
    assert device["allowed_cpus"] == PARTLY_OFFLINE.get(name, everyone)
    assert set(device["features"]) == set(features.split())
    tiers = ["portable", *(tier for tier in ("neon", "dotprod", "i8mm") if tier in features)]
    assert (device["kernels"], device["default_kernels"]) == (tiers, tiers[-1])


def test_real_chips_get_the_tiers_that_they_list(palmtune, corpus, tmp_path):
    with (corpus / "devices" / "soc-features.tsv").open() as table:
        _, *chips = csv.reader(table, delimiter="\t")
    assert chips
    for _, chip, core_types, features in chips:
        cores = [[int(field, 16) for field in core.split(":")[:3]] for core in core_types.split()]
        tiers = detect(palmtune, write_phone(tmp_path, cores, features))["kernels"]
        assert ("i8mm" in tiers) == ("i8mm" in features.split()), chip
        assert ("dotprod" in tiers) == ("asimddp" in features.split() or chip == "Kirin 980"), chip


def test_design_outranks_clock_and_number(palmtune, tmp_path):
    clocks = {f"cpu{n}/cpufreq/cpuinfo_max_freq": 2000000 if n < 2 else 2200000 for n in range(8)}
    root = write_phone(tmp_path, [(0x41, 0xD0B, 0)] * 2 + [(0x41, 0xD05, 1)] * 6, files=clocks)
    device = detect(palmtune, root)
    assert clusters(device) == [[2, 3, 4, 5, 6, 7], [0, 1]]
    assert [cluster["max_mhz"] for cluster in device["clusters"]] == [2200, 2000]


def test_capacity_orders_designs_that_are_not_known(palmtune, tmp_path):
    capacities = {"cpu0/cpu_capacity": 1024, "cpu1/cpu_capacity": 300}
    root = write_phone(tmp_path, [(0x41, 0xFFE, 0), (0x41, 0xFFF, 0)], files=capacities)
    assert clusters(detect(palmtune, root)) == [[1], [0]]


def test_hidden_dotprod_needs_every_core_to_be_known(palmtune, tmp_path):
    cores = [(0x41, 0xD05, 1), (0x41, 0xD0B, 0)]
    assert "dotprod" in detect(palmtune, write_phone(tmp_path, cores, "asimd asimdhp"))["kernels"]
    write_phone(tmp_path, cores, "asimd asimdhp", {"possible": "0-3"})
    assert "dotprod" not in detect(palmtune, tmp_path)["kernels"]


def test_a_copy_saved_on_windows_reads_the_same(palmtune, tmp_path):
    root = write_phone(tmp_path / "my phone", [(0x41, 0xD05, 1)] * 2, "asimd asimddp")
    (root / "proc/meminfo").write_text("MemTotal:  8 kB\nMemAvailable:  2 kB\n")
    clean = detect(palmtune, root)
    assert (clean["memory_bytes"], clean["available_bytes"]) == (8192, 2048)
    for file in (root / "proc").iterdir():
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert detect(palmtune, root) == clean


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
