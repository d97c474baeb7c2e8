"""The project's scripts, as a user calls them."""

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


def test_llama_cpp_finds_its_cpu_backend(llama_cpp):
    result = run(llama_cpp / "llama-bench", "--list-devices")
    assert "loaded CPU backend" in result.stderr


@pytest.mark.parametrize("script", ["arm64-sysroot", "lint", "llama-cpp", "test"])
def test_wrong_usage_is_explained(script):
    result = run(SCRIPTS / script, "nonsense")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith(f"Usage: scripts/{script}")
    assert "shellcheck" not in result.stderr
