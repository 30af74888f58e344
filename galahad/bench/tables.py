"""The benchmark's tables. The first row of each is its header."""

from collections.abc import Sequence

import numpy as np

from galahad.bench.rounds import Round
from galahad.bench.workload import CHUNK_SIZE

Table = list[tuple[str, ...]]


def speed_table(rounds: Sequence[Round]) -> Table:
    def costs(loop: str, field: str = "seconds") -> np.ndarray:
        return np.array([getattr(getattr(each, loop), field) for each in rounds])

    def row(name: str, ours: np.ndarray, stock: str, steps_alone: str = "") -> tuple[str, ...]:
        seconds = (f"{np.median(each):.2f} s" for each in (costs(stock), ours))
        return name, *seconds, spread(costs(stock) / ours, "x"), steps_alone

    def loop_row(name: str, ours: str, stock: str) -> tuple[str, ...]:
        steps_alone = costs(stock, "step_seconds") / costs(ours, "step_seconds")
        return row(name, costs(ours), stock, spread(steps_alone, "x"))

    audits = np.array([each.audit_seconds for each in rounds])
    return [
        ("episode", "stock", "ours", "ratio", "without reset and settling"),
        loop_row(f"two cameras, chunk of {CHUNK_SIZE}", "ours", "stock"),
        row("the same, audited", costs("ours") + audits, "stock"),
        row("floor: mj_step and stock frames", costs("stock", "floor_seconds"), "stock"),
        loop_row("two cameras, every frame read", "ours_every_frame", "stock"),
        loop_row("no pixels", "ours_blind", "stock_blind"),
        row("the same, audited", costs("ours_blind") + audits, "stock_blind"),
        row("floor: mj_step", costs("stock_blind", "floor_seconds"), "stock_blind"),
    ]


def footprint_table(rounds: Sequence[Round]) -> Table:
    last = rounds[-1]
    return [
        ("", "stock", "ours"),
        *(
            (f"peak memory {name}", *(f"{each.peak_megabytes:.0f} MB" for each in pair))
            for name, pair in (
                ("with pixels", (last.stock, last.ours)),
                ("without pixels", (last.stock_blind, last.ours_blind)),
            )
        ),
        ("command to first step", "", spread([each.startup_seconds for each in rounds], " s")),
    ]


def differences(rounds: Sequence[Round]) -> dict[str, float]:
    found = [each for one in rounds for each in one.differences]
    return {kind: float(np.max([each.get(kind, 0) for each in found])) for kind in found[0]}


def spread(values: Sequence[float] | np.ndarray, unit: str) -> str:
    return f"{np.median(values):.1f}{unit} ({np.min(values):.1f}-{np.max(values):.1f})"


def markdown(table: Table) -> str:
    header, *rows = table
    lines = (header, ("---",) * len(header), *rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
