"""Whether a difference would stand, whatever the episodes that are left out of it had shown."""

from collections.abc import Hashable

from galahad.analysis import stats
from galahad.analysis.answer import LEVEL, Contrast
from galahad.analysis.comparisons import Comparison
from galahad.analysis.episodes import Entry, completed
from galahad.analysis.wordings import Rewording


def is_established(contrast: Contrast) -> bool:
    """The scored pairs bear it out, and still do if every unknown outcome goes against it."""
    if not contrast.is_significant:
        return False
    assert contrast.difference is not None and contrast.p is not None
    first_leads = contrast.difference.value > 0
    pairs = _pairs(contrast)
    worst = [
        (scene, not first_leads if a is None else a, first_leads if b is None else b)
        for scene, a, b in pairs
    ]
    scored = [(scene, a, b) for scene, a, b in pairs if a is not None and b is not None]
    # The same correction for the other contrasts as the scored pairs got. A tiny p rounds to 0.
    uncorrected = stats.cluster_sign_test(scored)
    p = stats.cluster_sign_test(worst) * (contrast.p / uncorrected if uncorrected else 1)
    gap = stats.clustered_difference(worst)
    return gap is not None and p < LEVEL and (gap.low > 0 if first_leads else gap.high < 0)


def unknown_episodes(contrast: Contrast) -> int:
    """How many outcomes the worst case supplies."""
    return sum((a is None) + (b is None) for _, a, b in _pairs(contrast))


def _pairs(contrast: Contrast) -> list[tuple[Hashable, bool | None, bool | None]]:
    """(scene, first's, second's), with None for an episode that is left out.

    An episode that was no test may hide a difference where its partner was one, as when a quick
    policy ends before the switch. A pair in which neither was a test says nothing of the switch.
    """
    first, second = contrast.first.group, contrast.second.group
    comparison = Comparison(first, second)
    if first.has_wordings and not second.has_wordings:
        pairs = Rewording(first, [second]).whole.pairs
        matched = [(each.worded, each.usual) for each in pairs if each.usual]
    else:
        matched = comparison.matched
    return [
        (a.plan.scene, _outcome(a), _outcome(b))
        for a, b in matched
        if not all(each.status == "ok" and not each.rated for each in (a, b))
    ]


def _outcome(entry: Entry) -> bool | None:
    return completed(entry.rated) if entry.rated else None
