"""The drop from the unperturbed run on the same scenes, by the perturbation's kind and level."""

from collections.abc import Sequence

from galahad.analysis.drops import Drop, DropSeries
from galahad.analysis.episodes import completed
from galahad.analysis.groups import flagged, flags_of
from galahad.analysis.phrasing import count_of, whole_percent
from galahad.analysis.table import Cell, PValue, Table

NAME = "robustness"
TITLE = "Drop from the unperturbed run, on the same scenes"
TEST = (
    "A drop is established if its paired 95% interval excludes zero and its p by scene is under "
    "0.05, with Holm's correction among all perturbations of that unperturbed run. Both must still "
    "hold if every episode that is left out goes against it."
)
PAIRS = (
    "Both rates are of the matched pairs, and a pair is left out if either of its episodes is. "
    "Intervals are clustered by scene, and not corrected. A negative drop is a gain."
)


class Robustness(DropSeries):
    """An unperturbed rate, beside each of its perturbed runs."""

    FACTOR, KIND_KEY, LEVEL_KEY = "perturb", "perturb", "perturb.level"

    @property
    def grids(self) -> list[Table]:
        rows: list[list[Cell]] = [
            [kind, *(_brief(own[level]) if level in own else None for level in self.levels)]
            for kind, own in self.lines.items()
        ]
        return [Table(NAME, self.name, ["level", *map(str, self.levels)], rows)]

    @classmethod
    def heading(cls, marks: str) -> str:
        return f"Drop in points from the unperturbed run ({marks})"

    @property
    def sentence(self) -> str:
        scored = [(each.difference.value, each) for each in self.drops if each.difference]
        if not scored:
            return f"{self.title} has no scored pair under a perturbation."
        worst = max(scored, key=lambda each: each[0])[1]
        proven = sum(value > 0 and each.is_established for value, each in scored)
        said = f"{self.title}: a drop is established under {proven} of "
        said += f"{count_of(len(self.drops), 'perturbation')}."
        if worst.difference and worst.difference.value > 0:
            said += (
                f" The largest is {whole_percent(worst.difference.value)} points, for "
                f"{worst.kind} at level {worst.level}, on {count_of(worst.scenes, 'scene')}."
            )
        lost = sum(each.left_out for each in self.drops)
        return said + (f" In no scored pair: {count_of(lost, 'episode')}." if lost else "")


def _brief(drop: Drop) -> str:
    """In whole points, with its marks."""
    if (gap := drop.difference) is None:
        return drop.marks
    return "-" * (gap.value < 0) + whole_percent(abs(gap.value)) + drop.marks


def tables(found: Sequence[Robustness]) -> list[Table]:
    rows: list[list[Cell]] = [
        [
            flagged(each.baseline.policy_name, flags_of([drop.first, drop.second])),
            each.baseline.condition_name,
            kind,
            level,
            *drop.cells(completed)[:3],
            drop.scenes,
            *(None if p is None else PValue(p) for p in (drop.p, drop.corrected_p)),
            drop.is_established,
        ]
        for each in found
        for kind, own in each.lines.items()
        for level, drop in own.items()
    ]
    columns = ["policy", "condition", "perturbation", "level", "unperturbed", "perturbed", "drop"]
    columns += ["scenes", "p by scene", "corrected p", "established"]
    return [Table(NAME, TITLE, columns, rows, [PAIRS, TEST], keys=4)]
