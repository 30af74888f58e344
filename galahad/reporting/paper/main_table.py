"""The answer as one table: a row for each method or policy, and a column a suite or condition."""

import re
from collections.abc import Iterator, Sequence

from galahad.analysis.by_task import SEEDS_NOTE
from galahad.analysis.comparisons import Condition
from galahad.analysis.groups import EpisodeGroup, flags_of, shared_flags
from galahad.analysis.language import CONTRASTS, OF_SEEDS, LanguageCell
from galahad.analysis.phrasing import and_joined, capitalised, whole_percent
from galahad.analysis.standard import MethodTable, ShownRow
from galahad.analysis.summary import Summary
from galahad.analysis.table import left_out_text, lines_of, one_line
from galahad.records.words import DEEDS
from galahad.reporting.paper.latex import Notes, flag_note, latex_text
from galahad.reporting.paper.tables import Block, Column, latex_table

_OUR = {"y": "our ", "Y": "Our "}
NOT_RUN = ["--"]
UNMATCHED = "The policies in this column were not all given the same episodes and settings."
UNEVEN = "Some pairs of tasks or switch steps were run more often, and those weigh more."
NO_CONTROL = "No control tells stopping from freezing at any new sentence."
STARS = (
    "A lead with no star is not established. With *, it is established for these tasks, and with "
    "**, also by task, for others like them."
)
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


def condition_words(group: EpisodeGroup) -> list[str]:
    """The phrases of its condition's name. A label of the user's is one, and stays as typed."""
    if _is_labelled(group):
        return [group.condition_name]
    suite = group.plan.suite
    phrases = re.split(r', (?!then )(?=(?:[^"]*"[^"]*")*[^"]*$)', as_authors(group.condition_name))
    return [f"on {suite_name(suite)}" if each == f"on {suite}" else each for each in phrases]


def main_table(summary: Summary) -> str:
    notes = Notes()
    tables, conditions, language = summary.answer_tables, summary.other_conditions, summary.language
    if language.is_shown and all(not (each.headings[2:] or each.cited) for each in tables):
        tables, conditions = [], summary.conditions  # On one suite, they fit side by side.
    conditions = [each for each in language.conditions if each in conditions]
    blocks = [_methods_block(table, notes) for table in tables]
    kinds = list(filter(None, (conditions, summary.controls)))
    blocks += [_block(summary, conditions, notes) for conditions in kinds]
    suites = dict.fromkeys(suite_name(group.plan.suite) for group in summary.groups)
    caption = f"Results on {and_joined(suites)}."
    caption += "".join(f" {each}" for each in dict.fromkeys(n for t in tables for n in t.notes))
    cells = [c for row in language.rows.values() for k, c in row.items() if k in conditions]
    has_seeds = any(each.groups[1:] for each in cells)
    if kinds and not (has_seeds and all(each.groups[1:] for each in cells)):
        caption += (
            f" Each entry{' with brackets' if tables or has_seeds else ''} is a percentage with "
            "its 95% interval, clustered by scene. Below it is the count of scored episodes."
        )
    if has_seeds:
        caption += f" {SEEDS_NOTE} {OF_SEEDS}"
    if any(each.contrasts for each in cells):
        caption += f" {CONTRASTS} {STARS}"
    if any(NOT_RUN in column.cells for block in blocks for column in block.columns):
        caption += f" A dash marks what {'has no figure' if tables else 'was not run'}."
    unlike = [each for table in summary.answer_tables for each in table.warnings]
    said = as_authors(" ".join([*unlike, *summary.differences]))
    differences = [latex_text(said)] if said else []
    return latex_table("main", latex_text(caption), blocks, [*notes.lines, *differences])


def _methods_block(table: MethodTable, notes: Notes) -> Block:
    def name(row: ShownRow) -> list[str]:
        if not row.cited:
            return [latex_text(row.name) + notes.mark(_flag_notes(row.flags, row.groups))]
        source = [f"From {row.cited.source}."] if row.cited.source else []
        return [latex_text(f"{row.name} (cited)") + notes.mark(source)]

    def cell(row: ShownRow, heading: str) -> list[str]:
        figure, remark = row.cells[heading], row.remarks.get(heading)
        text = latex_text(one_line(figure)) if figure else NOT_RUN[0]
        return [text + notes.mark([f"{capitalised(remark)}."] if remark else [])]

    rows = table.shown
    columns = [Column("Method", [name(row) for row in rows], is_text=True)]
    columns += [Column(latex_text(h), [cell(row, h) for row in rows]) for h in rows[0].cells]
    columns += [Column("Seeds", [[row.seeds or ""] for row in rows])]
    return Block(columns, title=latex_text(table.title))


