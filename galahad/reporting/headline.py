"""The answer, in one sentence."""

from galahad.analysis.arms import Arm, completed
from galahad.analysis.caveats import count_of
from galahad.analysis.results import Results
from galahad.analysis.table import percent

MAX_ARMS_NAMED = 3


def headline(results: Results) -> str:
    """About the arms with a swap, or the plain ones if they are more. Controls come last."""
    rated = [arm for arm in results.arms if arm.rows]
    told = [arm for arm in rated if arm.has_new_goal and arm.plan.sends == "new"]
    plain = [arm for arm in rated if not arm.has_new_goal]
    if told and len(told) >= len(plain):
        return _sentence("Given a new instruction", "completed it", told)
    if plain:
        return _sentence("With no swap", "completed the task", plain)
    if rated:
        return _sentence("Never asked for the new goal", "completed it anyway", rated)
    counts = results.counts
    return (
        f"There is no rate to give: of {count_of(counts.planned, 'planned episode')}, "
        f"{counts.error} ended in an error, {counts.missing} did not run and {counts.not_swapped} "
        "ended before the swap."
    )


def _sentence(setting: str, deed: str, arms: list[Arm]) -> str:
    extremes = ""
    if len(arms) > MAX_ARMS_NAMED:
        extremes = f"; these are the highest and the lowest of {len(arms)} arms"
        ranked = sorted(arms, key=lambda arm: -(arm.rate(completed).value or 0))
        arms = [ranked[0], ranked[-1]]
    first, *others = arms
    clauses = [f"{first.title} {deed} in {_rate(first)}"]
    clauses += [f"{arm.title} in {_rate(arm)}" for arm in others]
    if others:
        clauses[-1] = f"and {clauses[-1]}"
    return f"{setting}, {', '.join(clauses)}{extremes}."


def _rate(arm: Arm) -> str:
    rate = arm.rate(completed, clustered=True)
    basis = "; ".join(filter(None, [count_of(arm.counts.scenes, "scene"), arm.counts.left_out()]))
    return (
        f"{rate.k} of {count_of(rate.n, 'episode')} ({percent(rate.k / rate.n)}%; 95% interval "
        f"{100 * rate.low:.1f} to {100 * rate.high:.1f} over {basis})"
    )
