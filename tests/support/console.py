"""Uses the console's API as its page does."""

import contextlib
import json
from collections.abc import Callable, Iterator
from typing import Any

from support.program import Program
from support.server import Server, serving

Task = dict[str, Any]


class Events:
    """A stream of updates, and the state that they add up to."""

    def __init__(self, server: Server) -> None:
        connection = server.send("/api/events", Connection="close")
        with contextlib.ExitStack() as failure:
            failure.callback(connection.close)
            self.response = connection.getresponse()
            failure.pop_all()
        self.connection = connection
        assert self.response.status == 200
        self.tasks: dict[int, Task] = {}
        self.log: list[str] = []
        self.read()

    def read(self) -> None:
        update = json.loads(self.response.readline().removeprefix(b"data: "))
        assert self.response.readline() == b"\n"
        for task in update["tasks"]:
            earlier = self.tasks.get(task["id"], {"events": []})["events"]
            self.tasks[task["id"]] = task | {"events": earlier + task["events"]}
        self.tasks = {number: self.tasks[number] for number in update["ids"]}
        self.log += [line["text"] for line in update["log"]]

    def until(self, task: Task, reached: Callable[[Task], object]) -> Task:
        while not ((now := self.tasks.get(task["id"])) and reached(now)):
            assert not now or not has_ended(now), now
            self.read()
        return now

    def end_of(self, task: Task) -> Task:
        return self.until(task, has_ended)

    def close(self) -> None:
        self.response.close()
        self.connection.close()


def has_ended(task: Task) -> bool:
    return task["state"] not in {"waiting", "running"}


class Console:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.events = Events(server)

    def __call__(self, request: str, body: object = None) -> Any:
        """The answer to a request such as "GET /api/lab", which must succeed."""
        method, path = request.split()
        answer = self.server.ask(path, body, method)
        assert answer.status == 200, answer.body
        return answer.json

    def refusal(self, request: str, body: object = None, status: int = 400) -> Any:
        method, path = request.split()
        answer = self.server.ask(path, body, method)
        assert answer.status == status, answer.body
        return answer.json["error"]

    def run(self, path: str, body: object, state: str = "done") -> Task:
        task = self.events.end_of(self(f"POST {path}", body))
        assert task["state"] == state, task
        return task

    def say(self, text: str, chat: int | None = None, **draft: object) -> Task:
        return self.run(
            "/api/replies", {"text": text} | ({"chat": chat} if chat else {"draft": draft})
        )

    def cancel(self, task: Task) -> Task:
        self(f"POST /api/tasks/{task['id']}/cancel")
        return self.events.end_of(task)

    def reload(self) -> None:
        self.events.close()
        self.events = Events(self.server)

    def texts(self, chat: int) -> list[str]:
        return [message["content"] for message in self(f"GET /api/chats/{chat}")["messages"]]


@contextlib.contextmanager
def console_of(program: Program, *flags: object) -> Iterator[Console]:
    with serving(program, *flags) as server:
        console = Console(server)
        try:
            yield console
        finally:
            console.events.close()


def events_of(task: Task, kind: str) -> list[Any]:
    return [event[kind] for event in task["events"] if kind in event]


def written(task: Task, part: str = "answer") -> str:
    return "".join(event["text"] for event in task["events"] if event.get("part") == part)
