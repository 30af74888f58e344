"""What late replies cost, by their mode and delay, and how late the policy's own would be."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache

from galahad.analysis.drops import ESTABLISHED, Drop, DropSeries
from galahad.analysis.groups import EpisodeGroup, flagged, flags_of
from galahad.analysis.phrasing import count_of, whole_percent
from galahad.analysis.reactions import MEASURES, Quartiles, reaction_of
from galahad.analysis.table import NO_VALUE, Cell, Number, PValue, Table, count_text
from galahad.errors import InputError
from galahad.records.latency import STEP_MS
from galahad.records.query_time import QueryTime
from galahad.records.run import Run
from galahad.records.schema import Attempt
from galahad.records.words import DEEDS

NAME = "latency"
TEST = (
    "A drop is from the run with no delay, over the matched pairs. It is established if its paired "
    "95% interval excludes zero and its p by scene is under 0.05, with Holm's correction among all "
    "modes and delays of that condition. Both must still hold if every episode that is left out "
    "goes against it."
)
REACTIONS = {
    "steps_to_turn": ("Steps to turn", "from the switch until the hand heads for the new goal"),
    "travel_after_swap": ('Travel after "stop" (m)', "the length of the hand's path"),
}
"""By the field of a row, its title and what it is."""


class DelaySeries(DropSeries):
    """A rate with no delay, beside the same scenes under each mode and delay."""

    FACTOR, KIND_KEY, LEVEL_KEY = "latency", "latency.mode", "latency.steps"

    @property
    def measure(self) -> str | None:
        """A key of REACTIONS, if its episodes have one."""
        return MEASURES.get(self.baseline.kind)

    @property
    def grids(self) -> list[Table]:
        def rate(group: EpisodeGroup, marks: str) -> str:
            own = group.success_rate
            return (f"{whole_percent(own.k / own.n)}%" if own.n else NO_VALUE) + marks

        def reaction(group: EpisodeGroup, _marks: str) -> str:
            own = reaction_of(group)
            assert own is not None
            figure = NO_VALUE if own.median is None else f"{own.median:.3g}"
            return f"{figure} ({own.left_out})"

        grids = [self._grid(self.name, rate)]
        if self.measure:
            what = REACTIONS[self.measure][0].lower()
            grids.append(self._grid(f"{self.baseline.policy_name}, {what}", reaction))
        return grids

    def _grid(self, title: str, cell: Callable[[EpisodeGroup, str], str]) -> Table:
        rows: list[list[Cell]] = []
        for mode, own in self.lines.items():
            late = (cell(own[s].second, own[s].marks) if s in own else None for s in self.levels)
            rows.append([mode, cell(self.baseline, ""), *late])
        return Table(NAME, title, ["delay", "0", *map(str, self.levels)], rows)

    @classmethod
    def heading(cls, marks: str) -> str:
        marks = marks.replace(ESTABLISHED, f"{ESTABLISHED} change")
        return (
            f"Reached the goal, by the delay in steps ({marks}). Steps and metres are medians, "
            "with the episodes left out in brackets."
        )

    @property
    def sentence(self) -> str:
        scored = [(each.difference.value, each) for each in self.drops if each.difference]
        if not scored:
            return f"{self.title} has no scored pair with a delay."
        worst = max(scored, key=lambda each: (each[0], each[1].level))[1]
        proven = sum(value > 0 and each.is_established for value, each in scored)
        return (
            f"{self.title}: it {DEEDS[self.baseline.kind].words} in "
            f"{count_text(self.baseline.success_rate)} with no delay, and at worst in "
            f"{count_text(worst.second.success_rate)}, with {count_of(worst.level, 'step')} of "
            f"delay ({worst.kind}). A drop is established under {proven} of "
            f"{count_of(len(self.drops), 'delay')}."
        )

    def rows(self) -> Iterator[tuple[list[Cell], EpisodeGroup, Drop | None]]:
        """The cells that name a row, its group and its drop. The first row has no delay."""
        baseline = self.baseline
        late = [(mode, drop) for mode, own in self.lines.items() for drop in own.values()]
        for mode, drop in [(None, None), *late]:
            group = drop.second if drop else baseline
            who = flagged(baseline.policy_name, flags_of([baseline, group]))
            yield [who, baseline.condition_name, mode, drop.level if drop else 0], group, drop


def tables(found: Sequence[DelaySeries]) -> list[Table]:
    keys = ["policy", "condition", "mode", "delay"]
    rates: list[list[Cell]] = []
    reactions: dict[str, list[list[Cell]]] = {name: [] for name in REACTIONS}
    for each in found:
        for names, group, drop in each.rows():
            rates.append([*names, group.success_rate, *_drop_cells(drop)])
            if each.measure:
                reactions[each.measure].append(
                    [*names, *_reaction_cells(each.measure, group, drop)]
                )
    delay = f"The delay is in steps of {STEP_MS} ms."
    tests = ["reached the goal", "drop", "scenes", "p by scene", "corrected p", "established"]
    spread = [
        "median",
        "lower quartile",
        "upper quartile",
        "episodes",
        "left out",
        "added",
        "pairs",
    ]
    pairs = (
        "An episode is left out if it has no such figure, or is in no rate. The added amount is "
        "the median difference from the same scene with no delay, where both have a figure."
    )
    return [
        Table(NAME, "Success against the delay", keys + tests, rates, [f"{delay} {TEST}"], keys=4),
        *(
            Table(
                f"{NAME}_{name}",
                f"{title} against the delay",
                keys + spread,
                reactions[name],
                [f"{delay} The figure is {meaning}. {pairs}"],
                keys=4,
            )
            for name, (title, meaning) in REACTIONS.items()
        ),
    ]


def _drop_cells(drop: Drop | None) -> list[Cell]:
    if drop is None:
        return [None] * 5
    ps = (None if p is None else PValue(p) for p in (drop.p, drop.corrected_p))
    return [drop.difference, drop.scenes, *ps, drop.is_established]


def _reaction_cells(name: str, group: EpisodeGroup, drop: Drop | None) -> list[Cell]:
    def number(value: float | None) -> Cell:
        return None if value is None else Number(value)

    own = reaction_of(group)
    assert own is not None
    cells = [*map(number, (own.median, own.low, own.high)), own.n, own.left_out]
    if drop is None:
        return [*cells, None, None]
    values = ((getattr(a, name), getattr(b, name)) for a, b in drop.pairs)
    added = Quartiles.of([None if a is None or b is None else b - a for a, b in values])
    return [*cells, number(added.median), added.n]


def query_times(by_policy: Mapping[str, Sequence[EpisodeGroup]]) -> dict[str, QueryTime]:
    """Of each policy whose queries were timed, from the last attempt at each of its episodes."""

    @cache
    def last_attempts(run: Run) -> dict[str, Attempt]:
        try:
            return {each.episode_id: each for each in run.attempts()}
        except InputError:  # No result rests on that file.
            return {}

    found = {}
    for policy, groups in by_policy.items():
        entries = (entry for group in groups for entry in group.entries if entry.row)
        attempts = (last_attempts(each.run).get(each.plan.episode_id) for each in entries)
        if took := QueryTime.of(filter(None, attempts)):
            found[policy] = took
    return found


def query_table(times: Mapping[str, QueryTime]) -> Table:
    rows: list[list[Cell]] = [
        [policy, Number(each.ms), each.steps, each.at_once, each.episodes]
        for policy, each in times.items()
    ]
    note = (
        "The median time on the clock, without drawing the images, and with the way to a server. "
        f"It is rounded up to steps of {STEP_MS} ms. A query waits for the whole of its batch, so "
        "for a robot's time, run with executor.batch=1 and executor.workers=1."
    )
    columns = ["policy", "ms", "as a delay in steps", "queries at once", "episodes"]
    return Table("query_time", "Time for a query", columns, rows, [note], detail=True)
