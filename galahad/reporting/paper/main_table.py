"""The answer as one table: a row for each policy, and a column for each suite or protocol."""

import re
from collections.abc import Iterator, Sequence

from galahad.analysis.answer import Answer, Condition, Line
from galahad.analysis.comparisons import compare_groups
from galahad.analysis.groups import EpisodeGroup, shared_flags
from galahad.analysis.phrasing import and_joined, capitalised, whole_percent
from galahad.analysis.steerability import matrices_of
from galahad.analysis.table import left_out_text
from galahad.reporting import findings
from galahad.reporting.glossary import DEEDS
from galahad.reporting.paper.latex import Notes, flag_note, latex_text
from galahad.reporting.paper.tables import Block, Column, latex_table

_OUR = {"y": "our ", "Y": "Our "}
NOT_RUN = ["--"]
UNMATCHED = "The policies in this column were not all given the same episodes and settings."
UNEVEN = "Some pairs of tasks or switch steps were run more often, and those weigh more."
_SUITES = {
    "libero_spatial": "LIBERO-Spatial",
    "libero_object": "LIBERO-Object",
    "libero_goal": "LIBERO-Goal",
    "libero_10": "LIBERO-10",
    "libero_90": "LIBERO-90",
}


def suite_name(suite: str) -> str:
    return _SUITES.get(suite, suite)


def as_authors(text: str) -> str:
    """A report speaks to its user, and a paper speaks for them."""
    return re.sub(r"\b([Yy])our (?=wordings|own file)", lambda m: _OUR[m[1]], text)


def condition_words(line: Line) -> list[str]:
    """The phrases of its condition's name. A label of the user's is one, and stays as typed."""
    if _is_labelled(line):
        return [line.condition]
    suite = line.group.plan.suite
    phrases = re.split(r', (?!then )(?=(?:[^"]*"[^"]*")*[^"]*$)', as_authors(line.condition))
    return [f"on {suite_name(suite)}" if each == f"on {suite}" else each for each in phrases]


def main_table(answer: Answer) -> str:
    notes = Notes()
    kinds = (answer.conditions, answer.controls)
    blocks = [_block(answer, conditions, notes) for conditions in kinds if conditions]
    suites = dict.fromkeys(suite_name(line.group.plan.suite) for line in answer.lines)
    caption = (
        f"Results on {and_joined(suites)}. Each entry is a percentage with its 95% interval, "
        "clustered by scene. Below it is the count of scored episodes."
    )
    if any(NOT_RUN in column.cells for block in blocks for column in block.columns):
        caption += " A dash marks what was not run."
    said = as_authors(" ".join(findings.differences(answer)))
    differences = [latex_text(said)] if said else []
    return latex_table("main", latex_text(caption), blocks, [*notes.lines, *differences])


def _block(answer: Answer, conditions: Sequence[Condition], notes: Notes) -> Block:
    lines = [line for condition in conditions for line in condition.lines]
    of_policy = {name: [each for each in lines if each.policy == name] for name in answer.policies}
    flags = {name: shared_flags([e.group for e in own]) for name, own in of_policy.items() if own}
    names = [
        [latex_text(name) + notes.mark(_flag_notes(shared, of_policy[name]))]
        for name, shared in flags.items()
    ]
    title, headings = _headings(conditions)
    columns = [Column("Policy", names, is_text=True)]
    uneven = [each.curve for each in matrices_of(answer.results) if each.is_uneven]
    for heading, condition in zip(headings, conditions, strict=True):
        arms = [line.group for line in condition.lines]
        doubts = [UNMATCHED] * (not _are_matched(arms)) + [UNEVEN] * any(a in uneven for a in arms)
        marked = latex_text(heading) + notes.mark(doubts)
        line_of = {line.policy: line for line in condition.lines}
        cells = [
            _cell(line_of[name], shared, notes) if name in line_of else NOT_RUN
            for name, shared in flags.items()
        ]
        columns.append(Column(marked, cells))
    return Block(columns, title=latex_text(title))


def _are_matched(arms: Sequence[EpisodeGroup]) -> bool:
    """Whether all were given the same episodes, so that their whole rates can be compared."""
    matched = {
        arm
        for each in compare_groups(arms)[0]
        if len(each.matched) == len(each.first.entries) == len(each.second.entries)
        for arm in (each.first, each.second)
    }
    return len(arms) == 1 or matched == set(arms)


def _headings(conditions: Sequence[Condition]) -> tuple[str, list[str]]:
    """What all of the columns have in common is said once, in the title above them."""
    lines = [condition.lines[0] for condition in conditions]
    phrases = [condition_words(line) for line in lines]
    shared = [each for each in phrases[0] if all(each in others for others in phrases)]
    if any(len(own) == len(shared) for own in phrases):
        shared = shared[1:]  # Each column keeps something to be called by.
    deeds = [DEEDS[line.kind].words for line in lines]
    is_one_deed = len(set(deeds)) == 1
    headings = []
    for line, own, deed in zip(lines, phrases, deeds, strict=True):
        name = ", ".join(each for each in own if each not in shared)
        if not _is_labelled(line):
            name = capitalised(name.removeprefix("on "))
            name += " (steerability)" * (line.group.is_matrix and len(line.group.steps) > 1)
        headings.append(name if is_one_deed else f"{name}: {deed}")
    what = f"{deeds[0]} (%)" if is_one_deed else "share of episodes (%)"
    title = f"Controls: {what}" if lines[0].is_control else capitalised(what)
    return ", ".join([title, *shared]), headings


def _cell(line: Line, said: Sequence[str], notes: Notes) -> list[str]:
    """`said` are the flags that its policy's name has already."""
    rate = line.rate
    marks = notes.mark(_flag_notes([flag for flag in line.group.flags if flag not in said], [line]))
    cell = [f"none scored{marks}"]
    if rate.n:
        share, low, high = map(whole_percent, (rate.k / rate.n, rate.low, rate.high))
        cell = [f"{share}{marks} [{low}, {high}]", f"{rate.k} of {rate.n}"]
    if rate.left_out:
        why = notes.mark([f"{capitalised(left_out_text(rate))}."])
        cell.append(f"{rate.n_left_out} left out{why}")
    return cell


def _flag_notes(flags: Sequence[str], lines: Sequence[Line]) -> Iterator[str]:
    """A paper's reader has no report to look a caveat up in, so it is spelled out."""
    yield from (flag_note(flag) for flag in flags if flag != "caveat")
    for line in lines if "caveat" in flags else ():
        for caveat in (each for run in line.group.runs for each in run.manifest.caveats):
            yield caveat if len(lines) == 1 else f"{line.policy}, {line.condition}: {caveat}"


def _is_labelled(line: Line) -> bool:
    """A name that was given only to set the order is still galahad's own."""
    return any(name != text == line.condition for name, text in line.group.naming.labels.items())
