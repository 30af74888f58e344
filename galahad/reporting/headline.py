"""The answer, in one sentence."""

from collections.abc import Sequence

from galahad.analysis.arms import Arm, Counts, completed
from galahad.analysis.caveats import count_of, listed
from galahad.analysis.results import Results
from galahad.analysis.table import left_out_text, percent

MAX_ARMS_NAMED = 3


def headline(results: Results) -> str:
    """About the arms with a swap, or the plain ones if they are more. Controls come last."""
    told = [arm for arm in results.overview if arm.has_new_goal and arm.plan.sends == "new"]
    plain = [arm for arm in results.arms if not arm.has_new_goal]
    if _rated(told) and len(_rated(told)) >= len(_rated(plain)):
        return _sentence("Given a new instruction", "completed it", told)
    if _rated(plain):
        answer = _sentence("With no swap", "completed the task", plain)
        return answer if _rated(told) else answer + _without_rate(told)
    if _rated(results.arms):
        return _sentence("Never asked for the new goal", "completed it anyway", results.overview)
    counts = results.counts
    planned = count_of(counts.planned, "planned episode")
    return f"There is no rate to give: {'; '.join(filter(None, [planned, counts.left_out()]))}."


def _rated(arms: Sequence[Arm]) -> list[Arm]:
    return [arm for arm in arms if arm.rows]


def _sentence(setting: str, deed: str, arms: Sequence[Arm]) -> str:
    named, extremes = _rated(arms), ""
    if len(named) > MAX_ARMS_NAMED:
        extremes = f"; these are the highest and the lowest of {len(named)} arms"
        highest, *between, lowest = sorted(named, key=lambda arm: -(arm.rate(completed).value or 0))
        named = [highest, lowest]
        if left_out := _counts(between).left_out():
            extremes += f" (in the others, {left_out})"
    first, *others = named
    clauses = [f"{first.title} {deed} in {_rate(first)}"]
    clauses += [f"{arm.title} in {_rate(arm)}" for arm in others]
    if others:
        clauses[-1] = f"and {clauses[-1]}"
    return f"{setting}, {', '.join(clauses)}{extremes}.{_without_rate(arms)}"


def _without_rate(arms: Sequence[Arm]) -> str:
    """A further sentence on those arms whose every episode is left out, if there are any."""
    if not (unrated := [arm for arm in arms if not arm.rows]):
        return ""
    names = listed([arm.title for arm in unrated])
    return f" There is no rate for {names} ({_counts(unrated).left_out()})."


def _counts(arms: Sequence[Arm]) -> Counts:
    return Counts.of([entry for arm in arms for entry in arm.entries])


def _rate(arm: Arm) -> str:
    rate = arm.rate(completed, clustered=True)
    basis = "; ".join(filter(None, [count_of(arm.counts.scenes, "scene"), left_out_text(rate)]))
    return (
        f"{rate.k} of {count_of(rate.n, 'episode')} ({percent(rate.k / rate.n)}%; 95% interval "
        f"{100 * rate.low:.1f} to {100 * rate.high:.1f} over {basis})"
    )
