"""The command line."""

import argparse
import shutil
from pathlib import Path
from typing import Any

from bench.cycles import CORES
from bench.modelled import QUANTS
from bench.rows import CEILING, IK, LLAMA_CPP, OURS, SETTLING_PAIRS
from bench.system import CHECKOUT

MODELS = [
    "shape:llama-3.2-1b:Q4_0",
    "shape:llama-3.2-1b:Q4_K_M",
    "shape:llama-3.2-1b:Q8_0",
    "shape:qwen2.5-0.5b:Q4_0",
    "shape:qwen2.5-0.5b:Q4_K_M",
    "shape:qwen3-1.7b:Q4_K_M",
    # The kernels were not tuned on these.
    "shape:qwen3-0.6b:IQ4_XS",
    "shape:smollm2-360m:Q5_K_M",
]
# One of each other family, in the type that phone apps offer.
FAMILIES = [
    "shape:gemma-3-1b:Q4_K_M",
    "shape:qwen3.5-0.8b:Q4_K_M",
    "shape:lfm2.5-1.2b:Q4_K_M",
    "shape:phi-4-mini:Q4_0",
    "shape:smollm3-3b:Q4_0",
    "shape:ministral-3-3b:Q4_K_M",
    "shape:gemma-4-e2b:Q4_0",
    "shape:lfm3-1.7b-qad:Q4_0",
]
FAMILY_ROWS = ["prefill", "decode"]
EVERY_MODEL = ["prefill", "decode", "deep-decode", "batch"]
FIRST_MODEL = ["deep-prefill", "start", "memory", "shared-core", "crowded-core", "avx2"]
MODELLED = ["arm-prefill", "arm-decode"]

DESCRIPTION = f"""\
Measures palmtune against its peers and this machine's ceilings, and prints a table. Build first:

  cmake --preset release && cmake --build --preset release --target bench_tools
  python3 -m bench --against {LLAMA_CPP}="$(scripts/llama-cpp)/llama-bench"

The Arm rows are modelled. They need qemu-aarch64 7.2, LLVM 19 and the aarch64 preset's build:

  python3 -m bench --rows {" ".join(MODELLED)} \\
      --arm-against "$(scripts/llama-cpp arm64)/llama-bench"

Every sample goes into the results file. A later run keeps the peers' settings, and each row whose
build and options have not changed. A new results file makes the peers search again.

rows for every model: {", ".join(EVERY_MODEL)}
rows for the first:   {", ".join(FIRST_MODEL)}, and the peers in deep-decode
"""


def program(text: str) -> Path:
    found = shutil.which(text)
    if not found:
        raise argparse.ArgumentTypeError(f"{text} is not a program")
    return Path(found).absolute()


def peer(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not name or not path:
        raise argparse.ArgumentTypeError(f"{text} must have the form NAME=LLAMA_BENCH")
    if name in (OURS, CEILING):
        raise argparse.ArgumentTypeError(f"the name {name} is taken")
    return name, program(path)


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} must be at least 1")
    return int(text)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python3 -m bench", None, DESCRIPTION, formatter_class=argparse.RawDescriptionHelpFormatter
    )

    def option(name: str, value: str, default: object, text: str, **rest: Any) -> None:
        shown = " (default: %(default)s)" if isinstance(default, int | float) else ""
        parser.add_argument(name, metavar=value, default=default, help=text + shown, **rest)

    rows = EVERY_MODEL + FIRST_MODEL + MODELLED
    build = CHECKOUT / "build"
    # fmt: off
    option("--against", "NAME=LLAMA_BENCH", [], type=peer, action="append",
           text=f"a peer; may be repeated. Those named {LLAMA_CPP} and {IK} have their own targets")
    option("--rows", "ROW", None, "default: all; Arm's with a peer", nargs="+", choices=rows)
    option("--models", "MODEL", None, "default: eight stand-ins", nargs="+")
    parser.add_argument("--families", action="store_true",
                        help="by default, prefill and decode on a stand-in of each other family")
    option("--results", "FILE", build / "speed.json", "default: build/speed.json", type=Path)
    parser.add_argument("--again", action="store_true", help="measure saved rows again")
    option("--threads", "N", 2, "cores to use, with a thread on each", type=count)
    option("--prompts", "N", [128, 512], "default: 128 512", nargs="+", type=count)
    option("--decoded", "N", 32, "tokens in a decode sample", type=count)
    option("--depth", "N", 4096, "the depth, and the context for start and memory", type=count)
    option("--search-depth", "N", 1024, "where peers find their settings for depth", type=count)
    option("--rounds", "N", 3, "the most rounds in a row", type=count)
    option("--row-seconds", "S", 10, "no round of a row starts later", type=float)
    option("--pair-seconds", "S", 1.5, type=float,
           text=f"a ratio within 10%% of its target gets {SETTLING_PAIRS} pairs if one takes less")
    option("--arm-against", "LLAMA_BENCH", None, "from scripts/llama-cpp arm64", type=program)
    option("--arm-cores", "CORE", list(CORES), " ".join(CORES), nargs="+", choices=CORES)
    option("--arm-quants", "QUANT", QUANTS, " ".join(QUANTS), nargs="+", choices=QUANTS)
    option("--arm-prompt", "N", 64, "tokens to prefill", type=count)
    parser.add_argument("--profile", action="store_true", help="list our costliest Arm code")
    option("--builds", "DIR", build, "holds the release and aarch64 builds", type=Path)
    option("--cache", "DIR", build / "bench-cache", "for emulated runs", type=Path)
    # fmt: on
    options = parser.parse_args()
    options.models = options.models or (FAMILIES if options.families else MODELS)
    if options.families and not options.rows:
        options.rows = FAMILY_ROWS
    if not options.rows:
        options.rows = EVERY_MODEL + FIRST_MODEL + (MODELLED if options.arm_against else [])
    return options
