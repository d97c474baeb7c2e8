"""A local server that answers as Hugging Face does, and misbehaves on request."""

import hashlib
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

PAGE_ENTRIES = 3


@dataclass(frozen=True)
class Request:
    path: str
    start: int  # Of the range that it asks for.
    authorization: str | None


@dataclass(frozen=True)
class Answer:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    cut: int | None = None  # Only so many bytes are sent,
    hang: threading.Event | None = None  # and the connection then stays open until this is set.


# Gives the answer for a file and the start of the range that was asked for.
Behaviour = Callable[[bytes, int], Answer]


def honest(content: bytes, start: int) -> Answer:
    headers = {"ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
    if start >= len(content) > 0:
        return Answer(416)
    if start:
        headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
    return Answer(206 if start else 200, content[start:], headers)


def cut_at(fraction: float, hang: threading.Event | None = None) -> Behaviour:
    def behave(content: bytes, start: int) -> Answer:
        return replace(honest(content, start), cut=int(len(content) * fraction) - start, hang=hang)

    return behave


def refusal(status: int, code: str = "", message: str = "") -> Answer:
    return Answer(status, b"{}", {"X-Error-Code": code, "X-Error-Message": message})


def describe(path: str, content: bytes) -> dict:
    entry = {"type": "file", "path": path, "size": len(content)}
    if path.lower().endswith((".gguf", ".safetensors")):
        lfs = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content)}
        return entry | {"oid": "0" * 40, "lfs": lfs}
    blob = b"blob %d\0%s" % (len(content), content)
    return entry | {"oid": hashlib.sha1(blob, usedforsecurity=False).hexdigest()}


class Hub(ThreadingHTTPServer):
    """A context manager. Repositories are named "owner/name", or "owner/name@revision"."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories: dict[str, dict[str, bytes]] = {}
        self.listed_as: dict[str, dict] = {}  # Changes to the entries of files, by path.
        self.gated: dict[str, str] = {}  # The token that opens a repository's files.
        self.script: list[Behaviour] = []  # For the next downloads; later ones are honest.
        self.listing_script: list[Answer] = []
        self.storage: Hub | None = None  # Downloads are redirected there.
        self.requests: list[Request] = []

    def __enter__(self) -> "Hub":
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    @property
    def downloads(self) -> list[Request]:
        return [request for request in self.requests if "/resolve/" in request.path]

    def answer(self, request: Request) -> Answer:
        url = urlsplit(request.path)
        owner, name, action, revision, *path = url.path.removeprefix("/api/models")[1:].split("/")
        repository = f"{owner}/{name}"
        if repository not in self.repositories:
            return refusal(401)
        files = self.repositories.get(f"{repository}@{unquote(revision)}".removesuffix("@main"))
        if files is None:
            return refusal(404, "RevisionNotFound")
        if action == "tree":
            return self.listing(files, parse_qs(url.query))
        if repository in self.gated and request.authorization != f"Bearer {self.gated[repository]}":
            return refusal(401, "GatedRepo")
        if self.storage:
            return Answer(302, b"Found", {"Location": self.storage.url + request.path})
        content = files.get(unquote("/".join(path)))
        if content is None:
            return refusal(404, "EntryNotFound")
        return (self.script.pop(0) if self.script else honest)(content, request.start)

    def listing(self, files: dict[str, bytes], query: dict[str, list[str]]) -> Answer:
        if self.listing_script:
            return self.listing_script.pop(0)
        entries = [{"type": "directory", "path": "folder.gguf", "size": 0}] + [
            describe(path, content) | self.listed_as.get(path, {})
            for path, content in files.items()
            if "/" not in path or query.get("recursive") == ["true"]
        ]
        first = int(query.get("cursor", ["0"])[0])
        end = first + PAGE_ENTRIES
        # As a mirror does, it passes on a link to another server.
        link = f'<{(self.storage or self).url}/page?recursive=true&cursor={end}>; rel="next"'
        headers = {"Link": link} if end < len(entries) else {}
        return Answer(200, json.dumps(entries[first:end]).encode(), headers)


class Handler(BaseHTTPRequestHandler):
    server: Hub

    def do_GET(self) -> None:
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").removesuffix("-"))
        request = Request(self.path, start, self.headers.get("Authorization"))
        self.server.requests.append(request)
        answer = self.server.answer(request)
        self.send_response(answer.status)
        for name, value in ({"Content-Length": str(len(answer.body))} | answer.headers).items():
            if value:
                self.send_header(name, value)
        self.end_headers()
        try:
            self.wfile.write(answer.body[: answer.cut])
        except ConnectionError:
            return
        if answer.hang:
            answer.hang.wait(120)

    def log_message(self, *_: object) -> None:
        pass
