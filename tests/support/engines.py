"""Calls an engine's interface through tests/unit/tools/engine_driver.c."""

import json
import os
import subprocess
from typing import Any

from support.places import built_program
from support.waiting import children_of


class EngineError(Exception):
    pass


class Driver:
    """`driver.generate(tokens=[1])` makes that call and returns its answer, or raises."""

    def __init__(self, environment: dict[str, str]) -> None:
        preset = os.environ.get("PALMTUNE_PRESET", "release")
        program = built_program(preset).parent / "tests" / "unit" / "engine_driver"
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(program, text=True, env=os.environ | environment, **pipes)

    def __getattr__(self, name: str) -> Any:
        def call(**fields: object) -> dict[str, Any]:
            line = json.dumps({"call": name, **fields}, default=str)
            print(line, file=self.process.stdin, flush=True)
            answer = json.loads(self.process.stdout.readline())
            if "error" in answer:
                raise EngineError(answer["error"])
            return answer

        return call

    def children(self) -> list[int]:
        return children_of(self.process.pid)

    def close(self) -> None:
        self.process.communicate()
        assert self.process.returncode in {0, -9}


def ids(reply: dict[str, Any]) -> list[int]:
    return [token["id"] for token in reply["written"]]


def pieces(reply: dict[str, Any]) -> list[bytes]:
    return [bytes(token["bytes"]) for token in reply["written"]]
