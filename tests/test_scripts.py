"""The project's scripts, as a user calls them."""

import os
import subprocess

import pytest

from support.places import CHECKOUT

SCRIPTS = CHECKOUT / "scripts"


def run(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(("root", "status"), [("my phone", 0), ("missing", 1)])
def test_run_keeps_the_working_folder_and_the_programs_output(tmp_path, palmtune, root, status):
    proc = tmp_path / "my phone" / "proc"
    proc.mkdir(parents=True)
    (proc / "cpuinfo").write_text("processor : 0\nCPU implementer : 0x41\nCPU part : 0xd03\n")
    (tmp_path / "link").symlink_to(SCRIPTS / "run")

    direct = palmtune("device", "--root", root, cwd=tmp_path)
    scripted = run("./link", "device", "--root", root, cwd=tmp_path)

    assert scripted.returncode == direct.returncode == status
    assert (scripted.stdout, scripted.stderr) == (direct.stdout, direct.stderr)


def test_run_installs_termuxs_own_packages_there(tmp_path):
    """Its package manager is a double that has nothing installed."""
    for name, body in {"dpkg-query": "exit 1", "apt-get": 'echo "$*" >>"$0.log"'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    termux = ["env", "TERMUX_VERSION=0.118.3", f"PATH={tmp_path}:{os.environ['PATH']}"]

    result = run(*termux, SCRIPTS / "run", "--version")

    assert result.stdout.startswith("palmtune ")
    asked = set((tmp_path / "apt-get.log").read_text().split())
    assert {"install", "clang", "libsqlite", "mbedtls"} <= asked
    assert not any(word.endswith("-dev") for word in asked)


def test_llama_cpp_finds_its_cpu_backend(llama_cpp):
    result = run(llama_cpp / "llama-bench", "--list-devices")
    assert "loaded CPU backend" in result.stderr


@pytest.mark.parametrize("script", ["android", "arm64-sysroot", "lint", "llama-cpp", "test"])
def test_wrong_usage_is_explained(script):
    result = run(SCRIPTS / script, "nonsense")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith(f"Usage: scripts/{script}")
    assert "shellcheck" not in result.stderr
