"""The fixtures that every suite shares. docs/development.md lists them."""

import atexit
import functools
import os
import shutil
import signal
import subprocess
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from support import llama_builds, real_models
from support.hub import Hub
from support.places import CHECKOUT, unpacked_by
from support.program import EMULATED_TIERS, NATIVE_TIERS, Program, Target, missing_flags


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--full", action="store_true", help="also run the tests marked `full`")
    parser.addoption("--llama-server", type=Path, help="every `palmtune serve` runs on this one")


def without_llama_server(folder: str) -> str:
    """A folder of the PATH, or a mirror of it that no test finds a llama-server in by accident."""
    if not (Path(folder) / "llama-server").exists():
        return folder
    mirror = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, mirror)
    for program in Path(folder).absolute().iterdir():
        if program.name != "llama-server":
            (mirror / program.name).symlink_to(program)
    return str(mirror)


def pytest_configure(config: pytest.Config) -> None:
    # A background job ignores Ctrl-C, and so would every program that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ["PATH"] = os.pathsep.join(map(without_llama_server, os.get_exec_path()))
    if server := config.getoption("--llama-server"):
        os.environ["PATH"] += f"{os.pathsep}{server.absolute().parent}"
        # On a busy machine, its threads would spend most of their time waiting for each other.
        os.environ["PALMTUNE_TEST_ENGINE_FLAGS"] = "--engine llama.cpp -t 1"


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [i for i in items if not i.get_closest_marker("full")]


@pytest.fixture
def palmtune(tmp_path: Path) -> Program:
    """Call it with arguments to run the program. Each test has its own `palmtune.home`."""
    return Program(home=tmp_path / "palmtune-home")


@pytest.fixture
def hub(monkeypatch: pytest.MonkeyPatch) -> Iterator[Hub]:
    """A local Hugging Face, which the programs that start after it use."""
    with Hub() as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_TOKEN", raising=False)
        yield hub


@pytest.fixture(params=[*NATIVE_TIERS, *EMULATED_TIERS])
def target(request: pytest.FixtureRequest, palmtune: Program) -> Target:
    """Repeats a test for each kernel tier."""
    tier = request.param
    if missing := missing_flags(tier):
        pytest.skip(f"this processor lacks {', '.join(sorted(missing))}")
    return Target(tier, Program(palmtune.home, core=EMULATED_TIERS.get(tier)))


@pytest.fixture(scope="session")
def llama_cpp() -> Path:
    """The folder of llama.cpp's programs."""
    return unpacked_by("llama-cpp")


@pytest.fixture(scope="session", params=llama_builds.NAMES)
def llama_server(request: pytest.FixtureRequest) -> Path:
    """Repeats a test for each real build of llama-server."""
    return llama_builds.server(request.param)


@pytest.fixture(scope="session")
def corpus() -> Path:
    """Third-party samples that are not part of the repository."""
    folder = os.environ.get("PALMTUNE_CORPUS")
    if not folder:
        pytest.skip("PALMTUNE_CORPUS is not set")
    return Path(folder).resolve(strict=True)


@pytest.fixture(scope="session")
def hf_model() -> Callable[[str], Path]:
    """`hf_model("135M")` is a trained model's Hugging Face folder."""
    return real_models.download


@pytest.fixture(scope="session")
def real_gguf(tmp_path_factory: pytest.TempPathFactory) -> Callable[[str, str], Path]:
    """`real_gguf("135M", "Q4_K_M")` is a trained model's GGUF file."""
    return functools.partial(real_models.gguf, folder=tmp_path_factory.mktemp("gguf"))


@pytest.fixture(scope="session")
def android_apk(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """What `scripts/android` builds, with a key of its own, so not over the developer's."""
    folder = tmp_path_factory.mktemp("android")
    environment = os.environ | {"PALMTUNE_SIGNING": str(folder / "signing")}
    build = [CHECKOUT / "scripts" / "android", "--output", folder]
    subprocess.run(build, env=environment, check=True)
    return folder / "palmtune.apk"


@pytest.fixture(scope="session")
def android_program(android_apk: Path) -> Path:
    """The executable taken out of the APK."""
    with zipfile.ZipFile(android_apk) as apk:
        program = Path(apk.extract("lib/arm64-v8a/libpalmtune.so", android_apk.parent))
    program.chmod(0o755)
    return program
