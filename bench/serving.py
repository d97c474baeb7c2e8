"""Times the API from a client's side: `python3 -m bench.serving --help`."""

import argparse
import itertools
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import report
from bench.rows import SETTLING_PAIRS, Effort, Row, Sampler, Target, alternate
from bench.server import Server, serving
from bench.system import CHECKOUT, BenchError, run

LARGE_VOCABULARY = "shape:qwen2.5-0.5b:Q4_0"
ONE_BILLION = "shape:llama-3.2-1b:Q4_0"
TOKENS = 128
PREFIX_TOKENS = 2000
PAIRS = Effort(rounds=SETTLING_PAIRS, row_seconds=600, pair_seconds=0)

PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 40},
        "age": {"type": "integer", "minimum": 0, "maximum": 120},
        "role": {"enum": ["owner", "member", "guest"]},
    },
    "required": ["name", "age", "role"],
}
PEOPLE = {"name": "people", "schema": {"type": "array", "items": PERSON, "minItems": 40}}

PASSAGE = (
    "The ferry leaves the harbour at seven each morning and reaches the island about two hours "
    "later. Most passengers are farmers who bring eggs, cheese and wool to the market. On Monday "
    "the captain also carries the post, which he keeps in a red box under his chair. When the sea "
    "is rough the crossing takes much longer, and the cook hands out ginger biscuits to anyone who "
    "looks pale. The last boat returns shortly before sunset."
)
TASKS = {
    "an edit": f"Copy this text, but replace 'Monday' with 'Friday'.\n\n{PASSAGE}",
    "free text": "Write a long story about a lighthouse keeper.",
}


