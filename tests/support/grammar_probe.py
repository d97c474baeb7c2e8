"""Runs tests/unit/tools/grammar_probe.c, which is built beside the unit tests."""

import json
import subprocess
from pathlib import Path

from support import vocabularies
from support.places import built_program

# Beside single bytes: tokens that cross JSON's punctuation, split characters, are long, or repeat
# the bytes of another.
PIECES = [
    *(b'{"', b'":', b'",', b'": "', b'"}', b'"]', b'""', b"},", b"]}", b", ", b"\n  ", b"\n\t"),
    *(
        b"true",
        b"false",
        b"null",
        b"12",
        b"00",
        b"999",
        b".5",
        b"-1",
        b"e+",
        b"\\n",
        b"\\u",
        b'\\"',
    ),
    *(b"ab", b"abc", b"the", b" the", b" The", b"The", b"a_1", b"a b", b"a-b", b"x.y", b"\\ud83d"),
    *(word.encode() for word in ("é", "éé", " été", "日本語", "😀", "\u2028", "a" * 32, "a" * 33)),
    *(b"\xe6\x97", b"\xa5\xe6", b"a\xc3", b'\xa9"', b"\xf0\x9f\x98", b"\xed\xa0\x80", b"\xc0\xaf"),
    *(b"a", b"ab", b"ab"),
]


def write_vocabulary(path: Path) -> Path:
    tokens = [*(bytes([byte]) for byte in range(256)), *PIECES]
    keys = vocabularies.byte_level("qwen2", tokens, ["<|im_start|>", "<|im_end|>"])
    return vocabularies.write(path, **keys)


class Probe:
    """A context manager, to be called with a request's members. Its source lists them."""

    def __init__(self, vocabulary: Path):
        build = built_program("release").parent
        command = [build / "tests" / "unit" / "grammar_probe", vocabulary]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()
        assert self.process.returncode == 0

    def ask(self, **request) -> dict:
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()
        return json.loads(self.process.stdout.readline())

    def __call__(self, **request) -> dict:
        reply = self.ask(**request)
        assert "error" not in reply, reply["error"]
        return reply

    def refusal(self, **request) -> str:
        reply = self.ask(**request)
        assert reply.get("refused"), reply
        return reply["error"]

    def admitted(self, texts: list[str], **request) -> list[str]:
        verdicts = self(texts=texts, **request)["admitted"]
        return [text for text, admitted in zip(texts, verdicts, strict=True) if admitted]

    def walks(self, count: int, tokens: int = 2000, **request) -> list[str]:
        """Those that ended."""
        walks = self(walks=count, tokens=tokens, **request)["walks"]
        return [text for text in walks if text is not None]
