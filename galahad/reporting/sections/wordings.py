"""The drop from the usual wording: in all, by each group column, and for the worst sentences."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from galahad.analysis.arms import flagged
from galahad.analysis.caveats import count_of, listed
from galahad.analysis.results import Results
from galahad.analysis.stats import Rate
from galahad.analysis.table import Cell, Table
from galahad.analysis.wordings import MAX_WORST, Group, Reworded, rewordings_of

EMPTY = "(empty)"
RULES = (
    "A rate is that of completing the last instruction. Intervals are 95 %, clustered by scene: "
    "many wordings on one scene count as one. They don't reach beyond these tasks."
)
DROP = (
    "The drop is usual less reworded, over pairs on one scene; an episode with the usual wording "
    "counts once for each wording beside it."
)


def tables(results: Results) -> list[Table]:
    found = rewordings_of(results)
    if not found:
        return []
    paired = any(each.usual_arm for each in found)
    columns = ["arm", "reworded", *(["usual", "drop"] if paired else []), "scenes"]
    shared = [flag for flag in found[0].arm.flags if all(flag in e.arm.flags for e in found)]

    def cells(each: Reworded, group: Group) -> list[Cell]:
        arm = flagged(each.arm.worded, [flag for flag in each.arm.flags if flag not in shared])
        beside: list[Cell] = [group.usual, group.drop] if each.usual_arm else [None, None]
        return [arm, group.rate, *(beside if paired else []), group.counts.scenes]

    groups: dict[str, list[list[Cell]]] = defaultdict(list)
    for each in found:
        for name, group in _named_groups(each):
            groups[name].append([name, *cells(each, group)])
    by_group = [row for rows in groups.values() for row in rows]
    worst = [
        [wording, *cells(each, group), usual]
        for each in found
        for (wording, usual), group in each.failing[:MAX_WORST]
    ]
    notes = [RULES, *([DROP] if paired else []), *map(_basis, found)]
    titles = flagged("Wordings", shared), flagged("The worst sentences", shared)
    ranked, rankings = ["sentence", *columns, "in place of"], [*map(_ranking, found)]
    both = [
        Table("wordings", titles[0], ["group", *columns], by_group, notes, keys=2),
        Table("wordings_worst", titles[1], ranked, worst, rankings, keys=2),
    ]
    return [table for table in both if table.rows]


def _named_groups(each: Reworded) -> Iterator[tuple[str, Group]]:
    yield "all", each.whole
    for column, groups in each.groups.items():
        yield from ((f"{column}: {value or EMPTY}", group) for value, group in groups.items())


def _basis(each: Reworded) -> str:
    arm, whole = each.arm, each.whole
    tasks = count_of(len({row.task for row in arm.rows}), "task")
    basis = (
        f"{arm.plain_label}: {count_of(len(each.sentences), 'sentence')} for the {each.applies_to} "
        f"instruction, scored on {count_of(whole.counts.scenes, 'scene')} of {tasks}."
    )
    if each.usual_arm and whole.usual.n < whole.rate.n:
        return (
            f"{basis} Only {whole.usual.n} of its {whole.rate.n} scored episodes, on "
            f"{count_of(whole.paired_scenes, 'scene')}, have a partner in the usual wording. "
            "The drop is over those, so it is not the difference of the two rates shown."
        )
    if each.usual_arm:
        return f"{basis} The usual wording is {each.usual_arm.plain_label}."
    if each.rivals:
        rivals = listed([rival.plain_label for rival in each.rivals])
        return f"{basis} No drop, as several conditions have the usual wording; give one: {rivals}."
    return (
        f"{basis} No drop, as the usual wording was not run. Add probe.usual=true, or run the "
        "same settings with no probe and task.trials=all, and give `galahad report` both folders."
    )


def _ranking(each: Reworded) -> str:
    rates = [group.rate for group in each.sentences.values()]
    rated = sum(rate.n > 0 for rate in rates)
    order = "by drop, then by rate" if each.usual_arm else "by rate"
    parts = [
        f"{each.arm.plain_label}: {len(each.failing)} of {count_of(rated, 'scored sentence')} "
        f"failed at least once, and {sum(rate.k == 0 < rate.n for rate in rates)} every time. "
        f"Up to {MAX_WORST} are shown, {order}."
    ]
    shown, rest = each.failing[:MAX_WORST], each.failing[MAX_WORST:]
    if tied := sum(group.rank == shown[-1][1].rank for _, group in rest):
        parts.append(f"{tied} more did just as badly as the last, which was drawn from among them.")
    if rated < len(rates):
        parts.append(f"Not ranked, having no scored episode: {len(rates) - rated}.")
    if any(group.counts.scenes == 1 for _, group in shown):
        parts.append("One scene says little of a sentence: raise probe.scenes before quoting one.")
    return " ".join(parts)


def summary(results: Results) -> list[dict[str, Any]]:
    """The same, for summary.json."""
    return [
        {
            "label": each.arm.label,
            "flags": each.arm.flags,
            "applies_to": each.applies_to,
            "usual_label": each.usual_arm.label if each.usual_arm else None,
            "sentences": len(each.sentences),
            "sentences_that_failed": len(each.failing),
            **_group_summary(each.whole),
            "groups": {
                column: {value: _group_summary(group) for value, group in groups.items()}
                for column, groups in each.groups.items()
            },
            "worst": [
                {"sentence": wording, "usual_instruction": usual, **_group_summary(group)}
                for (wording, usual), group in each.failing[:MAX_WORST]
            ],
        }
        for each in rewordings_of(results)
    ]


def _group_summary(group: Group) -> dict[str, Any]:
    drop = group.drop
    paired = {"pairs": group.usual.n, "scenes": group.paired_scenes}
    return {
        "scenes": group.counts.scenes,
        "reworded": _rate_summary(group.rate),
        "usual": _rate_summary(group.usual),
        "drop": drop and {"value": drop.value, "low": drop.low, "high": drop.high, **paired},
    }


def _rate_summary(rate: Rate) -> dict[str, Any]:
    return {
        "k": rate.k,
        "n": rate.n,
        "rate": rate.value,
        "clustered": [rate.low, rate.high] if rate.n else None,
        "left_out": dict(rate.left_out),
        "if_all_failed": rate.if_all_failed,
    }
