"""How much a result moves when it is run again, and how small a difference could be seen."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from statistics import fmean, pstdev, stdev

from galahad.analysis import stats
from galahad.analysis.episodes import completed
from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.results import GroupedResults
from galahad.analysis.table import Cell, Share, Table

Replicates = dict[Hashable, dict[Hashable, list[bool]]]
"""Completions by replicate, then by scene."""


def _replicates(group: EpisodeGroup) -> Replicates:
    """A replicate is one pass over the scenes: a seed and a repeat, or a rerun of those.

    It has a scene only if it rated all of the scene's cells. Otherwise an error on one decoy
    would move the scene's rate, and a policy that never varies would seem to.
    """
    cells = {(each.plan.seed, each.plan.scene, each.design) for each in group.entries}
    planned = Counter((seed, scene) for seed, scene, _ in cells)
    passes: dict[tuple[int, int, int, tuple[str, str, int]], list[bool]] = defaultdict(list)
    reruns: Counter[Hashable] = Counter()
    for entry in group.entries:
        if row := entry.rated:
            reruns[entry.design, row.repeat] += 1
            rerun = reruns[entry.design, row.repeat]
            passes[row.seed, row.repeat, rerun, row.scene].append(completed(row))
    replicates: Replicates = defaultdict(dict)
    for (seed, repeat, rerun, scene), outcomes in passes.items():
        if len(outcomes) == planned[seed, scene]:
            replicates[seed, repeat, rerun][scene] = outcomes
    return replicates


def _spread_cells(replicates: Replicates) -> list[Cell] | None:
    by_scene: dict[Hashable, list[float]] = defaultdict(list)
    for scenes in replicates.values():
        for scene, outcomes in scenes.items():
            by_scene[scene].append(fmean(outcomes))
    repeated = [rates for rates in by_scene.values() if len(rates) > 1]
    if not repeated:
        return None
    # Replicates that cover different scenes would differ for that reason alone.
    common = [scene for scene, rates in by_scene.items() if len(rates) == len(replicates)]
    corpus: list[Cell] = [None] * 3
    if common:
        rates = [
            fmean(outcome for scene in common for outcome in scenes[scene])
            for scenes in replicates.values()
        ]
        corpus = [Share(min(rates)), Share(max(rates)), Share(stdev(rates))]
    varying = stats.rate(sum(pstdev(rates) > 0 for rates in repeated), len(repeated))
    return [len(replicates), varying, Share(fmean(map(stdev, repeated))), len(common), *corpus]


def spread(results: GroupedResults) -> Table:
    rows = [
        [group.title, *cells, group.rate(completed)]
        for group in results.overview
        if (cells := _spread_cells(_replicates(group)))
    ]
    columns = [
        *("arm", "repeats", "scenes that vary", "scene SD"),
        *("corpus scenes", "corpus lowest", "corpus highest", "corpus SD", "completion"),
    ]
    note = (
        "Completion over repeats and seeds. Scene SD is the mean, over scenes, of one scene's "
        "standard deviation. A scene counts in a repeat only if all its episodes there were "
        "scored. The corpus is the scenes that count in every repeat."
    )
    return Table("spread", "Spread between repeats", columns, rows, [note], detail=True)


def resolution(results: GroupedResults) -> Table:
    rows: list[list[Cell]] = []
    for group in results.overview:
        rate = group.rate(completed)
        if (base := rate.value) is None:
            continue
        size = stats.effective_size(row.scene for row in group.rows)
        gaps = [stats.detectable_difference(base, n) for n in (size, group.counts.n)]
        shares = [None if gap is None else Share(gap) for gap in gaps]
        rows.append([group.title, group.counts.n, group.counts.scenes, rate, *shares])
    columns = ["arm", "n", "scenes", "completion", "by scene", "by episode"]
    note = (
        "The least rise in completion, in points (from above 50%, the least fall), that an "
        "unpaired test against a second policy tested as often would find, with 80% power at "
        "the 5% level. By episode takes episodes as independent. A dash: no difference is large "
        "enough."
    )
    return Table("detectable", "Smallest detectable difference", columns, rows, [note], detail=True)
