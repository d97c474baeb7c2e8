"""A stand-in for llama-bench that speaks ik_llama.cpp's dialect and logs how it was called.

Its speed is a known function of its settings. It fails with flash attention on an 8-bit cache. With
HANG in the environment it starts a child and waits, after writing both their ids to that file.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

HELP = """
  -p, --n-prompt <n>
  -gp <pp,tg>
  -fa, --flash-attn <0|1>
  -w, --warmup <0|1>
  -rtr, --run-time-repack <0|1>
"""
FLAGS = "-m -o -ngl -t -b -ub -p -n -gp -r --warmup -fa -rtr -ctk -ctv"


def hang(ids: Path) -> None:
    with subprocess.Popen(["sleep", "600"]) as child:
        draft = ids.with_suffix(".part")
        draft.write_text(f"{os.getpid()} {child.pid}")
        draft.replace(ids)


def bench(flags: dict[str, str]) -> None:
    assert set(flags) <= set(FLAGS.split())
    with Path(os.environ["CALLS"]).open("a") as log:
        print(json.dumps(flags), file=log)
    if "HANG" in os.environ:
        hang(Path(os.environ["HANG"]))
    if flags["-ctv"] == "q8_0" or "BROKEN" in os.environ:
        sys.exit("failed to create context")
    # Flash attention pays only at depth.
    rate = 100 + 20 * int(flags["-rtr"]) + int(flags["-fa"]) * (10 if "-gp" in flags else -10)
    rate -= 5 * (flags["-ctk"] == "q8_0")
    cold = [1] * (int(flags["-r"]) - 1)
    print("[\n============ Repacked 3 tensors")
    print(json.dumps({"build_commit": "abc", "samples_ts": [*cold, rate]}), "\n]")


if sys.argv[1:] == ["--help"]:
    print(HELP)
else:
    bench(dict(zip(sys.argv[1::2], sys.argv[2::2], strict=True)))
