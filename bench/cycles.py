"""Models the cycles that an aarch64 program costs on a phone's core.

qemu counts how often each basic block runs, and llvm-mca prices each block on the core's pipeline.
Caches, memory and branch misses are left out, and short blocks are overpriced.
"""

import re
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.system import BenchError, Command, run

# How often each block ran. A block is its function's name, a space and its code in hex.
Counts = dict[str, float]


@dataclass(frozen=True)
class Core:
    emulated_as: str
    pipeline: str


DOTPROD = "cortex-a76"
I8MM = "max,sve=off,sme=off"
CORES = {
    "a55": Core(DOTPROD, "cortex-a55"),
    "a76": Core(DOTPROD, "neoverse-n1"),
    "x1": Core(DOTPROD, "neoverse-v1"),
    "a510": Core(I8MM, "cortex-a510"),
    "a715": Core(I8MM, "neoverse-n2"),
    "x3": Core(I8MM, "neoverse-v2"),
}

ITERATIONS = 40
# A block with a smaller share of the instructions is priced at a cycle for each.
HOT_SHARE = 1 / 5000
# Priced as nops, since llvm-mca cannot follow a jump or place an address.
UNPRICED = re.compile(r"(b|bl|br|blr|ret|b\.\w+|[ct]bn?z|svc|adrp?|hint|paciasp|autiasp|bti)\b")


def count_blocks(plugin: Path, cpu: str, command: Command, env: Mapping[str, str]) -> Counts:
    counts: Counts = defaultdict(float)
    with tempfile.NamedTemporaryFile("r") as out:
        # qemu reads the program's symbols only if it has something to log.
        emulator = ["qemu-aarch64", "-cpu", cpu, "-d", "plugin"]
        run([*emulator, "-plugin", f"{plugin},out={out.name}", *command], env=env)
        for line in out:
            runs, block = line.rstrip().split(" ", 1)
            counts[block] += int(runs)
    return counts


def combine(*terms: tuple[float, Counts]) -> Counts:
    """A weighted sum of runs."""
    total: Counts = defaultdict(float)
    for weight, counts in terms:
        for block, runs in counts.items():
            total[block] += weight * runs
    return {block: runs for block, runs in total.items() if runs}


def function_of(block: str) -> str:
    return block.rpartition(" ")[0]


def code_of(block: str) -> bytes:
    return bytes.fromhex(block.rpartition(" ")[2])


def length_of(block: str) -> int:
    return len(code_of(block)) // 4


def disassemble(blocks: Sequence[str]) -> list[list[str]]:
    code = " ".join(hex(byte) for block in blocks for byte in code_of(block))
    listing = run(["llvm-mc-19", "--disassemble", "-triple=aarch64", "-mattr=+all"], code).stdout
    lines = [line for line in map(str.strip, listing.splitlines()) if not line.startswith(".")]
    if len(lines) != sum(map(length_of, blocks)):
        raise BenchError("llvm-mc could not read every instruction that ran")
    rest = iter(lines)
    return [[next(rest) for _ in range(length_of(block))] for block in blocks]


def price(blocks: Sequence[str], pipeline: str) -> list[float]:
    """The cycles of one pass through each block, in a steady state."""
    source = []
    for lines in disassemble(blocks):
        body = ("nop" if UNPRICED.match(line) else line for line in lines)
        source += ["# LLVM-MCA-BEGIN", *body, "# LLVM-MCA-END"]
    command = ["llvm-mca-19", "-mtriple=aarch64", f"-mcpu={pipeline}", f"-iterations={ITERATIONS}"]
    command += ["-mattr=+dotprod,+fullfp16,+i8mm,+lse", "-skip-unsupported-instructions=any"]
    report = run([*command, "-all-views=0", "-summary-view"], "\n".join(source) + "\n").stdout
    totals = re.findall(r"Total Cycles:\s+(\d+)", report)
    if len(totals) != len(blocks):
        raise BenchError(f"llvm-mca priced {len(totals)} of {len(blocks)} blocks on {pipeline}")
    return [int(total) / ITERATIONS for total in totals]


def hot_blocks(counts: Counts) -> list[str]:
    executed = {block: runs * length_of(block) for block, runs in counts.items()}
    least = HOT_SHARE * sum(executed.values())
    return sorted(block for block, instructions in executed.items() if abs(instructions) > least)


def costs(counts: Counts, prices: Mapping[str, float]) -> dict[str, float]:
    """The cycles spent in each block."""
    return {block: runs * prices.get(block, length_of(block)) for block, runs in counts.items()}