@dataclass(frozen=True)
class Serving:
    """Each public method gives some rows."""

    palmtune: Path
    trained: Path | None
    llama_server: Path | None

    def decode(self) -> list[Row]:
        def bench() -> list[float]:
            command = [str(self.palmtune), "bench", "-m", LARGE_VOCABULARY, "-p", "0", "-r", "1"]
            rows = json.loads(run([*command, "-n", TOKENS, "-o", "json"]).stdout)
            return list(rows[0]["samples_ts"])

        seeds = itertools.count()
        # A random model can fall into repeating itself, which speculation would profit from.
        with self._serving(LARGE_VOCABULARY, "--no-speculation") as server:

            def sampler(**fields: Any) -> Sampler:
                return lambda: [
                    server.chat("Hi", max_tokens=TOKENS, seed=next(seeds), **fields).decode_rate
                ]

            schema = {"type": "json_schema", "json_schema": PEOPLE}
            sides = {"API": sampler(), "bench": bench, "schema": sampler(response_format=schema)}
            targets = [Target("API", "bench", 0.95), Target("schema", "bench", 0.85)]
            return [alternate(Row("decode", LARGE_VOCABULARY, "tokens/s", targets), sides, PAIRS)]

    def first_token(self) -> list[Row]:
        system = self._text_of(PREFIX_TOKENS)
        numbers = itertools.count()

        def ask(server: Server) -> list[float]:
            reply = server.chat(f"{next(numbers)}. When is the first boat?", system, max_tokens=4)
            return [1000 * reply.first_text]

        def started(*flags: str, warm: bool = False) -> Sampler:
            def sample() -> list[float]:
                with self._serving(ONE_BILLION, *flags) as server:
                    if warm:
                        ask(server)
                    return ask(server)

            return sample

        started()()
        sides = {
            "running": started(warm=True),
            "restarted": started(),
            "cold": started("--no-saved-state"),
        }
        targets = [Target(side, None, 400, at_most=True) for side in ("running", "restarted")]
        targets += [Target("cold", side, 20) for side in ("running", "restarted")]
        row = Row(f"first token after {PREFIX_TOKENS}", ONE_BILLION, "ms", targets)
        return [alternate(row, sides, Effort(rounds=5, row_seconds=600, pair_seconds=10))]

    def speculation(self) -> list[Row]:
        if not self.trained:
            raise BenchError("the speculation rows need --trained")
        with self._serving(self.trained) as server:
            return [
                self._speculate(server, "an edit", 2),
                self._speculate(server, "free text", 0.97),
            ]

    def overhead(self) -> list[Row]:
        if not self.trained or not self.llama_server:
            raise BenchError("the overhead row needs --trained and --llama-server")
        numbers = itertools.count()
        flags = ["-c", "4096", "-fa", "on", "-b", "512", "-t", str(len(os.sched_getaffinity(0)))]
        run([self.palmtune, "backend", "add", "peer", self.llama_server])
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command = [str(self.llama_server), "-m", str(self.trained), "--port", str(port), *flags]
        command += ["-np", "1", "-dev", "none"]

        def sampler(server: Server) -> Sampler:
            def sample() -> list[float]:
                task = f"{next(numbers) // 2}. {PASSAGE} {TASKS['free text']}"
                reply = server.chat(task, max_tokens=TOKENS // 2, temperature=0)
                if reply.usage["completion_tokens"] != TOKENS // 2:
                    raise BenchError("a reply ended early, so the times do not compare")
                return [1000 * reply.end]

            return sample

        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as child:
            try:
                with self._serving(self.trained, "--engine", "peer", *flags) as ours:
                    theirs = Server(f"http://127.0.0.1:{port}/v1", "")
                    wait_until_ready(theirs)
                    row = Row(
                        "a reply",
                        self.trained.name,
                        "ms",
                        [Target("API", "llama-server", 1.03, at_most=True)],
                    )
                    return [
                        alternate(
                            row, {"API": sampler(ours), "llama-server": sampler(theirs)}, PAIRS
                        )
                    ]
            finally:
                child.terminate()

    def _serving(self, model: str | Path, *flags: str) -> AbstractContextManager[Server]:
        return serving(self.palmtune, "-m", model, *flags)

    def _text_of(self, tokens: int) -> str:
        ids = run([self.palmtune, "tokenize", "-m", ONE_BILLION, "-p", PASSAGE, "--ids"]).stdout
        length = len(PASSAGE) * tokens // len(json.loads(ids))
        return "".join(itertools.islice(itertools.cycle(PASSAGE), length))

    def _speculate(self, server: Server, task: str, bound: float) -> Row:
        texts = set()

        def sampler(speculation: bool) -> Sampler:
            def sample() -> list[float]:
                reply = server.chat(
                    TASKS[task], max_tokens=TOKENS, temperature=0, speculation=speculation
                )
                texts.add(reply.text)
                return [reply.decode_rate]

            return sample

        assert self.trained
        row = Row(
            f"speculation on {task}", self.trained.name, "tokens/s", [Target("on", "off", bound)]
        )
        alternate(row, {"on": sampler(True), "off": sampler(False)}, PAIRS)
        if len(texts) > 1:
            raise BenchError(f"speculation changed the reply to {task}")
        return row


def wait_until_ready(server: Server) -> None:
    for _ in range(600):
        try:
            server.chat("Hi", max_tokens=1)
            return
        except (BenchError, OSError):
            time.sleep(0.1)
    raise BenchError("llama-server did not start")


ROWS: dict[str, Callable[[Serving], list[Row]]] = {
    "decode": Serving.decode,
    "first-token": Serving.first_token,
    "speculation": Serving.speculation,
    "overhead": Serving.overhead,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.serving", description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--trained", type=Path, help="a GGUF file of SmolLM2-360M-Instruct")
    parser.add_argument("--llama-server", type=Path)
    parser.add_argument("--palmtune", type=Path, default=CHECKOUT / "build/release/palmtune")
    options = parser.parse_args()
    subject = Serving(options.palmtune, options.trained, options.llama_server)
    with tempfile.TemporaryDirectory() as home:
        os.environ["PALMTUNE_HOME"] = home
        print(report.table([row for name in options.rows for row in ROWS[name](subject)]))


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
