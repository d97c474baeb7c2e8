"""The rows for Arm cores, which are modelled, and their targets."""

from collections import Counter
from dataclasses import dataclass

from bench.arm_model import LAYER_PRODUCTS, SHAPE, Engine, Modeller
from bench.cycles import CORES, Counts, disassemble, function_of, length_of
from bench.rows import CEILING, LLAMA_CPP, OURS, Row, Target

QUANTS = ("Q4_0", "Q4_K_M")
# Multiply-adds a cycle. An A510 reaches this with the wider of its two vector units.
PEAKS = {"a55": 16, "a76": 32, "x1": 64, "a510": 64, "a715": 64, "x3": 128}
LISTED = 12


def prefill_bound(quant: str, core: str) -> float:
    if quant == "Q4_K_M":
        return 2.5
    return 1.5 if core in ("a55", "a76", "x1") else 2.2


def profile(counts: Counts, costs: dict[str, float]) -> list[str]:
    """The costliest functions, then the costliest blocks."""
    total = sum(costs.values())
    functions: Counter[str] = Counter()
    for block, cost in costs.items():
        functions[function_of(block)] += round(cost)
    lines = [f"{cost / total:6.1%} {name}" for name, cost in functions.most_common(LISTED)]
    blocks = sorted(costs, key=costs.__getitem__, reverse=True)[:LISTED]
    for block, listing in zip(blocks, disassemble(blocks), strict=True):
        products = sum(line.split()[0].endswith(("dot", "mmla")) for line in listing)
        lines.append(
            f"{costs[block] / total:6.1%} a block of {function_of(block)}: {length_of(block)} "
            f"instructions, {products} dot or mmla, {costs[block] / counts[block]:.1f} cycles"
        )
    return lines


@dataclass(frozen=True)
class Modelled:
    modeller: Modeller
    engines: dict[str, Engine]
    tokens: int

    def prefill(self, quant: str, core: str) -> list[Row]:
        target = Target(OURS, LLAMA_CPP, prefill_bound(quant, core))
        row = self._row("prefill", quant, core, "multiply-adds a cycle", target)
        for side, engine in self.engines.items():
            counts = self.modeller.prefill(engine, CORES[core], quant, self.tokens)
            cycles = self._cycles(row, side, counts, core)
            row.rounds[0][side] = [LAYER_PRODUCTS * self.tokens / cycles]
        row.rounds[0][CEILING] = [PEAKS[core]]
        return [row]

    def decode(self, quant: str, core: str) -> list[Row]:
        target = Target(OURS, LLAMA_CPP, 1, at_most=True)
        row = self._row("decode", quant, core, "million cycles a token", target)
        for side, engine in self.engines.items():
            counts = self.modeller.decode(engine, CORES[core], quant)
            row.rounds[0][side] = [self._cycles(row, side, counts, core) / 1e6]
        return [row]

    def _row(self, phase: str, quant: str, core: str, unit: str, target: Target) -> Row:
        measure = f"{phase} on {core}, modelled"
        return Row(measure, f"shape:{SHAPE}:{quant}", unit, [target], [{}], {"modelled": True})

    def _cycles(self, row: Row, side: str, counts: Counts, core: str) -> float:
        costs = self.modeller.costs(counts, CORES[core])
        if side == OURS:
            row.details["profile"] = profile(counts, costs)
        return sum(costs.values())
