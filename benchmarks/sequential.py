"""The error rates and the savings of `until`, by simulation and on others' real outcomes.

Every decision is `reason_to_stop`, as in a run. `--nscore` needs that package on PYTHONPATH.
"""

import argparse
import csv
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from galahad.analysis import sequential, stats

TASKS, ROUNDS = 10, 50
Pair = tuple[int, bool, bool]


def draw(generator: np.random.Generator, rate: float, spread: float) -> np.ndarray:
    """(ROUNDS * TASKS,) outcomes. The tasks' log odds span 3 * `spread`, and average `rate`."""
    offsets = spread * np.linspace(-1.5, 1.5, TASKS)
    rates = expit(offsets + brentq(lambda c: expit(offsets + c).mean() - rate, -30, 30))
    return (generator.random((ROUNDS, TASKS)) < rates).ravel()


def paired(first: np.ndarray, second: np.ndarray) -> list[Pair]:
    return list(zip(range(len(first)), first.tolist(), second.tolist(), strict=True))


def until_differs(pairs: list[Pair], round_size: int = TASKS) -> tuple[bool, int]:
    """Whether a difference is established, and the scenes that were played."""
    for scenes in range(round_size, len(pairs) + 1, round_size):
        if sequential.reason_to_stop([], None, pairs[:scenes]):
            return True, scenes
    return False, len(pairs)


def until_width(outcomes: list[tuple[int, bool]], width: float) -> list[tuple[int, bool]]:
    parts = (outcomes[:scenes] for scenes in range(TASKS, len(outcomes), TASKS))
    return next((part for part in parts if sequential.reason_to_stop(part, width, None)), outcomes)


def nscore_differs(pairs: list[Pair], alpha: float) -> tuple[bool, int]:
    """Its test of each direction at `alpha`, with a look after every scene."""
    from nscore.nsm import BernoulliNsmTest
    from statistical_comparison_core import Decision, Hypothesis

    tests = [BernoulliNsmTest(Hypothesis.P0LessThanP1, alpha, np.array([0, 1])) for _ in "ab"]
    for count, (_, first, second) in enumerate(pairs, start=1):
        steps = tests[0].step(first, second), tests[1].step(second, first)
        if any(each.decision != Decision.FailToDecide for each in steps):
            return True, count
    return False, len(pairs)


def simulate(runs: int, peer_runs: int) -> Iterator[str]:
    yield "rates, spread of tasks: established, mean scenes, coverage of the difference, of a rate"
    for first, second in ((0.5, 0.5), (0.9, 0.9), (0.7, 0.5), (0.6, 0.5)):
        for spread in (0, 1):
            generator, ours, peers = np.random.default_rng(0), [], []
            for run in range(runs):
                pairs = paired(draw(generator, first, spread), draw(generator, second, spread))
                found, scenes = until_differs(pairs)
                gap = sequential.anytime_difference(pairs[:scenes])
                assert gap is not None
                low, high = sequential.anytime_interval([each[:2] for each in pairs[:scenes]])
                covers = gap.low <= first - second <= gap.high, low <= first <= high
                ours.append((found, scenes, *covers))
                if run < peer_runs:
                    peers.append((found, scenes, *nscore_differs(pairs, stats.LEVEL / 2)))
            yield f"{first} {second}, {spread}: {np.mean(ours, axis=0).round(3).tolist()}"
            if peers:
                yield f"  galahad and nscore on {peer_runs}: {np.mean(peers, axis=0).round(3)}"
    yield "rate, width, spread of tasks: mean scenes, coverage"
    for rate, width in ((0.5, 0.1), (0.5, 0.2), (0.8, 0.1), (0.9, 0.1), (0.97, 0.1), (0.9, 0.2)):
        for spread in (0, 1):
            generator, ends = np.random.default_rng(0), []
            for _ in range(runs):
                played = until_width(list(enumerate(draw(generator, rate, spread).tolist())), width)
                low, high = sequential.width_interval(played)
                ends.append((len(played), low <= rate <= high))
            yield f"{rate}, {width}, {spread}: {np.mean(ends, axis=0).round(3).tolist()}"


def armbench(table: Path) -> Iterator[tuple[str, list[Pair], int]]:
    """Its two modes at each delay, in rounds of ten tasks."""
    found: dict[str, dict[tuple[int, int], dict[str, bool]]] = {}
    for row in csv.DictReader(table.read_text().splitlines()):
        scene = int(row["episode_index"]), int(row["task_id"])
        modes = found.setdefault(row["latency_steps"], {}).setdefault(scene, {})
        modes[row["mode"]] = row["success"] == "True"
    for delay, scenes in sorted(found.items()):
        both = [[outcome for _, outcome in sorted(scenes[key].items())] for key in sorted(scenes)]
        yield f"ArmBench, delay {delay}", paired(*np.array(both).T), TASKS


def libero_max(runs: Path) -> Iterator[tuple[str, list[Pair], int]]:
    """Its two models. A scene has several cases, and a round has one scene of each task."""
    first, second = (
        {row["pair_id"]: row for row in map(json.loads, path.read_text().splitlines())}
        for path in (runs / f"{m}_physical" / "paired_results.jsonl" for m in ("pi05", "cosmos2"))
    )
    for field in ("control_correct", "intervention_correct"):
        cases = sorted(
            (row["init_state_index"], row["task_suite_name"], row["task_index"], name)
            for name, row in first.items()
        )
        scenes = {scene: n for n, scene in enumerate(dict.fromkeys(case[:3] for case in cases))}
        pairs = [(scenes[c[:3]], first[c[3]][field], second[c[3]][field]) for c in cases]
        yield f"LIBERO-MAX, {field}", pairs, len({scene[1:] for scene in scenes})


def replay(name: str, pairs: list[Pair], tasks: int) -> str:
    scenes = pairs[-1][0] + 1
    parts = ([e for e in pairs if e[0] < end] for end in range(tasks, scenes + 1, tasks))
    stop = next((part for part in parts if sequential.reason_to_stop([], None, part)), None)
    wins = [sum(pair[side] for pair in pairs) for side in (1, 2)]
    end = f"stops after {stop[-1][0] + 1} scenes, {len(stop)} pairs" if stop else "never stops"
    return (
        f"{name}: {wins} of {len(pairs)} on {scenes} scenes, fixed-size p "
        f"{stats.cluster_sign_test(pairs):.2g}, "
        f"sequential p {sequential.anytime_p(pairs):.2g}; {end}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--nscore", type=int, default=0, help="how many of the runs it also gets")
    parser.add_argument("--armbench", type=Path, help="its per_episode.csv")
    parser.add_argument("--libero-max", type=Path, help="its results/v1/runs")
    args = parser.parse_args()
    real = [*(armbench(args.armbench) if args.armbench else ())]
    for each in (*real, *(libero_max(args.libero_max) if args.libero_max else ())):
        print(replay(*each))
        if args.nscore and each[1][-1][0] + 1 == len(each[1]):  # It takes one pair a scene.
            print("  nscore:", nscore_differs(each[1], stats.LEVEL / 2))
    for line in simulate(args.runs, args.nscore) if args.runs else ():
        print(line, flush=True)


if __name__ == "__main__":
    main()
