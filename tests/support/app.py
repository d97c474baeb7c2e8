"""Runs `palmtune app`, and plays the Android shell at the other end of its pipes."""

import contextlib
import http.client
import json
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from support.console import Console
from support.program import Program
from support.server import PATIENCE_SECONDS, Server
from support.waiting import wait_until

Message = dict[str, Any]

UNPLUGGED = {"plugged": 0, "level": 150, "scale": 200, "temperature": 312, "voltage": 4000}


class Shell:
    """Answers as docs/android-app.md says. Tests change its members while it runs."""

    console: Console

    def __init__(self, process: subprocess.Popen[bytes], inbox: Path) -> None:
        self.process = process
        self.inbox = inbox
        self.heard: list[Message] = []
        self.battery: Callable[[], Message] = lambda: UNPLUGGED
        self.is_low_on_memory = False
        self.download: Callable[[Message], Message] = lambda _: {"error": "it is turned off"}
        self.responses: dict[int, http.client.HTTPResponse] = {}
        self.writing = threading.Lock()
        threading.Thread(target=self.listen, daemon=True).start()

    def told(self, kind: str) -> list[Message]:
        return [message for message in self.heard if message["type"] == kind]

    @property
    def work(self) -> str:
        return ([{"work": "idle"}, *self.told("work")])[-1]["work"]

    def send(self, message: Message, payload: bytes = b"") -> None:
        size = {"size": len(payload)} if payload else {}
        with self.writing, contextlib.suppress(BrokenPipeError, ValueError):
            self.process.stdin.write(json.dumps(message | size).encode() + b"\n" + payload)
            self.process.stdin.flush()

    def leave(self) -> int:
        """Closes the pipe, and gives the program's status."""
        with self.writing, contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        return self.process.wait(PATIENCE_SECONDS)

    def listen(self) -> None:
        with contextlib.suppress(ValueError):  # The pipe was closed.
            for line in self.process.stdout:
                self.heard.append(message := json.loads(line))
                if "id" in message:
                    threading.Thread(target=self.reply, args=(message,), daemon=True).start()

    def reply(self, question: Message) -> None:
        try:
            answer = self.answer(question)
        except (OSError, http.client.HTTPException) as error:
            answer = {"error": str(error)}
        if isinstance(answer, bytes):
            self.send({"id": question["id"]}, answer)
        else:
            self.send({"id": question["id"]} | answer)

    def answer(self, question: Message) -> Message | bytes:
        return {
            "battery": self.battery,
            "memory": lambda: {"low": self.is_low_on_memory},
            "chip": lambda: {"name": "QTI SM8650"},
            "fetch": lambda: self.fetch(question),
            "read": lambda: self.responses[question["fetch"]].read1(1 << 16),
            "download": lambda: self.download(question),
        }[question["type"]]()

    def fetch(self, question: Message) -> Message:
        url = urlsplit(question["url"])
        if (url.scheme, url.hostname) != ("http", "127.0.0.1"):
            return {"error": "this shell reaches only the tests' own servers"}
        connection = http.client.HTTPConnection(url.netloc)
        path = question["url"].partition(url.netloc)[2]
        connection.request("GET", path, headers=question["headers"])
        response = self.responses[question["fetch"]] = connection.getresponse()
        return {"status": response.status, "headers": dict(response.headers)}


@contextlib.contextmanager
def running_app(program: Program, inbox: Path, port: int = 0) -> Iterator[Shell]:
    """A shell whose `console` is ready. At the end it leaves, and the program must stop cleanly."""
    inbox.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryFile("a+") as errors,
        program.start(
            "app",
            "--port",
            port,
            "--inbox",
            inbox,
            stdin=subprocess.PIPE,
            stderr=errors,
            text=False,
        ) as process,
    ):
        try:
            shell = Shell(process, inbox)
            wait_until(lambda: shell.told("ready") or process.poll() is not None)
            (ready,) = shell.told("ready")
            server = Server(process, ready["origin"] + "/v1", ready["key"], errors)
            shell.console = Console(server)
            with contextlib.closing(shell.console.events):
                yield shell
                shell.leave()
            assert server.log.endswith("palmtune: stopped\n"), server.log
            assert "Sanitizer" not in server.log, server.log
        finally:
            process.kill()
