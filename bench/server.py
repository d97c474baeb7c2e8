"""A server as its clients see it: ours, or llama.cpp's."""

import http.client
import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from bench.system import BenchError


@dataclass(frozen=True)
class Reply:
    """Times are in seconds from sending the request."""

    text: str
    usage: dict[str, Any]
    first_text: float
    end: float

    @property
    def decode_rate(self) -> float:
        """The first token comes from the prefill."""
        return float(self.usage["completion_tokens"] - 1) / (self.end - self.first_text)


@dataclass(frozen=True)
class Server:
    url: str  # It ends in /v1.
    key: str

    def chat(self, message: str, system: str = "", **fields: object) -> Reply:
        """Streams one reply."""
        messages = [{"role": "system", "content": system}] if system else []
        messages.append({"role": "user", "content": message})
        body = {"messages": messages, "stream": True, "stream_options": {"include_usage": True}}
        text, first_text = "", 0.0
        usage: dict[str, Any] = {}
        start = time.monotonic()
        for chunk in self._events("/v1/chat/completions", body | fields):
            usage = chunk.get("usage") or usage
            text += "".join(choice["delta"].get("content") or "" for choice in chunk["choices"])
            if text and not first_text:
                first_text = time.monotonic() - start
        return Reply(text, usage, first_text, time.monotonic() - start)

    def _events(self, path: str, body: object) -> Iterator[dict[str, Any]]:
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        with closing(http.client.HTTPConnection(urlsplit(self.url).netloc)) as connection:
            connection.request("POST", path, json.dumps(body).encode(), headers)
            response = connection.getresponse()
            if response.status != http.HTTPStatus.OK:
                raise BenchError(f"{path} answered {response.status}: {response.read().decode()}")
            for line in response:
                if line.startswith(b"data: {"):
                    yield json.loads(line.removeprefix(b"data: "))


@contextmanager
def serving(palmtune: Path, *flags: str | int | Path) -> Iterator[Server]:
    """With -m among the flags, the model is loaded when this returns."""
    command = [str(word) for word in (palmtune, "serve", "--port", 0, *flags)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout
            printed = dict(child.stdout.readline().split() or ["", ""] for _ in range(2))
            if "key" not in printed:
                raise BenchError("the server did not start")
            yield Server(printed["address"], printed["key"])
        finally:
            child.terminate()
