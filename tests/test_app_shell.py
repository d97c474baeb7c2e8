"""The Java shell: the Robolectric tests of android/test, with the real program; and its API use."""

import os
import re
from pathlib import Path

import pytest

from support.apk import ANDROID, artifact, compile_java, output, recipe, run
from support.chatting import tireless
from support.hub import Hub
from support.library import model_bytes
from support.program import Program

SETTINGS = "sdk=34\ngraphicsMode=LEGACY\nsqliteMode=LEGACY\nconscryptMode=OFF\n"


@pytest.fixture(scope="module")
def compiled(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The shell's `classes` and `resources.apk`, as they go into the APK."""
    folder = tmp_path_factory.mktemp("shell")
    output(*recipe('compile_shell "$1" 1', folder))
    return folder


def test_the_shell(compiled: Path, palmtune: Program, hub: Hub, tmp_path: Path) -> None:
    libraries = Path(output(*recipe("robolectric_folder")).removesuffix("\n"))
    classes = tmp_path / "classes"
    class_path = [classes, compiled / "classes", *libraries.glob("*.jar")]
    compile_java(sources := list(ANDROID.glob("test/**/*.java")), class_path[1:], classes)
    (classes / "robolectric.properties").write_text(SETTINGS)
    config = classes / "com/android/tools/test_config.properties"
    config.parent.mkdir(parents=True)
    config.write_text(
        f"android_merged_manifest={ANDROID / 'AndroidManifest.xml'}\n"
        f"android_resource_apk={compiled / 'resources.apk'}\n"
        "android_custom_package=dev.palmtune\n"
    )
    hub.repositories["a/b"] = {"m.gguf": model_bytes(tmp_path, 1, description="x" * 10**6)}
    hub.gated["a/b"] = "hf_secret"
    with Hub() as hub.storage:
        hub.storage.repositories = hub.repositories
        report = output(
            *[
                "java",
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                f"-Djava.io.tmpdir={tmp_path}",
            ],
            "--add-opens=java.base/java.io=ALL-UNNAMED",
            "--add-opens=java.base/jdk.internal.access=ALL-UNNAMED",
            *["-cp", os.pathsep.join(map(str, class_path)), "org.junit.runner.JUnitCore"],
            *(f"dev.palmtune.{path.stem}" for path in sources if path.stem.endswith("Test")),
            PALMTUNE_PROGRAM=palmtune.command[0],
            PALMTUNE_ACTOR=tireless(tmp_path / "actor.gguf"),
        )
    assert f"OK ({sum(path.read_text().count('@Test') for path in sources)} tests)" in report
    assert {request.authorization for request in hub.storage.requests} == {None}


def review(classes: list[Path], compiled: Path, scratch: Path) -> tuple[set[str], set[str]]:
    """By R8's database of the SDK: the members in use that are not public, and the classes that
    use what came after Android 9. R8 moves each such use into an "outline" of its own."""
    scratch.mkdir()
    (scratch / "rules").write_text("-dontshrink\n-dontoptimize\n-dontobfuscate\n")
    result = run(
        *recipe('run_dexer "$@"', ANDROID / "tools/VerboseR8.java", "--pg-conf", scratch / "rules"),
        *["--classpath", compiled / "classes", "--output", scratch, *classes],
        JAVA_TOOL_OPTIONS="-Dcom.android.tools.r8.reportUnknownApiReferences=1",
    )
    assert result.returncode == 0, result.stderr
    hidden = re.findall(r"Warning: \S+ (\S+) cannot be found in the api", result.stderr)
    code = (scratch / "classes.dex").read_text("latin-1")
    return set(hidden), set(re.findall(r"(\w+)\$\$ExternalSyntheticApiModelOutline", code))


@pytest.mark.full
def test_it_uses_only_what_android_9_offers(compiled: Path, tmp_path: Path) -> None:
    classes = set(compiled.glob("classes/**/*.class"))
    guarded = compiled / "classes/dev/palmtune/Newer.class"
    assert review([*classes - {guarded}], compiled, tmp_path / "plain") == (set(), set())

    (control := tmp_path / "Control.java").write_text(
        'class Control { String name = android.os.SystemProperties.get("a"); }'
    )
    compile_java([control], [artifact("android_framework")], tmp_path)
    found = review([guarded, control.with_suffix(".class")], compiled, tmp_path / "guarded")
    assert found == ({"android.os.SystemProperties.get(java.lang.String)"}, {"Newer"})
