"""What the chat's tests share: a model with known replies, and a terminal to type into."""

import json
import math
import os
from pathlib import Path
from typing import Any

import gguf
import pexpect

from support.actor import CHATML, FOREVER, actor
from support.program import Program


def call(name: str, **arguments: str) -> str:
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


# By the last character of the message.
LINES: dict[str, list[object]] = {
    ".": ["Noted", " well."],
    "?": ["Yes", ", é🙂"],
    "!": ["la ", "di ", FOREVER],
    "~": ["<think>", "Let me see.", "</think>", "Seen."],
    "*": [call("calculate", expression="17*23")],
    "@": [call("get_date_time")],
    ">": ["That is ", "the result."],
    "^": ["\x1b[2J", "\x1b]0;title\x07\x9b", "done"],
}


def troupe(path: Path, template: str = CHATML, **changes: list[object]) -> Path:
    return actor(path, LINES | changes, template)


def tireless(path: Path) -> Path:
    """Its endless line goes on for many seconds, where the troupe's fills its context at once."""
    return actor(path, LINES, context=1 << 17)


def giant(path: Path, actor: Path) -> Path:
    """An actor with 200 GB of weights, which are a hole in its file."""
    small = gguf.GGUFReader(actor)
    writer = gguf.GGUFWriter(path, "llama")
    layers, wide = 1024, 262144
    changes = {"llama.block_count": layers, "llama.feed_forward_length": wide}
    for name, field in list(small.fields.items())[4:]:
        writer.add_key_value(name, changes.get(name, field.contents()), *field.types)
    size = 2**21
    for tensor in small.tensors:
        shape = list(tensor.data.shape)
        if tensor.name.split(".")[-2] in {"ffn_gate", "ffn_up", "ffn_down"}:
            shape["down" in tensor.name] = wide
        for name in {tensor.name.replace("blk.0", f"blk.{i}") for i in range(layers)}:
            writer.add_tensor_info(name, shape, tensor.data.dtype, 4 * math.prod(shape))
            size += 4 * math.prod(shape)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    os.truncate(path, size)
    return path


def stored(palmtune: Program, number: int = 1) -> Any:
    return json.loads(palmtune("chats", "show", number, "--json", check=True).stdout)


def contents(palmtune: Program, number: int = 1) -> list[str]:
    return [message["content"] for message in stored(palmtune, number)["messages"]]


def titles(palmtune: Program) -> list[str]:
    return [chat["title"] for chat in json.loads(palmtune("chats", "--json", check=True).stdout)]


class Terminal(pexpect.spawn):
    """`palmtune chat` on a terminal, at its first prompt. Leaving a `with` block types Ctrl-D."""

    def __init__(self, palmtune: Program, *arguments: object, cwd: Path | None = None) -> None:
        environment = {"PALMTUNE_HOME": str(palmtune.home), "TERM": "xterm", "NO_COLOR": ""}
        program, *words = [*palmtune.command, "chat", *map(str, arguments)]
        super().__init__(
            program, words, cwd=cwd, env=os.environ | environment, encoding="utf-8", timeout=120
        )
        self.delaybeforesend = None
        self.greeting = self.until_prompt()

    def until_prompt(self) -> str:
        self.expect_exact("\x1b[?2004h\r\n> ")
        return self.before

    def say(self, keys: str) -> str:
        """Types them and Enter, and gives all that was shown before the next prompt."""
        self.send(keys + "\r")
        return self.until_prompt()

    def until_exit(self) -> int:
        self.expect(pexpect.EOF)
        return self.wait()

    def __exit__(self, failure: object, *_: object) -> None:
        if not failure:
            self.sendeof()
            assert self.until_exit() == 0
        self.close(force=True)
