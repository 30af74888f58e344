"""Counts and rates under flat names, for W&B's summary and for any other logger."""

from galahad.analysis.arms import Arm, completed
from galahad.analysis.curves import Curve
from galahad.analysis.replays import Replays
from galahad.analysis.results import Results
from galahad.analysis.stats import Rate
from galahad.analysis.steerability import matrices_of
from galahad.analysis.untrained import rates_apart
from galahad.records.schema import REWORDED


def flat_metrics(results: Results) -> dict[str, float]:
    """Finite numbers only: a rate of no episodes is absent, and its `_n` is 0."""
    return {name: float(value) for name, value in metrics_of(results).items() if value is not None}


def metrics_of(results: Results) -> dict[str, float | None]:
    """Names leave out the policy where they can, so that jobs and checkpoints share them."""
    arms = results.overview
    metrics: dict[str, float | None] = dict(results.counts.by_name())
    controls = [arm for arm in arms if arm.plan.probe == REWORDED]
    others = [arm for arm in arms if arm not in controls]
    by_schedule = len({arm.plan.schedule for arm in others}) == len(others)
    for arm in arms:
        if arm in controls:
            prefix = f"{REWORDED if len(controls) == 1 else arm.label}/"
        else:
            name = arm.plan.schedule if by_schedule else arm.label
            prefix = "" if len(others) == 1 else f"{name}/"
        metrics |= {prefix + name: value for name, value in _arm_metrics(arm).items()}
    matrices = matrices_of(results)
    for matrix in matrices:
        prefix = "" if len(matrices) == 1 else f"{matrix.curve.policy_label}/"
        for name, rate in matrix.rates.items():
            suffix = "" if name == "score" else f"_{name}"
            metrics |= _rate_metrics(f"{prefix}steerability{suffix}", rate)
    return metrics


def _arm_metrics(arm: Arm) -> dict[str, float | None]:
    metrics: dict[str, float | None] = dict(arm.counts.by_name())
    for name, test in arm.outcomes().items():
        metrics |= _rate_metrics(name, arm.rate(test, clustered=True))
    for trained, rate in rates_apart(arm).items():
        metrics |= _rate_metrics(f"COMPLETED_B_{'trained' if trained else 'untrained'}", rate)
    if arm.untrained:
        metrics["untrained"] = arm.untrained
    if arm.is_imported:
        replays = Replays.of(arm.entries)
        metrics |= {"imported": replays.imported, "replayed": replays.replayed}
        metrics["replays_agree"] = replays.agree
    for each in arm.arms if isinstance(arm, Curve) else ():
        name = f"step_{each.step}/COMPLETED_B"
        metrics |= _rate_metrics(name, each.rate(completed, clustered=True))
    return metrics


def _rate_metrics(name: str, rate: Rate) -> dict[str, float | None]:
    return {
        name: rate.value,
        f"{name}_low": rate.low if rate.n else None,
        f"{name}_high": rate.high if rate.n else None,
        f"{name}_n": rate.n,
        f"{name}_if_all_failed": rate.if_all_failed,
    }
