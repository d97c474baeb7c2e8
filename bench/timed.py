"""The rows that are measured on this machine, and their targets."""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.engines import Engines, Trial, only_variant
from bench.processes import kept_busy, on_cores, peak_memory, seconds_to_first_output
from bench.rows import CEILING, IK, LLAMA_CPP, OURS, Effort, Round, Row, Sampler, Target, alternate
from bench.system import BenchError, Command, run

KV_TYPES = ("f16", "q8_0")
RATE = "tokens/s"
GREETING = "Hello"


@dataclass(frozen=True)
class Sizes:
    prompts: list[int]
    decoded: int
    depth: int
    search_depth: int


@dataclass(frozen=True)
class Timed:
    """Each public method gives some rows for one model."""

    engines: Engines
    peers: Mapping[str, Path]
    sizes: Sizes
    effort: Effort
    scratch: Path
    is_first_model: bool

    def prefill(self) -> list[Row]:
        rows = []
        for tokens in self.sizes.prompts:
            targets = [Target(OURS, LLAMA_CPP, 2.2), Target(OURS, IK, 1.5)]
            row = self._row(f"prefill {tokens}", RATE, targets)
            trial = Trial(prefill=tokens)
            ours = {OURS: self.engines.ours(trial)}
            rows.append(self._race(row, trial, ours, self.peers, self._phases["prefill"]))
        return rows

    def decode(self) -> list[Row]:
        targets = [Target(OURS, CEILING, 0.9), *(Target(OURS, peer, 0.97) for peer in self.peers)]
        trial = self._phases["decode"]
        row = self._row("decode", RATE, targets)
        return [self._race(row, trial, {OURS: self.engines.ours(trial)}, self.peers, trial)]

    def deep_decode(self) -> list[Row]:
        bounds = {CEILING: 0.85} | ({LLAMA_CPP: 2.2, IK: 1.5} if self.is_first_model else {})
        row = self._deep("decode", bounds, self.peers if self.is_first_model else {})
        row.targets.append(Target(f"{OURS} q8_0", f"{OURS} f16", 1))
        return [row]

    def deep_prefill(self) -> list[Row]:
        peers = {name: program for name, program in self.peers.items() if name == LLAMA_CPP}
        return [self._deep("prefill", {LLAMA_CPP: 3}, peers)]

    def batch(self) -> list[Row]:
        four = self.engines.ours(Trial(prefill=4), "--all-logits", repeats=5)
        one = self.engines.ours(Trial(decode=1), repeats=5)
        samplers: dict[str, Sampler] = {
            "4 tokens": lambda: [4000 / rate for rate in four()],
            "1 token": lambda: [1000 / rate for rate in one()],
        }
        targets = [Target("4 tokens", "1 token", 1.3, at_most=True)]
        return [alternate(self._row("batch with all logits", "ms", targets), samplers, self.effort)]

    def start(self) -> list[Row]:
        def timer(command: Command) -> Sampler:
            run(command)  # The first start.
            return lambda: [1000 * seconds_to_first_output(command)]

        samplers = {side: timer(command) for side, command in self._one_token(GREETING).items()}
        targets = [Target(OURS, LLAMA_CPP, 0.25, at_most=True)]
        row = self._row("second start to the first token", "ms", targets)
        return [alternate(row, samplers, self.effort)]

    def memory(self) -> list[Row]:
        """Our context is filled, since its pages are taken as needed. llama.cpp's is left empty,
        which can only lower its peak."""
        anonymous = f"{OURS} anonymous"
        targets = [Target(OURS, LLAMA_CPP, 0.65, at_most=True), Target(anonymous, None, 200, True)]
        row = self._row(f"peak memory, context {self.sizes.depth}", "MB", targets)
        samples: Round = {}
        for side, command in self._one_token(self._full_prompt()).items():
            peak = peak_memory(command)
            samples |= {side: [peak.resident], f"{side} anonymous": [peak.anonymous]}
        row.rounds.append(samples)
        return [row]

    def shared_core(self) -> list[Row]:
        if len(self.engines.cores) < 2:
            raise BenchError("shared-core needs two cores")
        free, shared = self.engines.cores[:2]
        rows = []
        with kept_busy(shared):
            for (phase, trial), bound in zip(self._phases.items(), (1.3, 0.9), strict=True):
                samplers = {
                    "both cores": self._pinned(trial, [free, shared], threads=2),
                    "the free core": self._pinned(trial, [free], threads=1),
                }
                targets = [Target("both cores", "the free core", bound)]
                row = self._row(f"{phase}, one of two cores busy", RATE, targets)
                rows.append(alternate(row, samplers, self.effort))
        return rows

    def crowded_core(self) -> list[Row]:
        core = [self.engines.cores[0]]
        rows = []
        for phase, trial in self._phases.items():
            samplers = {
                "8 threads": self._pinned(trial, core, threads=8),
                "1 thread": self._pinned(trial, core, threads=1),
            }
            row = self._row(f"{phase} on one core", RATE, [Target("8 threads", "1 thread", 0.85)])
            rows.append(alternate(row, samplers, self.effort))
        return rows

    def avx2(self) -> list[Row]:
        trial = self._phases["prefill"]
        haswell = f"{LLAMA_CPP} haswell"
        row = self._row(f"prefill {trial.prefill}, AVX2", RATE, [Target(OURS, haswell, 1.5)])
        samplers = {OURS: self.engines.ours(trial, "--kernels", "avx2")}
        row.details["kernels"] = "avx2"
        if LLAMA_CPP in self.peers:
            program, log = only_variant(self.peers[LLAMA_CPP], "haswell", self.scratch / "haswell")
            details = row.details[haswell] = {"log": log}
            samplers[haswell] = self.engines.peer(program, trial, trial, details)
        return [alternate(row, samplers, self.effort)]

    @property
    def _phases(self) -> dict[str, Trial]:
        return {
            "prefill": Trial(prefill=self.sizes.prompts[0]),
            "decode": Trial(decode=self.sizes.decoded),
        }

    def _row(self, measure: str, unit: str, targets: list[Target]) -> Row:
        return Row(measure, self.engines.model, unit, targets, details=dict(self.engines.facts))

    def _race(
        self,
        row: Row,
        trial: Trial,
        ours: dict[str, Sampler],
        peers: Mapping[str, Path],
        like: Trial,
    ) -> Row:
        samplers = dict(ours)
        if ceiling := self.engines.ceiling(trial):
            # Between our turns, where the machine has had the least time to drift.
            first, *rest = ours.items()
            samplers = dict([first, (CEILING, ceiling), *rest])
        for name, program in peers.items():
            details: dict[str, Any] = row.details.setdefault(name, {})
            try:
                samplers[name] = self.engines.peer(program, trial, like, details)
            except BenchError as error:
                # A peer may be older than the family. Its targets then show as not measured.
                details["error"] = str(error)
                print(f"bench: {name} is left out: {error}", file=sys.stderr)
        return alternate(row, samplers, self.effort)

    def _deep(self, phase: str, bounds: Mapping[str, float], peers: Mapping[str, Path]) -> Row:
        trial = self._phases[phase]._replace(depth=self.sizes.depth)
        # Repeats in one process share the reading of the depth.
        ours = {f"{OURS} {kv}": self.engines.ours(trial, "-ctk", kv, repeats=3) for kv in KV_TYPES}
        targets = [Target(side, base, bound) for side in ours for base, bound in bounds.items()]
        row = self._row(f"{phase}, {trial.depth} deep", RATE, targets)
        return self._race(row, trial, ours, peers, trial._replace(depth=self.sizes.search_depth))

    def _pinned(self, trial: Trial, cores: list[int], threads: int) -> Sampler:
        def sample() -> list[float]:
            with on_cores(cores):
                return self.engines.ours(trial, "-t", threads)()

        return sample

    def _one_token(self, our_prompt: str) -> dict[str, Command]:
        """Both at their defaults, but for the context: llama.cpp's would be the trained one."""
        file, threads, context = self.engines.file, len(self.engines.cores), self.sizes.depth
        shared: Command = ["-m", file, "-t", threads, "-c", context, "-n", 1, "--seed", 1]
        ours: Command = [self.engines.palmtune, "run", "--raw", "--untuned", "-p", our_prompt]
        commands: dict[str, Command] = {OURS: [*ours, *shared]}
        if LLAMA_CPP in self.peers:
            program = self.peers[LLAMA_CPP].with_name("llama-completion")
            flags = ["-no-cnv", "--no-display-prompt", "-p", GREETING]
            commands[LLAMA_CPP] = [program, *flags, *shared]
        return commands

    def _full_prompt(self) -> str:
        word, context = " a", self.sizes.depth
        command: Command = [self.engines.palmtune, "tokenize", "-m", self.engines.file, "--ids"]
        tokens = len(json.loads(run([*command, "-p", word * context]).stdout))
        return word * ((context - 4) * context // tokens)
