"""Samplers of one model: ours, the peers' and the ceilings."""

import functools
import json
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from bench.results import Results
from bench.rows import Sampler
from bench.system import BenchError, Command, launcher_words, run


class Trial(NamedTuple):
    prefill: int = 0
    decode: int = 0
    depth: int = 0


FACTS = [
    "stand_in",
    "kernels",
    "decode_bytes",
    "kv_bytes_per_token",
    "window",
    "window_bytes_per_token",
    "recurrent_bytes",
    "prefill_products",
]


def decode_ceiling(bytes_per_second: float, facts: dict[str, Any], depth: int) -> float:
    """Tokens a second, if each reads the weights, an f16 cache and any recurrent state once."""
    cache = depth * facts["kv_bytes_per_token"]
    windows = min(depth, facts["window"]) * facts["window_bytes_per_token"]
    needed = facts["decode_bytes"] + cache + windows + facts["recurrent_bytes"]
    return bytes_per_second / float(needed)


@dataclass
class Engines:
    build: Path
    model: str
    cores: Sequence[int]
    results: Results

    @property
    def palmtune(self) -> Path:
        return self.build / "palmtune"

    @functools.cached_property
    def file(self) -> str:
        return self._tool("find_model", self.model).removesuffix("\n")

    @functools.cached_property
    def facts(self) -> dict[str, Any]:
        """The model's sizes. Asking for them also packs its weights, so later starts are warm."""
        row = self._bench(Trial(decode=1), "-r", 1)
        return {name: row[name] for name in FACTS}

    def ours(self, trial: Trial, *flags: str | int, repeats: int = 1) -> Sampler:
        return lambda: list(self._bench(trial, "-r", repeats, *flags)["samples_ts"])

    def peer(self, program: Path, trial: Trial, like: Trial, details: dict[str, Any]) -> Sampler:
        """Runs with the settings that were best for `like`, which are searched for only once."""
        ask = functools.partial(self._tool, "ask_peer", program, self.file, len(self.cores))
        key = f"{program}, {self.model}, {like}"
        if key not in self.results.peer_settings:
            self.results.peer_settings[key] = json.loads(ask(*like))
            self.results.save()
        best = self.results.peer_settings[key]
        details.update(best, program=str(program), searched_on=like._asdict())

        def sample() -> list[float]:
            settings = [best[name] for name in ("flash_attn", "repack", "type_k", "type_v")]
            rate, _, build = ask(*trial, *settings).partition(" ")
            details["build_commit"] = build.strip()
            return [float(rate)]

        return sample

    def ceiling(self, trial: Trial) -> Sampler | None:
        """None for prefill on a processor whose int8 peak cannot be measured."""
        if trial.decode:
            rate = "bytes_per_second"
            return lambda: [decode_ceiling(self._roofline()[rate], self.facts, trial.depth)]
        if self.facts["kernels"] != "avx512":
            return None
        return lambda: [self._roofline()["products_per_second"] / self.facts["prefill_products"]]

    def _roofline(self) -> Any:
        return json.loads(self._tool("roofline", self.file))

    def _tool(self, name: str, *words: str | int | Path) -> str:
        return run([self.build / "bench" / name, *words]).stdout

    def _bench(self, trial: Trial, *flags: str | int) -> Any:
        test: list[str | int] = ["-p", trial.prefill, "-n", trial.decode, "-d", trial.depth]
        command: Command = [self.palmtune, "bench", "-m", self.file, "--untuned", "-o", "json"]
        return json.loads(run([*command, *test, *flags]).stdout)[0]


def only_variant(launcher: Path, variant: str, folder: Path) -> tuple[Path, str]:
    """A llama-bench that can load just one CPU variant, and the line of its log that shows it.

    ggml takes the best variant beside the running executable, which is the loader. So a copy of
    the loader goes in a folder with that variant alone.
    """
    loader, *rest = launcher_words(launcher)
    library = f"libggml-cpu-{variant}.so"
    folder.mkdir(parents=True, exist_ok=True)
    for source in (Path(loader), Path(loader).with_name(library)):
        shutil.copy(source, folder)
    program = folder / "llama-bench"
    words = shlex.join([str(folder / Path(loader).name), *rest])
    program.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
    program.chmod(0o755)
    loaded = re.findall(r"loaded CPU backend from .*", run([program, "--help"]).stderr)
    if len(loaded) != 1 or not loaded[0].endswith(library):
        raise BenchError(f"{program} should load only {library}, but its log says {loaded}")
    return program, loaded[0]
