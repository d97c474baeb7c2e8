"""The table in Markdown."""

import re
from collections.abc import Sequence
from statistics import geometric_mean

from bench.rows import CEILING, OURS, SETTLING_PAIRS, Row, Target

PREFILL_MEAN = Target("geometric mean", "the fastest peer", 2.0)


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def figure(row: Row, side: str) -> str:
    text = f"{side} {number(row.value(side) or 0)}"
    share = row.value(side, CEILING)
    return text if share is None or side == CEILING else f"{text} ({share:.0%})"


def verdict(target: Target, value: float | None) -> str:
    name = f"{target.side} / {target.base}" if target.base else target.side
    bound = f"{'≤' if target.at_most else '≥'} {target.bound:g}"
    if value is None:
        return f"{name} {bound}: not measured"
    return f"{name} {number(value)}, {bound}: {'met' if target.is_met(value) else '**missed**'}"


def judge(row: Row, target: Target) -> str:
    value = row.value(target.side, target.base)
    pairs = len(row.series(target.side, target.base))
    doubtful = value is not None and target.is_close(value) and pairs < SETTLING_PAIRS
    timed = not row.details.get("modelled")
    return verdict(target, value) + (f" (close, n = {pairs})" if doubtful and timed else "")


def lead_over_peers(row: Row) -> float | None:
    ratios = (row.value(OURS, side) for side in row.sides if side not in (OURS, CEILING))
    return min((ratio for ratio in ratios if ratio is not None), default=None)


def line(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def table(rows: Sequence[Row]) -> str:
    lines = [
        line("measure", "model", "unit", "medians (share of the ceiling)", "targets"),
        line(*["---"] * 5),
    ]
    for row in rows:
        figures = "<br>".join(figure(row, side) for side in row.sides)
        verdicts = "<br>".join(judge(row, target) for target in row.targets)
        lines.append(line(row.measure, row.model, row.unit, figures, verdicts))
    prefills = [row for row in rows if re.fullmatch(r"prefill \d+", row.measure)]
    if leads := [lead for row in prefills if (lead := lead_over_peers(row))]:
        mean = verdict(PREFILL_MEAN, geometric_mean(leads))
        lines.append(line("prefill", f"{len(leads)} rows above", "", "", mean))
    return "\n".join(lines)
