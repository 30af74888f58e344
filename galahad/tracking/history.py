"""The numbers in a W&B run's history: progress, the final rates, and curves.

All are computed from records, so they are the same whether they are logged live or afterwards.
W&B can't take a row back. So each is logged once, and a point waits until its episodes are in.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from galahad.analysis.cited import AVERAGE
from galahad.analysis.flat import metric_prefixes
from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.progress import running_rates
from galahad.analysis.results import GroupedResults
from galahad.analysis.summary import Summary
from galahad.records.hashing import hash_value

Point = dict[str, float | None]
"""One row of the history."""
EPISODES = "progress/episodes"
LOGGED = "logged_points"
"""In the summary, which a resumed run gets back from the server: a hash of each point."""
OF_ONE_STEP = re.compile(r"(^|/)step_\d+/")
AXES = {"progress": EPISODES, "by_switch_step": "switch_step", "by_train_step": "train_step"}
"""The x axis of each section of charts."""


def define_axes(run: Any) -> None:
    run.define_metric(EPISODES, hidden=True)
    for section, axis in AXES.items():
        if axis != EPISODES:
            run.define_metric(axis, hidden=True, summary="none")
        run.define_metric(f"{section}/*", step_metric=axis, step_sync=False, summary="none")


def log_progress(run: Any, results: GroupedResults) -> None:
    """Of one job, from where the W&B run has got to."""
    logged = run.summary.get(EPISODES, 0)
    for point in running_rates(results):
        if point["episodes"] > logged:
            run.log({f"progress/{name}": value for name, value in point.items()})


def log_points(run: Any, summary: Summary, is_job: bool) -> None:
    logged = list(run.summary.get(LOGGED, []))
    own = _final_rates(run, summary) if is_job else _by_train_step(summary)
    for point in (*own, *_by_switch_step(summary.results, is_job)):
        if (mark := hash_value(point)[:10]) not in logged:
            run.log({name: value for name, value in point.items() if value is not None})
            logged.append(mark)
    run.summary[LOGGED] = logged


def _final_rates(run: Any, summary: Summary) -> Iterator[Point]:
    """Under the summary's names, which is where a sweep looks for its metric."""
    metrics, groups = summary.metrics, summary.results.groups
    rates: Point = {
        name: value
        for name, value in metrics.items()
        if (name == AVERAGE or f"{name}_low" in metrics) and not OF_ONE_STEP.search(name)
    }
    if not (rates and _are_whole(groups)):
        return
    if (step := groups[0].train_step) is not None:
        for name in rates:
            if "*" not in name:  # W&B would take it for a pattern.
                run.define_metric(name, step_metric="train_step", step_sync=False)
    yield rates | {"train_step": step}


def _by_train_step(summary: Summary) -> Iterator[Point]:
    points = [(curve, point) for curve in summary.training_curves for point in curve.points]
    for curve, point in sorted(points, key=lambda each: each[1].train_step):
        if _are_whole(point.groups) and point.mean is not None:
            name = f"by_train_step/{curve.method}, {curve.condition}"
            yield {"train_step": point.train_step, name: point.mean, f"{name}_sd": point.sd}


def _by_switch_step(results: GroupedResults, is_job: bool) -> Iterator[Point]:
    """A job logs even one step, since the jobs of a sweep then make a curve between them."""
    curves = [each for each in results.curves if each.has_new_goal and each.step is not None]
    for curve, prefix in metric_prefixes(curves).items():
        for group in curve.groups if is_job or len(curve.groups) > 1 else ():
            if _are_whole([group]) and (rate := group.success_rate).n:
                name = f"by_switch_step/{prefix}COMPLETED_B"
                bounds = {f"{name}_low": rate.low, f"{name}_high": rate.high}
                yield {"switch_step": group.step, name: rate.value, **bounds}


def _are_whole(groups: Sequence[EpisodeGroup]) -> bool:
    """Whether no resume can change their rates."""
    return not any(group.counts.missing or group.counts.error for group in groups)
