"""The answer in one paragraph, for places that have room for no more."""

from collections.abc import Iterator

from galahad.analysis.answer import Answer, Condition
from galahad.analysis.episodes import Counts
from galahad.analysis.phrasing import count_of
from galahad.analysis.results import GroupedResults
from galahad.reporting import sentences

MAX_GROUPS_NAMED = 4


def headline(results: GroupedResults) -> str:
    """The first few lines of the answer. Controls are given only where there is nothing else."""
    if not results.counts.n:
        planned = count_of(results.counts.planned, "planned episode")
        parts = filter(None, [planned, results.counts.left_out()])
        return f"There is no rate to give: {'; '.join(parts)}."
    answer = Answer(results)
    conditions = answer.conditions or answer.controls
    lines = [line for condition in conditions for line in condition.lines]
    said: list[str] = []
    room = MAX_GROUPS_NAMED
    for condition in conditions:
        if said and len(condition.lines) > room:
            break
        said += _sentences(condition, MAX_GROUPS_NAMED)
        room = max(room - len(condition.lines), 0)
    if rest := lines[MAX_GROUPS_NAMED - room :]:
        left_out = Counts.of([entry for line in rest for entry in line.group.entries]).left_out()
        more = f"The report has {count_of(len(rest), 'more result')}"
        said.append(f"{more} ({left_out})." if left_out else f"{more}.")
    return " ".join(said)


def _sentences(condition: Condition, most: int) -> Iterator[str]:
    is_control = condition.lines[0].is_control
    yield sentences.heading(condition) + (" (a control):" if is_control else ":")
    yield from map(sentences.line_sentence, condition.lines[:most])
    if len(condition.lines) == 2 and not is_control:
        yield from map(sentences.contrast_sentence, condition.contrasts)
