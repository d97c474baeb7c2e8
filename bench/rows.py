"""A row of the table: sides that are measured in turn, and targets for their ratios."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

OURS = "palmtune"
LLAMA_CPP = "llama.cpp"
IK = "ik"
CEILING = "ceiling"
CLOSE = 0.1
SETTLING_PAIRS = 20

# One turn of one side, which gives one sample or several.
Sampler = Callable[[], list[float]]
# Each side's samples in one round.
Round = dict[str, list[float]]


@dataclass(frozen=True)
class Target:
    """A bound on `side` over `base`, or on `side` itself if there is no base."""

    side: str
    base: str | None
    bound: float
    at_most: bool = False

    def is_met(self, value: float) -> bool:
        return value <= self.bound if self.at_most else value >= self.bound

    def is_close(self, value: float) -> bool:
        return abs(value / self.bound - 1) < CLOSE


@dataclass
class Row:
    measure: str
    model: str
    unit: str
    targets: list[Target]
    rounds: list[Round] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def sides(self) -> list[str]:
        return list(dict.fromkeys(side for samples in self.rounds for side in samples))

    def series(self, side: str, base: str | None = None) -> list[float]:
        """A value for each round that had both. Ratios within a round are free of slow drift."""
        return [
            median(samples[side]) / (median(samples[base]) if base else 1)
            for samples in self.rounds
            if side in samples and (base is None or base in samples)
        ]

    def value(self, side: str, base: str | None = None) -> float | None:
        series = self.series(side, base)
        return median(series) if series else None


@dataclass(frozen=True)
class Effort:
    rounds: int
    row_seconds: float  # No further round starts after this long.
    pair_seconds: float  # A close ratio is settled if a pair takes less.


def alternate(row: Row, samplers: Mapping[str, Sampler], effort: Effort) -> Row:
    seconds: dict[str, float] = {}

    def take_round(sides: Sequence[str]) -> None:
        samples: Round = {}
        # Every other round runs backwards, so a machine that is slowing down favours nobody.
        for side in reversed(sides) if len(row.rounds) % 2 else sides:
            start = time.monotonic()
            samples[side] = samplers[side]()
            seconds[side] = time.monotonic() - start
        row.rounds.append(samples)

    deadline = time.monotonic() + effort.row_seconds
    take_round(list(samplers))
    while len(row.rounds) < effort.rounds and time.monotonic() < deadline:
        take_round(list(samplers))

    pairs = [
        (target.side, target.base)
        for target in row.targets
        if target.base is not None
        and (value := row.value(target.side, target.base)) is not None
        and target.is_close(value)
        and seconds[target.side] + seconds[target.base] < effort.pair_seconds
    ]
    unsettled = [side for side in samplers if any(side in pair for pair in pairs)]
    while unsettled and len(row.rounds) < SETTLING_PAIRS:
        take_round(unsettled)
    return row
