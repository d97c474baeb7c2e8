"""The APK that scripts/android builds."""

import re
import shutil
import zipfile
from pathlib import Path

import pytest

from support import fake_llama_server
from support.apk import output, recipe, run
from support.app import running_app
from support.chatting import troupe
from support.library import drop
from support.places import CHECKOUT
from support.program import Program

LIBRARIES = "lib/arm64-v8a"


def signer(apk: Path) -> str:
    return re.search(r"SHA-256 digest: (\w+)", output("apksigner", "verify", "--print-certs", apk))[
        1
    ]


def version_code(apk: Path) -> int:
    return int(re.search(r"versionCode='(\d+)'", output("aapt", "dump", "badging", apk))[1])


def build(executable: Path, apk: Path, *options: object) -> Path:
    command = recipe('build_apk "$@"', executable, apk, *options)
    output(*command, PALMTUNE_SIGNING=apk.parent / "my keys")
    return apk


def test_android_would_install_it(android_apk: Path) -> None:
    assert android_apk.stat().st_size < 6_000_000
    assert signer(android_apk)
    output("zipalign", "-c", "4", android_apk)
    badging = output("aapt", "dump", "badging", android_apk)
    assert int(re.search(r"targetSdkVersion:'(\d+)'", badging)[1]) >= 35
    assert "native-code: 'arm64-v8a'" in badging
    assert "launchable-activity: name='dev.palmtune.ConsoleActivity'" in badging
    icon = re.search(r"icon='(.+?)'", badging)[1]
    assert "E: adaptive-icon" in output("aapt", "dump", "xmltree", android_apk, icon)
    with zipfile.ZipFile(android_apk) as archive:
        assert archive.getinfo("resources.arsc").compress_type == zipfile.ZIP_STORED
        assert {"classes.dex", "assets/NOTICES.txt"} < set(archive.namelist())


def test_it_keeps_its_data_to_itself(android_apk: Path) -> None:
    manifest = output("aapt", "dump", "xmltree", android_apk, "AndroidManifest.xml")

    def flags(name: str) -> list[bool]:
        return [value != "0" for value in re.findall(rf"android:{name}\(.*\)0x(\w+)", manifest)]

    assert flags("allowBackup") == [False]
    assert "android:dataExtractionRules" in manifest
    assert flags("exported") == [True, False, False]
    assert flags("extractNativeLibs") == [True]
    assert not flags("debuggable")


@pytest.mark.full
def test_an_update_has_the_same_key_and_a_higher_code(palmtune: Program, tmp_path: Path) -> None:
    first = build(Path(palmtune.command[0]), tmp_path / "first one.apk")
    assert (tmp_path / "my keys" / "key.p12").stat().st_mode & 0o077 == 0
    ahead = version_code(first) + 1000  # As if the clock had been set back since.
    (tmp_path / "my keys" / "version-code").write_text(f"{ahead}\n")
    second = build(Path(palmtune.command[0]), tmp_path / "second.apk")
    assert signer(first) == signer(second)
    assert version_code(second) == ahead + 1


def test_a_packed_llama_cpp_is_launched(
    palmtune: Program, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    folder = tmp_path / "llama build"
    double = fake_llama_server.install(folder / "bin", devices={"GPUOpenCL": "Adreno 750"})
    (folder / "lib").mkdir()
    for name in ["lib/libggml-opencl.so", "bin/llama-cli"]:
        (folder / name).write_text(name)
    apk = build(Path(palmtune.command[0]), tmp_path / "app.apk", "--llama-cpp", folder)
    double.unlink()

    shutil.unpack_archive(apk, tmp_path / "installed", "zip")
    installed = tmp_path / "installed" / LIBRARIES
    names = {"libpalmtune.so", "libllama-server.so", "libggml-opencl.so"}
    assert {library.name for library in installed.iterdir()} == names
    for name in names:
        (installed / name).chmod(0o755)
    monkeypatch.setattr(Program, "command", [str(installed / "libpalmtune.so")])
    monkeypatch.setenv("ADSP_LIBRARY_PATH", str(installed))
    drop(palmtune, "actor.gguf", troupe(tmp_path / "actor.gguf").read_bytes())
    with running_app(palmtune, tmp_path / "inbox") as shell:
        device = shell.console("GET /api/device")
        assert [(a["name"], a["build"]) for a in device["accelerators"]] == [
            ("GPUOpenCL", "bundled")
        ]
        assert "CPU-only" not in repr(device)
        shell.console("PATCH /api/models/actor", {"backend": {"device": "GPUOpenCL"}})
        runtime = shell.console.run("/api/loads", {"draft": {}})["result"]["runtime"]
    assert "GPUOpenCL" in runtime["backend"]
    assert fake_llama_server.calls(double)[-1]["environment"]["ADSP_LIBRARY_PATH"] == str(installed)


def link(path: Path, *flags: object) -> Path:
    """An empty shared object for Android."""
    clang = ["clang-19", "--target=aarch64-linux-android28", "-fuse-ld=lld", "-nostdlib", "-shared"]
    output(*clang, "-xc", "/dev/null", "-xnone", "-o", path, *flags)
    return path


@pytest.mark.parametrize(
    ("needed", "words"),
    [
        ("libllama.so", ""),
        ("libomp.so", "needs libomp.so; copy it"),
        ("libllama.so.0", "only names that end in .so"),
    ],
)
def test_a_build_must_have_its_libraries(tmp_path: Path, needed: str, words: str) -> None:
    link(tmp_path / "llama-server", link(tmp_path / "libllama.so", f"-Wl,-soname,{needed}"))
    (tmp_path / "packed").mkdir()
    result = run(*recipe('pack_llama_cpp "$1" "$1/packed"', tmp_path))
    assert (result.returncode, words in result.stderr) == (bool(words), True), result.stderr


def test_what_cannot_work_is_refused(palmtune: Program, tmp_path: Path) -> None:
    def refusal(*options: object, keys: Path = tmp_path / "keys") -> str:
        command = recipe('build_apk "$@"', palmtune.command[0], tmp_path / "app.apk", *options)
        result = run(*command, PALMTUNE_SIGNING=keys)
        assert result.returncode == 1
        assert not (tmp_path / "app.apk").exists()
        return result.stderr

    assert "outside the checkout" in refusal(keys=CHECKOUT / "build" / "keys")
    assert "no llama-server" in refusal("--llama-cpp", tmp_path)
    shutil.copy(palmtune.command[0], tmp_path / "llama-server")
    assert "not a program for Android" in refusal("--llama-cpp", tmp_path)
