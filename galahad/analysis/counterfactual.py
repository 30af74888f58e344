"""The effects of the words (swap - placebo) and the flush (placebo - hold), and reaction time."""

from statistics import median

import numpy as np

from galahad.analysis.comparisons import (
    PAIRED_COLUMNS,
    PAIRED_NOTE,
    GroupComparison,
    effects_among,
    first_swap,
)
from galahad.analysis.episodes import Entry, completed, reached_old_goal, read_paths, rerouted
from galahad.analysis.results import GroupedResults
from galahad.analysis.table import Cell, Table, Worded
from galahad.errors import InputError

OUTCOMES = {"COMPLETED_B": completed, "re-route": rerouted, "old goal": reached_old_goal}
CAUSES = {"words": "words", "flush": "queue drop"}
MEASURES = {"COMPLETED_B": "new goal", "re-route": "turned to it", "old goal": "first task"}
APART = 0.01  # Metres, in three dimensions.


def tables(results: GroupedResults) -> list[Table]:
    effects: list[list[Cell]] = []
    reactions: list[list[Cell]] = []
    for effect, comparison in effects_among(results.groups):
        title = comparison.title
        for outcome, test in OUTCOMES.items():
            name = Worded(f"{effect}: {outcome}", f"{CAUSES[effect]}: {MEASURES[outcome]}")
            effects.append([title, name, *comparison.cells(test)])
        reactions.append([title, Worded(effect, CAUSES[effect]), *_reaction_cells(comparison)])
    if not effects:
        return []
    meaning = (
        "The effect of the new words is the switch less the control that hears the same "
        "instruction again. That of dropping the queued actions is this control less the one "
        "that hears nothing new. Each is on reaching the new goal, turning to the new object, "
        "and finishing the first task."
    )
    timing = (
        "Steps from the switch until the two hands are 1 cm apart, over the pairs that part. "
        "For the words this is the reaction time. A pair is timed only if its traces are whole and "
        "it shares its sampling noise: a reproducible policy, one seed and one path so far."
    )
    return [
        Table(
            "effects",
            "Counterfactual effects",
            ["arms", "effect", *PAIRED_COLUMNS],
            effects,
            [meaning, PAIRED_NOTE],
            keys=2,
        ),
        Table(
            "reaction_time",
            "Reaction time",
            ["arms", "effect", "pairs", "timed", "parted", "median", "least", "most"],
            reactions,
            [timing],
            keys=2,
        ),
    ]


def _reaction_cells(comparison: GroupComparison) -> list[Cell]:
    gaps = [gap for pair in comparison.matched if (gap := _gap_after_swap(*pair)) is not None]
    steps = [int(np.argmax(gap >= APART)) for gap in gaps if (gap >= APART).any()]
    middle = median(steps) if steps else None
    return [
        *(len(comparison.pairs), len(gaps), len(steps)),
        int(middle) if middle is not None and middle.is_integer() else middle,
        *(min(steps, default=None), max(steps, default=None)),
    ]


def _gap_after_swap(first: Entry, second: Entry) -> np.ndarray | None:
    """The distance between the hands 0, 1, ... steps after the swap, while both episodes last."""
    a, b = first.rated, second.rated
    if not (a and b and a.reproducible and b.reproducible) or (step := first_swap(a)) is None:
        return None
    if step != first_swap(b) or first.plan.policy_seed != second.plan.policy_seed:
        return None
    try:
        ours, theirs = read_paths(first), read_paths(second)
    except InputError:  # The page names the damage, and the effects need no trace.
        return None
    if ours is None or theirs is None:
        return None
    rows = min(len(ours.hand), len(theirs.hand))
    gap = np.linalg.norm(ours.hand[:rows] - theirs.hand[:rows], axis=1)
    return None if gap[: step + 1].any() else gap[step:]
