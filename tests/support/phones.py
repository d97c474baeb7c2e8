"""Phones for the real adb: Debian's adbd with Android's shell and tools, in a root of their own.

All of it, adb's server too, lives in new user, mount and network namespaces without USB, so a test
can reach no real phone.
"""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.places import CHECKOUT, cache_folder, unpacked_by
from support.program import Program
from support.waiting import wait_until

HERE = Path(__file__).parent
SERIAL = "R58SECRET42"
SETTINGS = {"global.airplane_mode_on": "0", "system.screen_off_timeout": "30000"}
PROPERTIES = {
    "ro.product.manufacturer": "Nothing",
    "ro.product.model": "A142",
    "ro.product.cpu.abi": "arm64-v8a",
    "ro.build.version.release": "14",
    "ro.soc.model": "MT6886",
    "ro.serialno": SERIAL,
}
TOOLS = "cat chmod cp head ls mv printf rm sed sha256sum sleep touch"
STAND_INS = "am cmd dumpsys getprop input pm settings"


def write_script(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@dataclass(frozen=True)
class InNamespaces(Program):
    entry: tuple[str, ...] = ()

    @property
    def command(self) -> list[str]:
        return [*self.entry, *super().command]


class Desk:
    """A computer with adb's server running, to which phones can be connected."""

    def __init__(self, folder: Path, stack: contextlib.ExitStack) -> None:
        self.folder, self._stack, self._ports = folder, stack, iter(range(7000, 7100))
        self.tools = unpacked_by("adb")
        found = self.tools.glob("**/lib/*-linux-gnu")
        self.libraries = ":".join(f"{place}:{place}/android" for place in found)
        holder = stack.enter_context(
            subprocess.Popen(
                ["unshare", "--map-root-user", "--mount", "--net", "sh", "-c", "echo && exec cat"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
        )
        assert holder.stdout.readline(), "these tests need user namespaces"
        client = shlex.quote(f"{self.tools}/usr/lib/android-sdk/platform-tools/adb")
        libraries = shlex.quote(self.libraries)
        write_script(folder / "bin/adb", f'LD_LIBRARY_PATH={libraries} exec {client} "$@"')
        self.entry = (
            *("nsenter", f"--target={holder.pid}", "--user", "--mount", "--net"),
            *("--preserve-credentials", "env", f"--chdir={folder}"),
            *(f"--unset={name}" for name in os.environ if name.startswith(("ADB_", "ANDROID_"))),
            *(f"PATH={folder}/bin:{os.environ['PATH']}", f"HOME={folder}", f"TMPDIR={folder}"),
            "ADB_MDNS=0",
        )
        self.palmtune = InNamespaces(folder / "palmtune-home", entry=self.entry)
        self.run(self.tool("toybox"), "ifconfig", "lo", "up")
        if Path("/dev/bus/usb").exists():
            self.run("mount", "-t", "tmpfs", "none", "/dev/bus/usb")
        self.start("adb", "server", "nodaemon", port=5037)

    def tool(self, name: str) -> Path:
        return next(self.tools.glob(f"**/bin/{name}"))

    def run(self, *words: object) -> str:
        return subprocess.check_output([*self.entry, *map(str, words)], text=True, timeout=60)

    def start(self, *words: object, port: int) -> subprocess.Popen[Any]:
        """Starts a server, and waits until it listens."""
        with (self.folder / "servers.log").open("a") as log:
            command = [*self.entry, *map(str, words)]
            server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self._stack.callback(server.wait)
        self._stack.callback(server.send_signal, signal.SIGKILL)

        def listens() -> bool:
            assert server.poll() is None, (self.folder / "servers.log").read_text()
            tables = Path(f"/proc/{server.pid}/net").glob("tcp*")
            rows = [line.split() for table in tables for line in table.read_text().splitlines()]
            has_entered = Path(f"/proc/{server.pid}/comm").read_text() != "nsenter\n"
            return has_entered and any(r[1].endswith(f":{port:04X}") and r[3] == "0A" for r in rows)

        wait_until(listens)
        return server

    def start_part(self, *words: object, port: int) -> subprocess.Popen[Any]:
        return self.start(sys.executable, "-I", "-S", HERE / "phone_parts.py", *words, port=port)

    def new_port(self) -> int:
        return next(self._ports)

    def connect_as_wired(self, port: int, state: str = "device") -> str:
        """adb takes it for an emulator, which like a phone on USB needs no radio."""
        serial = f"emulator-{port + 1000}"
        self.run("adb", "connect", f"emu:{port + 1000},{port}")
        wait_until(lambda: f"{serial}\t{state}" in self.run("adb", "devices"))
        return serial

    def connect_stranger(self) -> str:
        port = self.new_port()
        self.start_part("stranger", port, port=port)
        return self.connect_as_wired(port, "unauthorized")


class Phone:
    """`root` is its file system, and `state` holds what its stand-in programs report."""

    def __init__(self, desk: Desk, *, wireless: bool = False) -> None:
        self.desk, self._port = desk, desk.new_port()
        self.root = desk.folder / f"phone-{self._port}"
        self.state = self.root / "state"
        self.folder = self.root / "data/local/tmp/palmtune"
        self._furnish()
        adbd = desk.tools / "usr/lib/android-sdk/platform-tools/adbd"
        desk.start_part("daemon", self.root, self._port, adbd, desk.libraries, port=self._port)
        if wireless:
            self.serial = f"127.0.0.1:{self._port}"
            desk.run("adb", "connect", self.serial)
        else:
            self.plug_in()

    def _furnish(self) -> None:
        for name in "bin", "data/local/tmp", "state/properties", "state/settings":
            (self.root / name).mkdir(parents=True)
        programs = {"sh": self.desk.tool("mksh")}
        programs |= dict.fromkeys(TOOLS.split(), self.desk.tool("toybox"))
        programs |= dict.fromkeys(STAND_INS.split(), HERE / "android_programs.sh")
        for name, target in programs.items():
            (self.root / "bin" / name).symlink_to(target)
        for name, value in PROPERTIES.items():
            self.set(f"properties/{name}", value)
        for name, value in SETTINGS.items():
            self.set(f"settings/{name}", value)
        self.set("screen", "Asleep")
        system = [Path("/", name) for name in ("usr", "lib", "lib64", "etc", "dev", "proc", "sys")]
        for shared in filter(Path.exists, [*system, CHECKOUT, cache_folder()]):
            inside = self.root / shared.relative_to("/")
            inside.mkdir(parents=True, exist_ok=True)
            self.desk.run("mount", "--rbind", shared, inside)

    def plug_in(self) -> None:
        port = self.desk.new_port()
        self._cable = self.desk.start_part("cable", port, self._port, port=port)
        self.serial = self.desk.connect_as_wired(port)

    def unplug(self) -> None:
        self._cable.kill()
        wait_until(lambda: self.serial not in self.desk.run("adb", "devices"))

    def set(self, name: str, value: object) -> None:
        (self.state / name).write_text(f"{value}\n")

    @property
    def settings(self) -> dict[str, str]:
        return {file.name: file.read_text().strip() for file in (self.state / "settings").iterdir()}

    @property
    def calls(self) -> list[str]:
        return (self.state / "calls").read_text().splitlines()


@contextlib.contextmanager
def desk_in(folder: Path) -> Iterator[Desk]:
    folder.mkdir()
    with contextlib.ExitStack() as stack:
        yield Desk(folder, stack)
