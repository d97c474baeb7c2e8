"""What all commands share: help, wrong usage, statuses and output errors."""

import re
from pathlib import Path

import pytest

from support.places import CHECKOUT


def test_version(palmtune):
    assert re.fullmatch(r"palmtune \d+\.\d+\.\d+\n", palmtune("--version", check=True).stdout)


def test_the_manual_has_every_command_and_option(palmtune):
    manual = (CHECKOUT / "docs" / "commands.md").read_text()
    commands = re.findall(r"^  (\w+) ", palmtune("--help", check=True).stdout, re.MULTILINE)
    assert {"device", "bench", "tune"} <= set(commands)
    for command in commands:
        assert f"\n## {command}\n" in manual
        explanation = palmtune(command, "--help", check=True).stdout
        assert explanation.startswith(f"usage: palmtune {command}")
        for names in re.findall(r"^  (-[\w-]+(?:, -[\w-]+)*)", explanation, re.MULTILINE):
            any_spelling = names.replace(", ", "|")
            assert re.search(rf"[`\[ (]({any_spelling})[`\] ,)]", manual), f"{command} {names}"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("fly", "unknown command 'fly'"),
        ("device --jsn", "unknown option '--jsn'"),
        ("device --root", "--root needs a value"),
        ("device --json=no", "takes no value"),
        ("device extra", "unexpected argument 'extra'"),
        ("tune a b", "unexpected argument 'b'"),
        ("tune --quick --full", "exclude each other"),
        ("bench", "--model is missing"),
        ("bench -m m -t 0", "from 1 to 256, not '0'"),
        ("bench -m m -t 2x", "not '2x'"),
        ("bench -m m -t=", "not ''"),
        ("bench -m m -r 1.5", "not '1.5'"),
        ("bench -m m -p -1", "not '-1'"),
        ("bench -m m -p 1,,2", "not ''"),
        ("bench -m m -p 99999999999999999999", "whole number"),
        ("bench -m m -p " + ",".join("1" * 17), "at most 16"),
        ("bench -m m -p 0 -n 0", "nothing to measure"),
        ("bench -m m -o xml", "md|json|csv, not 'xml'"),
        ("bench -m m --kernels sse", "not 'sse'"),
        ("bench -m m -ctk q4_0", "f16 or q8_0"),
        ("bench -m m -ctk q8_0 -ctv f16", "share one type"),
        ("bench -m m -fa maybe", "on|off|auto"),
        ("bench -m m -ngl many", "whole number"),
        ("bench -m m --device=", "a name has 1 to 63 bytes"),
        ("bench -m m --rpc host", "HOST:PORT"),
        ("backend add name", "backend add NAME PATH"),
        ("backend remove name -ngl 1", "backend remove NAME"),
    ],
)
def test_wrong_usage_gets_one_line(palmtune, arguments, words):
    result = palmtune(*arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr
    assert result.stderr.count("\n") == 1
    assert not palmtune.home.exists()


def test_no_command_is_wrong_usage(palmtune):
    result = palmtune()
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("usage:")


def test_an_argument_cannot_drive_the_terminal(palmtune):
    assert "'?[2J?x'" in palmtune("\x1b[2J\nx").stderr


@pytest.mark.parametrize("arguments", ["--version", "device", "device --json", "device --help"])
def test_a_full_disk_is_a_failure(palmtune, arguments):
    with Path("/dev/full").open("w") as full:
        result = palmtune(*arguments.split(), stdout=full)
    assert result.returncode == 1
    assert "cannot write to standard output: No space left" in result.stderr


def test_data_goes_to_the_xdg_folders(palmtune, tmp_path):
    unset = {"PALMTUNE_HOME": "", "XDG_DATA_HOME": "", "XDG_CACHE_HOME": ""}
    palmtune("tune", "absent", env=unset | {"HOME": tmp_path, "XDG_DATA_HOME": "relative"})
    assert (tmp_path / ".local/share/palmtune/measuring.lock").exists()
    palmtune("tune", "absent", env=unset | {"XDG_DATA_HOME": tmp_path / "x"})
    assert (tmp_path / "x/palmtune/measuring.lock").exists()
    homeless = palmtune("tune", env=unset | {"HOME": ""})
    assert homeless.returncode == 1
    assert "set PALMTUNE_HOME" in homeless.stderr
