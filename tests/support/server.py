"""Runs `palmtune serve`, and talks to it with the official client or by hand."""

import contextlib
import functools
import http.client
import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any
from urllib.parse import urlsplit

import openai

from support.program import Program

# Far above any reply that the tests wait for, and far below the work that they cancel.
PATIENCE_SECONDS = 60


def engine_flags() -> list[str]:
    """Every server gets these, so that the same tests can run on another engine."""
    return shlex.split(os.environ.get("PALMTUNE_TEST_ENGINE_FLAGS", ""))


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @classmethod
    def read(cls, connection: http.client.HTTPConnection) -> "Answer":
        with contextlib.closing(connection):
            response = connection.getresponse()
            return cls(response.status, response.headers, response.read())

    @property
    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Server:
    process: subprocess.Popen[str]
    url: str  # It ends in /v1.
    key: str
    errors: IO[str]

    @functools.cached_property
    def client(self) -> openai.OpenAI:
        """It checks each answer against OpenAI's types, and never retries."""
        return openai.OpenAI(
            base_url=self.url,
            api_key=self.key,
            max_retries=0,
            timeout=PATIENCE_SECONDS,
            http_client=openai.DefaultHttpxClient(trust_env=False),
            _strict_response_validation=True,
        )

    @property
    def port(self) -> int:
        return urlsplit(self.url).port

    @property
    def link(self) -> str:
        """The console's."""
        return f"{self.url.removesuffix('v1')}#key={self.key}"

    @property
    def log(self) -> str:
        """Its standard error so far."""
        self.errors.seek(0)
        return self.errors.read()

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=PATIENCE_SECONDS)

    def send(
        self, path: str, body: object = None, method: str | None = None, **headers: str | None
    ) -> http.client.HTTPConnection:
        """Sends a request with the key, and does not wait. A header of None is left out."""
        given = {"Authorization": f"Bearer {self.key}"} | headers
        connection = self.connect()
        connection.request(
            method or ("GET" if body is None else "POST"),
            path,
            json.dumps(body).encode() if isinstance(body, dict) else body,
            {name.replace("_", "-"): value for name, value in given.items() if value is not None},
        )
        return connection

    def ask(self, *args: Any, **options: Any) -> Answer:
        """Takes what `send` does."""
        return Answer.read(self.send(*args, **options))


@contextlib.contextmanager
def serving(program: Program, *flags: object, port: int | None = 0) -> Iterator[Server]:
    """A server that is ready, on any free port by default. It must stop cleanly at the end."""
    ports = [] if port is None else ["--port", port]
    with (
        tempfile.TemporaryFile("a+") as errors,
        program.start("serve", *ports, *engine_flags(), *flags, stderr=errors) as process,
    ):
        try:
            lines = [process.stdout.readline().split() for _ in range(2)]
            server = Server(process, *(line[-1] if line else "" for line in lines), errors)
            assert server.key, server.log
            yield server
            server.client.close()
            process.terminate()
            process.wait(PATIENCE_SECONDS)
            assert server.log.endswith("palmtune: stopped\n"), server.log
            assert "Sanitizer" not in server.log, server.log
        finally:
            process.kill()
