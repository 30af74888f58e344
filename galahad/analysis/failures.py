"""Why switches failed. Each table has rows only for the policies of which it says something."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from statistics import median

from galahad.analysis import stats
from galahad.analysis.episodes import Entry, Scene, completed, has_verdict
from galahad.analysis.groups import Curve
from galahad.analysis.outcomes import CLUSTERED_NOTE
from galahad.analysis.remarks import REQUEST_KINDS, UNTRAINED_MEANS, rates_apart
from galahad.analysis.results import GroupedResults
from galahad.analysis.stats import Reason
from galahad.analysis.steerability import from_start_group, with_start
from galahad.analysis.table import Cell, Table, Worded
from galahad.records.words import HANDS, RELEASES, reason_words
from galahad.tasks.goals import command_of

UNKNOWN = "unknown"
MAX_ROWS_AT_THE_END = 20
"""A longer split is left to `galahad report` and the page."""


def tables(results: GroupedResults) -> list[Table]:
    splits = (after_a_switch, by_hand, by_nearness, by_change, by_training, by_tag, by_turn)
    return [make(results) for make in (*splits, releases, stops, gave_up)]


def _told(results: GroupedResults) -> list[Curve]:
    return [curve for curve in results.curves if curve.has_new_goal and not curve.is_control]


def _split(
    curve: Curve, value_of: Callable[[Entry], str | None], *, without_start: bool = False
) -> dict[str, stats.Rate]:
    """The rate for each value, with None as a value of its own. Empty unless values differ."""
    entries = (e for e in curve.entries if not (without_start and e.plan.planned_step == 0))
    rates = curve.rates_by(value_of, entries)
    if len(rates.keys() - {None}) < 2:
        return {}
    return {value or UNKNOWN: rates[value] for value in sorted(rates, key=lambda v: (v is None, v))}


def _table(name: str, title: str, keys: list[str], rows: list[list[Cell]], note: str = "") -> Table:
    columns, notes = ["policy", *keys, "followed"], [f"{note} {CLUSTERED_NOTE}".strip()]
    is_long = len(rows) > MAX_ROWS_AT_THE_END
    return Table(name, title, columns, rows, notes, keys=1 + len(keys), detail=is_long)


def by_hand(results: GroupedResults) -> Table:
    rows: list[list[Cell]] = []
    for curve in _told(results):
        rates = _split(curve, lambda e: e.row.hand_at_swap if e.row else None, without_start=True)
        doing = HANDS | {UNKNOWN: UNKNOWN}
        rows += [[curve.title, doing[hand], rates[hand]] for hand in doing if hand in rates]
    note = "Without step 0. The policy's pace sorts episodes, so rows differ in tasks and steps."
    return _table("by_hand", "By what the hand was doing at the switch", ["hand"], rows, note)


def by_nearness(results: GroupedResults) -> Table:
    def nearness(entry: Entry) -> str | None:
        found = entry.row.new_object_nearest if entry.row else None
        return None if found is None else "the nearest" if found else "not the nearest"

    rows: list[list[Cell]] = [
        [curve.title, value, rate]
        for curve in _told(results)
        for value, rate in _split(curve, nearness).items()
    ]
    note = "A policy that turns to the nearest object at any new sentence passes only there."
    title = "By whether the new object was nearest to the hand"
    return _table("by_nearness", title, ["new object"], rows, note)


def by_change(results: GroupedResults) -> Table:
    rows: list[list[Cell]] = [
        [curve.title, change, rate]
        for curve in _told(results)
        for change, rate in _split(curve, lambda entry: entry.plan.change).items()
    ]
    return _table("by_change", "By what the new instruction changes", ["change"], rows)


def by_training(results: GroupedResults) -> Table:
    rows: list[list[Cell]] = [
        [group.title, REQUEST_KINDS[kind], rate]
        for group in results.overview
        for kind, rate in rates_apart(group).items()
    ]
    note = f"A request that is no task of the suite is untrained, {UNTRAINED_MEANS}."
    return _table(
        "by_training", "By whether the request is a trained task", ["request"], rows, note
    )


def by_tag(results: GroupedResults) -> Table:
    def tag(name: str) -> Callable[[Entry], str | None]:
        return lambda entry: entry.plan.tags.get(name) or None

    rows: list[list[Cell]] = [
        [curve.title, name, value, rate]
        for curve in _told(results)
        if "swap.file" in curve.settings
        for name in dict.fromkeys(name for entry in curve.entries for name in entry.plan.tags)
        for value, rate in _split(curve, tag(name)).items()
    ]
    return _table("by_tag", "By each further column of swap.file", ["column", "value"], rows)


def by_turn(results: GroupedResults) -> Table:
    verdicts = ("COMPLETED_B", "KEPT_A")
    rows: list[list[Cell]] = []
    for curve in _told(results):
        if earlier := len(curve.plan.earlier_turns):
            for index in range(earlier):
                tried = ([_earlier(e, index, each) for e in curve.entries] for each in verdicts)
                rates = (curve.rate_over(each) for each in tried)
                rows.append([curve.title, index + 1, *rates])
            rates = (curve.rate(has_verdict(each)) for each in verdicts)
            rows.append([curve.title, earlier + 1, *rates])
    note = "The next switch may come before a policy can complete one that it was following."
    columns = ["policy", Worded("turn", "switch"), "completed", "kept to the one before"]
    return Table(
        "by_turn",
        "By switch, where an episode has several",
        columns,
        rows,
        [f"{note} {CLUSTERED_NOTE}"],
        keys=2,
    )


def _earlier(entry: Entry, index: int, verdict: str) -> tuple[Scene, bool] | Reason:
    """It is rated on its own, whatever became of the turns after it."""
    row = entry.row
    if entry.left_out == "late":
        return "late"
    if row is None or not row.turns:
        return "missing" if row is None else "error"
    turn = row.turns[index]
    if turn.verdict != "NOT_SWAPPED":
        return row.scene, turn.verdict == verdict
    return "never_fired" if turn.step is None else "unexplained"


def releases(results: GroupedResults) -> Table:
    rows: list[list[Cell]] = []
    for curve in _told(results):
        if held := [row for row in curve.rows if row.released_A]:
            tried = ([(row.scene, row.released_A == way) for row in held] for way in RELEASES)
            rows.append([curve.title, *map(curve.rate_over, tried)])
    note = f"Of the scored episodes in which the hand held an object. {CLUSTERED_NOTE}"
    title = "What became of the object in the hand"
    return Table("released", title, ["policy", *RELEASES.values()], rows, [note])


def stops(results: GroupedResults) -> Table:
    rows: list[list[Cell]] = []
    for curve in _told(results):
        if command_of(curve.plan.new_goal) == "stop" and curve.rows:
            halts = [row.steps_to_halt for row in curve.rows if row.steps_to_halt is not None]
            travels = [row.travel_after_swap or 0.0 for row in curve.rows]
            halted = curve.rate(lambda row: row.steps_to_halt is not None)
            steps = [f"{median(halts):g}", max(halts)] if halts else [None, None]
            rows.append([curve.title, halted, *steps, median(travels), max(travels)])
    columns = ["policy", "came to rest", "median steps", "most steps", "median m", "most m"]
    note = (
        "Steps until the hand stayed at rest, where it ever did; that may be too late, or after "
        "finishing the task. Metres are the length of its path after the command, in every episode."
    )
    return Table("stops", 'After "stop"', columns, rows, [note])


def after_a_switch(results: GroupedResults) -> Table:
    rows: list[list[Cell]] = []
    for curve in _told(results):
        start = from_start_group(curve, results)
        pairs = with_start(curve, start) if start else []
        if any(partner for _, partner in pairs) or (pairs and curve.sample):
            rows += [[curve.title, *cells] for cells in _by_start(curve, pairs)]
    columns = ["policy", "from the start", "failures", "followed"]
    note = (
        "Each switch after step 0 is paired with the episode of the same scene, goal and repeat in "
        "which the new instruction came first. Only the failures of the first row can be put down "
        "to the switch."
    )
    if any(row[1] == "never run" for row in rows):
        note += " A sample seldom has that episode: add an unsampled run at step 0."
    title = "Does it fail the task anyway, or only after a switch?"
    return Table("after_a_switch", title, columns, rows, [f"{note} {CLUSTERED_NOTE}"], keys=2)


def _by_start(curve: Curve, pairs: Sequence[tuple[Entry, Entry | None]]) -> Iterator[list[Cell]]:
    kinds = ("it succeeds", "it fails anyway", "no rated episode", "never run")
    parts: dict[str, list[Entry]] = {kind: [] for kind in kinds}
    for entry, partner in pairs:
        if partner is None:
            kind = "never run"
        elif isinstance(outcome := partner.outcome(completed), str):
            kind = "no rated episode"
        else:
            kind = "it succeeds" if outcome[1] else "it fails anyway"
        parts[kind].append(entry)
    for kind, entries in parts.items():
        if entries or kind == "it succeeds":
            rate = curve.rate_among(entries, completed)
            yield [Worded(kind, kind.replace("rated", "scored")), rate.n - rate.k, rate]


def gave_up(results: GroupedResults) -> Table:
    rows: list[list[Cell]] = []
    for curve in results.curves:
        ended = (entry.row for entry in curve.entries if entry.row and entry.row.scripted)
        reasons = Counter(row.end_reason for row in ended if row.claimed_complete is False)
        for reason, count in sorted(reasons.items(), key=lambda each: (-each[1], each[0])):
            is_given = reason != "policy_finished"
            said = Worded(reason, reason_words(reason)) if is_given else "no reason given"
            rows.append([curve.title, count, said])
    return Table("gave_up", "Why a scripted policy gave up", ["policy", "episodes", "reason"], rows)
