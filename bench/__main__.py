"""Runs the chosen rows, saves each as it ends, and prints the table."""

import functools
import json
import os
import platform
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from bench import report
from bench.arm_model import Engine, Modeller
from bench.engines import Engines
from bench.modelled import Modelled
from bench.options import EVERY_MODEL, MODELLED, parse
from bench.results import Results
from bench.rows import LLAMA_CPP, OURS, Effort, Row
from bench.system import BenchError, digest, launcher_words, run
from bench.timed import Sizes, Timed


class Job(NamedTuple):
    key: str
    setup: dict[str, Any]  # Saved rows stand while this stays the same.
    measure: Callable[[], list[Row]]


def take_cores(count: int) -> list[int]:
    cores = sorted(os.sched_getaffinity(0))[:count]
    if len(cores) < count:
        raise BenchError(f"{count} threads need as many cores, and there are {len(cores)}")
    os.sched_setaffinity(0, cores)
    return cores


def describe_machine(build: Path) -> dict[str, Any]:
    described = run([build / "palmtune", "device", "--json", "--no-measure"]).stdout
    device: dict[str, Any] = json.loads(described)
    del device["available_bytes"], device["sensors"]
    return device | {"system": platform.platform()}


def timed_jobs(options: Namespace, cores: list[int], results: Results) -> Iterator[Job]:
    build = options.builds / "release"
    peers = dict(options.against)
    search_depth = min(options.search_depth, options.depth)
    sizes = Sizes(options.prompts, options.decoded, options.depth, search_depth)
    effort = Effort(options.rounds, options.row_seconds, options.pair_seconds)
    setup = asdict(sizes) | asdict(effort) | {"build": digest(build / "palmtune")}
    setup["peers"] = {name: str(program) for name, program in peers.items()}
    for index, model in enumerate(options.models):
        engines = Engines(build, model, cores, results)
        timed = Timed(engines, peers, sizes, effort, options.cache.absolute(), index == 0)
        for name in options.rows:
            if name in EVERY_MODEL or (index == 0 and name not in MODELLED):
                measure = getattr(timed, name.replace("-", "_"))
                first = {"first": index == 0} if name == "deep-decode" else {}
                yield Job(f"{name} {model}", setup | first, measure)


def modelled_jobs(options: Namespace, home: str) -> Iterator[Job]:
    names = [name for name in options.rows if name in MODELLED]
    if not names:
        return
    program = options.builds / "aarch64" / "palmtune"
    env = {"PALMTUNE_HOME": home}
    engines = {OURS: Engine((str(program), "bench"), program, env, packs_on_first_start=True)}
    if options.arm_against:
        words = launcher_words(options.arm_against)
        engines[LLAMA_CPP] = Engine(tuple(words), Path(words[-1]), {})
    modeller = Modeller(options.builds / "release" / "bench", options.cache)
    modelled = Modelled(modeller, engines, options.arm_prompt)
    setup: dict[str, Any] = {side: digest(engine.program) for side, engine in engines.items()}
    setup["prompt"] = options.arm_prompt
    for name in names:
        measure = getattr(modelled, name.removeprefix("arm-"))
        for quant in options.arm_quants:
            for core in options.arm_cores:
                yield Job(f"{name} {quant} {core}", setup, functools.partial(measure, quant, core))


def run_jobs(jobs: list[Job], results: Results, again: bool) -> tuple[list[Row], int]:
    """The rows, and how many jobs failed. One that fails does not stop the rest."""
    rows, failures = [], 0
    for number, job in enumerate(jobs, 1):
        try:
            if again or not results.has(job.key, job.setup):
                print(f"[{number}/{len(jobs)}] {job.key}", file=sys.stderr)
                results.add(job.key, job.setup, job.measure())
            rows += results.rows[job.key]
        except (BenchError, OSError) as error:
            print(f"bench: {job.key}: {error}", file=sys.stderr)
            failures += 1
    return rows, failures


def main(options: Namespace) -> int:
    cores = take_cores(options.threads)
    results = Results(options.results, describe_machine(options.builds / "release"))
    with tempfile.TemporaryDirectory() as home:
        jobs = [*timed_jobs(options, cores, results), *modelled_jobs(options, home)]
        rows, failures = run_jobs(jobs, results, options.again)
    print(report.table(rows))
    for row in rows:
        if options.profile and "profile" in row.details:
            print(f"\n{row.measure}, {row.model}:\n", *row.details["profile"], sep="\n    ")
    return 1 if failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main(parse()))
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
