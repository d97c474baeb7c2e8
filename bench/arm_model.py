"""Llama 3.2 1B's modelled cycles, from emulated runs of cut-down stand-ins."""

import functools
import hashlib
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, cast

from bench import cycles
from bench.cycles import Core, Counts, combine
from bench.system import digest, run, write_json

SHAPE = "llama-3.2-1b"
LAYERS = 16
VOCABULARY = 128256
LAYER_PRODUCTS = 2048 * (2 * 2048 + 2 * 512 + 3 * 8192)

FEW_TOKENS = 320
MORE_TOKENS = FEW_TOKENS + 4096
DECODED = 2

T = TypeVar("T")


def whole_token(one_layer: Counts, two_layers: Counts, wider: Counts) -> Counts:
    """Scales up one decoded token. `wider` is `one_layer` with MORE_TOKENS in its vocabulary.

    The two-layer model is taken whole because in Q4_K_M, as in the real model, half of its layers
    have Q6_K matrices.
    """
    pairs = LAYERS / 2
    output = (VOCABULARY - pairs * FEW_TOKENS) / (MORE_TOKENS - FEW_TOKENS)
    return combine((pairs, two_layers), (output, wider), (-output, one_layer))


@dataclass(frozen=True)
class Engine:
    """An aarch64 program that takes llama-bench's flags."""

    command: tuple[str, ...]
    program: Path  # Its contents name the cached runs.
    env: dict[str, str]
    packs_on_first_start: bool = False


class Modeller:
    """Keeps each run and price in `cache`, so cores that are emulated alike share their runs."""

    def __init__(self, tools: Path, cache: Path) -> None:
        self.tools = tools
        self.cache = cache
        self.started: set[tuple[str, Path]] = set()

    def prefill(self, engine: Engine, core: Core, quant: str, tokens: int) -> Counts:
        """One whole layer: a second one costs no output matrix, and none of it can be skipped."""
        one, two = (self._model(quant, layers, FEW_TOKENS) for layers in (1, 2))
        test = functools.partial(self._repeat, engine, core, ["-p", str(tokens), "-n", "0"])
        return combine((1, test(two)), (-1, test(one)))

    def decode(self, engine: Engine, core: Core, quant: str) -> Counts:
        """One token through the whole model."""
        sizes = [(1, FEW_TOKENS), (2, FEW_TOKENS), (1, MORE_TOKENS)]
        test = functools.partial(self._repeat, engine, core, ["-p", "0", "-n", str(DECODED)])
        runs = [test(self._model(quant, *size)) for size in sizes]
        return combine((1 / DECODED, whole_token(*runs)))

    def costs(self, counts: Counts, core: Core) -> dict[str, float]:
        hot = cycles.hot_blocks(counts)
        prices = self._cached([core.pipeline, hot], lambda: cycles.price(hot, core.pipeline))
        return cycles.costs(counts, dict(zip(hot, prices, strict=True)))

    def _cached(self, key: object, compute: Callable[[], T]) -> T:
        path = self.cache / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:24]}.json"
        if not path.exists():
            write_json(path, compute())
        return cast(T, json.loads(path.read_text()))

    def _model(self, quant: str, layers: int, tokens: int) -> Path:
        path = self.cache / f"{SHAPE}-{quant}-{layers}-{tokens}.gguf"
        if not path.exists():
            self.cache.mkdir(parents=True, exist_ok=True)
            run([self.tools / "cut_down_model", SHAPE, quant, layers, tokens, path])
        return path

    def _repeat(self, engine: Engine, core: Core, test: list[str], model: Path) -> Counts:
        """Two repeats minus one, which leaves out starting and loading."""
        once, twice = (self._count(engine, core, model, [*test, "-r", n]) for n in "12")
        return combine((1, twice), (-1, once))

    def _count(self, engine: Engine, core: Core, model: Path, test: list[str]) -> Counts:
        cpu = core.emulated_as

        def emulate(flags: list[str]) -> Counts:
            command = [*engine.command, "-m", str(model), "-t", "1", "--no-warmup", *flags]
            return cycles.count_blocks(self.tools / "libcount_blocks.so", cpu, command, engine.env)

        def count() -> Counts:
            print(engine.program.name, "on", cpu, model.name, *test, file=sys.stderr)
            if engine.packs_on_first_start and (cpu, model) not in self.started:
                self.started.add((cpu, model))
                emulate(["-p", "0", "-n", "1", "-r", "1"])
            return emulate(test)

        return self._cached([digest(engine.program), digest(model), cpu, test], count)
