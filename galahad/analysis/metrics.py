"""Counts and rates under flat names, for W&B's summary and for any other logger."""

from galahad.analysis.episodes import completed
from galahad.analysis.groups import Curve, EpisodeGroup
from galahad.analysis.replays import Replays
from galahad.analysis.results import GroupedResults
from galahad.analysis.stats import Rate
from galahad.analysis.steerability import matrices_of
from galahad.analysis.untrained import rates_apart
from galahad.records.schema import REWORDED


def flat_metrics(results: GroupedResults) -> dict[str, float]:
    """Finite numbers only: a rate of no episodes is absent, and its `_n` is 0."""
    return {name: float(value) for name, value in metrics_of(results).items() if value is not None}


def metrics_of(results: GroupedResults) -> dict[str, float | None]:
    """Names leave out the policy where they can, so that jobs and checkpoints share them."""
    groups = results.overview
    metrics: dict[str, float | None] = dict(results.counts.by_name())
    controls = [group for group in groups if group.plan.probe == REWORDED]
    others = [group for group in groups if group not in controls]
    by_schedule = len({group.plan.schedule for group in others}) == len(others)
    for group in groups:
        if group in controls:
            prefix = f"{REWORDED if len(controls) == 1 else group.label}/"
        else:
            name = group.plan.schedule if by_schedule else group.label
            prefix = "" if len(others) == 1 else f"{name}/"
        metrics |= {prefix + name: value for name, value in _group_metrics(group).items()}
    matrices = matrices_of(results)
    for matrix in matrices:
        prefix = "" if len(matrices) == 1 else f"{matrix.curve.policy_label}/"
        for name, rate in matrix.rates.items():
            suffix = "" if name == "score" else f"_{name}"
            metrics |= _rate_metrics(f"{prefix}steerability{suffix}", rate)
    return metrics


def _group_metrics(group: EpisodeGroup) -> dict[str, float | None]:
    metrics: dict[str, float | None] = dict(group.counts.by_name())
    for name, test in group.outcomes().items():
        metrics |= _rate_metrics(name, group.rate(test))
    for trained, rate in rates_apart(group).items():
        metrics |= _rate_metrics(f"COMPLETED_B_{'trained' if trained else 'untrained'}", rate)
    if group.untrained:
        metrics["untrained"] = group.untrained
    if group.is_imported:
        replays = Replays.of(group.entries)
        metrics |= {"imported": replays.imported, "replayed": replays.replayed}
        metrics["replays_agree"] = replays.agree
    for each in group.groups if isinstance(group, Curve) else ():
        name = f"step_{each.step}/COMPLETED_B"
        metrics |= _rate_metrics(name, each.rate(completed))
    return metrics


def _rate_metrics(name: str, rate: Rate) -> dict[str, float | None]:
    return {
        name: rate.value,
        f"{name}_low": rate.low if rate.n else None,
        f"{name}_high": rate.high if rate.n else None,
        f"{name}_n": rate.n,
        f"{name}_if_all_failed": rate.if_all_failed,
    }
