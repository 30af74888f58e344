"""The drop from the usual wording: in all, by each group column, and for the worst sentences."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from galahad.analysis.groups import flagged
from galahad.analysis.phrasing import count_of, listed
from galahad.analysis.results import GroupedResults
from galahad.analysis.stats import Rate
from galahad.analysis.table import Cell, Table
from galahad.analysis.wordings import MAX_WORST, Rewording, WordingPairs, rewordings_of

EMPTY = "(empty)"
RULES = (
    "A rate is that of completing the last instruction. Intervals are 95 %, clustered by scene: "
    "many wordings on one scene count as one. They don't reach beyond these tasks."
)
DROP = (
    "The drop is usual less reworded, over pairs on one scene; an episode with the usual wording "
    "counts once for each wording beside it."
)


def tables(results: GroupedResults) -> list[Table]:
    found = rewordings_of(results)
    if not found:
        return []
    paired = any(each.usual_group for each in found)
    columns = ["arm", "reworded", *(["usual", "drop"] if paired else []), "scenes"]
    shared = [flag for flag in found[0].group.flags if all(flag in e.group.flags for e in found)]

    def cells(each: Rewording, part: WordingPairs) -> list[Cell]:
        group = flagged(
            each.group.worded, [flag for flag in each.group.flags if flag not in shared]
        )
        beside: list[Cell] = [part.usual, part.drop] if each.usual_group else [None, None]
        return [group, part.rate, *(beside if paired else []), part.counts.scenes]

    parts: dict[str, list[list[Cell]]] = defaultdict(list)
    for each in found:
        for name, part in _named_parts(each):
            parts[name].append([name, *cells(each, part)])
    by_group = [row for rows in parts.values() for row in rows]
    worst = [
        [wording, *cells(each, part), usual]
        for each in found
        for (wording, usual), part in each.failing[:MAX_WORST]
    ]
    notes = [RULES, *([DROP] if paired else []), *map(_basis, found)]
    titles = flagged("Wordings", shared), flagged("The worst sentences", shared)
    ranked, rankings = ["sentence", *columns, "in place of"], [*map(_ranking, found)]
    both = [
        Table("wordings", titles[0], ["group", *columns], by_group, notes, keys=2),
        Table("wordings_worst", titles[1], ranked, worst, rankings, keys=2),
    ]
    return [table for table in both if table.rows]


def _named_parts(each: Rewording) -> Iterator[tuple[str, WordingPairs]]:
    yield "all", each.whole
    for column, parts in each.parts.items():
        yield from ((f"{column}: {value or EMPTY}", part) for value, part in parts.items())


def _basis(each: Rewording) -> str:
    group, whole = each.group, each.whole
    tasks = count_of(len({row.task for row in group.rows}), "task")
    basis = (
        f"{group.plain_label}: {count_of(len(each.sentences), 'sentence')} for the "
        f"{each.applies_to} instruction, scored on {count_of(whole.counts.scenes, 'scene')} of "
        f"{tasks}."
    )
    if each.usual_group and whole.usual.n < whole.rate.n:
        return (
            f"{basis} Only {whole.usual.n} of its {whole.rate.n} scored episodes, on "
            f"{count_of(whole.paired_scenes, 'scene')}, have a partner in the usual wording. "
            "The drop is over those, so it is not the difference of the two rates shown."
        )
    if each.usual_group:
        return f"{basis} The usual wording is {each.usual_group.plain_label}."
    if each.rivals:
        rivals = listed([rival.plain_label for rival in each.rivals])
        return f"{basis} No drop, as several conditions have the usual wording; give one: {rivals}."
    return (
        f"{basis} No drop, as the usual wording was not run. Add probe.usual=true, or run the "
        "same settings with no probe and task.trials=all, and give `galahad report` both folders."
    )


def _ranking(each: Rewording) -> str:
    rates = [part.rate for part in each.sentences.values()]
    rated = sum(rate.n > 0 for rate in rates)
    order = "by drop, then by rate" if each.usual_group else "by rate"
    parts = [
        f"{each.group.plain_label}: {len(each.failing)} of {count_of(rated, 'scored sentence')} "
        f"failed at least once, and {sum(rate.k == 0 < rate.n for rate in rates)} every time. "
        f"Up to {MAX_WORST} are shown, {order}."
    ]
    shown, rest = each.failing[:MAX_WORST], each.failing[MAX_WORST:]
    if tied := sum(part.rank == shown[-1][1].rank for _, part in rest):
        parts.append(f"{tied} more did just as badly as the last, which was drawn from among them.")
    if rated < len(rates):
        parts.append(f"Not ranked, having no scored episode: {len(rates) - rated}.")
    if any(part.counts.scenes == 1 for _, part in shown):
        parts.append("One scene says little of a sentence: raise probe.scenes before quoting one.")
    return " ".join(parts)


def summary(results: GroupedResults) -> list[dict[str, Any]]:
    """The same, for summary.json."""
    return [
        {
            "label": each.group.label,
            "flags": each.group.flags,
            "applies_to": each.applies_to,
            "usual_label": each.usual_group.label if each.usual_group else None,
            "sentences": len(each.sentences),
            "sentences_that_failed": len(each.failing),
            **_part_summary(each.whole),
            "groups": {
                column: {value: _part_summary(part) for value, part in parts.items()}
                for column, parts in each.parts.items()
            },
            "worst": [
                {"sentence": wording, "usual_instruction": usual, **_part_summary(part)}
                for (wording, usual), part in each.failing[:MAX_WORST]
            ],
        }
        for each in rewordings_of(results)
    ]


def _part_summary(part: WordingPairs) -> dict[str, Any]:
    drop = part.drop
    paired = {"pairs": part.usual.n, "scenes": part.paired_scenes}
    return {
        "scenes": part.counts.scenes,
        "reworded": _rate_summary(part.rate),
        "usual": _rate_summary(part.usual),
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