def _block(summary: Summary, conditions: Sequence[Condition], notes: Notes) -> Block:
    rows = summary.language.rows
    of_policy = {
        name: [group for each in conditions if each in cells for group in cells[each].groups]
        for name, cells in rows.items()
    }
    flags = {name: shared_flags(own) for name, own in of_policy.items() if own}
    names = [
        [latex_text(name) + notes.mark(_flag_notes(shared, of_policy[name]))]
        for name, shared in flags.items()
    ]
    columns = [Column("Method" if summary.language.has_seeds else "Policy", names, is_text=True)]
    curves = [each.curve for each in summary.matrices if each.is_uneven]
    uneven = [each for each in conditions if any(group in curves for group in each.groups)]
    title, headings = _headings(conditions, uneven)
    for heading, condition in zip(headings, conditions, strict=True):
        caveats = [UNMATCHED] * (condition in summary.language.unmatched)
        caveats += [UNEVEN] * (condition in uneven)
        marked = latex_text(heading) + notes.mark(caveats)
        cells = [
            _cell(rows[name][condition], shared, notes) if condition in rows[name] else NOT_RUN
            for name, shared in flags.items()
        ]
        columns.append(Column(marked, cells))
    return Block(columns, title=latex_text(title))


def _headings(
    conditions: Sequence[Condition], uneven: Sequence[Condition]
) -> tuple[str, list[str]]:
    """What all of the columns have in common is said once, in the title above them."""
    groups = [condition.groups[0] for condition in conditions]
    phrases = [condition_words(group) for group in groups]
    shared = [each for each in phrases[0] if all(each in others for others in phrases)]
    if any(len(own) == len(shared) for own in phrases):
        shared = shared[1:]  # Each column keeps something to be called by.
    deeds = [DEEDS[group.kind].words for group in groups]
    is_one_deed = len(set(deeds)) == 1
    headings = []
    for condition, group, own, deed in zip(conditions, groups, phrases, deeds, strict=True):
        name = ", ".join(each for each in own if each not in shared)
        if not _is_labelled(group):
            name = capitalised(name.removeprefix("on "))
            is_even = condition not in uneven
            name += " (steerability)" * (group.is_matrix and len(group.steps) > 1 and is_even)
        headings.append(name if is_one_deed else f"{name}: {deed}")
    what = f"{deeds[0]} (%)" if is_one_deed else "share of episodes (%)"
    title = f"Controls: {what}" if groups[0].is_control else capitalised(what)
    return ", ".join([title, *shared]), headings


def _cell(own: LanguageCell, said: Sequence[str], notes: Notes) -> list[str]:
    """`said` are the flags that its policy's name has already."""
    flags = [flag for flag in flags_of(own.groups) if flag not in said]
    marks = notes.mark([*_flag_notes(flags, own.groups), *[NO_CONTROL] * bool(own.remarks)])
    contrasts = [
        latex_text(re.sub("^-", "\N{MINUS SIGN}", each.lead))
        + "*" * (each.is_established + each.is_established_by_task)
        for each in own.contrasts
    ]
    if own.groups[1:]:
        mean, *more = map(latex_text, lines_of(own.figure))
        return [mean + marks, *more, *contrasts]
    rate = own.groups[0].success_rate
    cell = [f"none scored{marks}"]
    if rate.n:
        share, low, high = map(whole_percent, (rate.k / rate.n, rate.low, rate.high))
        cell = [f"{share}{marks} [{low}, {high}]", f"{rate.k} of {rate.n}"]
    if rate.left_out:
        why = notes.mark([f"{capitalised(left_out_text(rate))}."])
        cell.append(f"{rate.n_left_out} left out{why}")
    return cell + contrasts


def _flag_notes(flags: Sequence[str], groups: Sequence[EpisodeGroup]) -> Iterator[str]:
    """A paper's reader has no report to look a caveat up in, so it is spelled out."""
    yield from (flag_note(flag) for flag in flags if flag != "caveat")
    for group in groups if "caveat" in flags else ():
        for caveat in (each for run in group.runs for each in run.manifest.caveats):
            yield (
                caveat
                if len(groups) == 1
                else f"{group.policy_name}, {group.condition_name}: {caveat}"
            )


def _is_labelled(group: EpisodeGroup) -> bool:
    """A name that was given only to set the order is still galahad's own."""
    return any(name != text == group.condition_name for name, text in group.naming.labels.items())
