"""What stands around the rates in a brief answer: differences, controls, causes and warnings.

Each function gives sentences, the most important first, and pools conditions to keep them few.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from galahad.analysis import stages
from galahad.analysis.answer import Answer, Contrast, Line
from galahad.analysis.caveats import notes_of, warnings_of
from galahad.analysis.comparisons import compare_groups
from galahad.analysis.episodes import Counts, Entry, completed, failure_of, reached_old_goal
from galahad.analysis.nearest import nearest_remarks
from galahad.analysis.phrasing import and_joined, count_of
from galahad.analysis.replays import Replays
from galahad.analysis.stats import Rate, rate_over
from galahad.analysis.steerability import UNEVEN, matrices_of
from galahad.analysis.table import left_out_text
from galahad.analysis.untrained import untrained_remarks
from galahad.analysis.wordings import rewordings_of
from galahad.analysis.worst_case import is_established
from galahad.reporting import sentences
from galahad.reporting.glossary import DEEDS, FAILURES, FIELDS
from galahad.verifiers.checks import read_live

CONTROLS = "Controls, never told the new instruction"
NO_STOP_CONTROL = (
    "nothing here tells stopping from freezing at any new sentence; swap.control=true does"
)
MAX_CONTRASTS_SPELLED_OUT = 3
READ_WITH_A_PROBE = {"swap2": "obeyed_name", "nonsense": "reached", "reach": "reached"}
"""The field that the battery's scorecard is read by, where that is not the goal."""


def job_line(answer: Answer) -> str:
    """How one job of a sweep did, for someone who watches the sweep."""
    lines = [line for line in answer.lines if not line.is_control] or answer.lines
    if len(lines) == 1 and lines[0].rate.n:
        return f"Done: it {DEEDS[lines[0].kind].words} in {_count(lines[0].rate)}."
    counts = answer.results.counts
    scored = f"{counts.n} of {counts.planned} episodes scored"
    return f"Done: {'; '.join(filter(None, [scored, counts.left_out()]))}."


def remarks_on(line: Line, answer: Answer) -> Iterator[str]:
    """What belongs under a line's rate. First is what that leaves out."""
    if line.rate.left_out:
        yield left_out_text(line.rate)
    yield from untrained_remarks(line.group)
    yield from nearest_remarks(line.group)
    if line.kind == "stop" and all(each.kind != "reworded" for each in answer.controls_of(line)):
        yield NO_STOP_CONTROL
    if replays := Replays.of(line.group.entries).words():
        yield replays
    if field := READ_WITH_A_PROBE.get(line.group.plan.probe):
        rate = line.group.rate(lambda row: getattr(row, field))
        if rate.n and rate.n == line.rate.n:
            yield f"{FIELDS[field].words} in {rate.k} of {rate.n}"
    for matrix in matrices_of(answer.results) if line.group.is_matrix else ():
        if matrix.curve is line.group and len(line.group.steps) > 1:
            start = matrix.rates.get("from_start")
            ceiling = f"; told from the start, {_count(start)}" if start and start.n else ""
            yield f"this is its steerability{ceiling}"
        if matrix.curve is line.group and matrix.is_uneven:
            yield UNEVEN


def _count(rate: Rate) -> str:
    return f"{rate.k} of {rate.n}" + (f" ({left_out_text(rate)})" if rate.left_out else "")


def differences(answer: Answer) -> list[str]:
    """Between policies under like conditions, then from the usual wording and from controls."""
    of_policies = [each for condition in answer.conditions for each in condition.contrasts]
    return [
        *_briefly(of_policies, is_placed=len(answer.conditions) > 1),
        *_briefly(answer.rewordings, is_placed=len(answer.conditions) > 2),
        *_effects(answer.effects),
    ]


def _briefly(contrasts: Sequence[Contrast], is_placed: bool) -> Iterator[str]:
    """Where they are many, each pair's conditions are counted. `is_placed` names the condition."""
    pairs: dict[tuple[str, str], list[Contrast]] = defaultdict(list)
    for each in contrasts:
        pairs[each.first.policy, each.second.policy].append(each)
    for same in pairs.values():
        if len(same) > 1 and len(contrasts) > MAX_CONTRASTS_SPELLED_OUT:
            yield sentences.contrasts_sentence(same)
            continue
        for each in same:
            sentence = sentences.contrast_sentence(each)
            yield (
                f"{sentences.condition_heading(each.first)}. {sentence}" if is_placed else sentence
            )


def _effects(effects: Sequence[Contrast]) -> Iterator[str]:
    """Of the new words, in one sentence for all policies."""
    if len(effects) < 2:
        yield from map(sentences.contrast_sentence, effects)
        return
    tried = Counter(each.first.policy for each in effects)
    shown = Counter(each.first.policy for each in effects if is_established(each))
    if not shown:
        few = sentences.why_none(effects)
        yield f"No switch has an established difference from its control{few}."
        return
    counts = (f"{policy} in {shown[policy]} of {count}" for policy, count in tried.items())
    yield (
        "That the switch differs from its control is established for "
        f"{and_joined(counts)} conditions."
    )


def controls(answer: Answer) -> dict[str, str]:
    """For each policy, over all of its controls that were never told the new instruction."""
    said = {}
    for policy in answer.policies:
        lines = (each for each in answer.lines if (each.policy, each.kind) == (policy, "control"))
        if not (entries := [entry for line in lines for entry in line.group.entries]):
            continue
        new, first = (
            rate_over((entry.outcome(test) for entry in entries), clustered=False)
            for test in (completed, reached_old_goal)
        )
        parts = [
            f"{new.k} of {new.n} reached the new goal" if new.n else "",
            f"{first.k} of {first.n} finished the first task" if first.n else "",
            Counts.of(entries).left_out(),
        ]
        said[policy] = f"{policy}: {'; '.join(filter(None, parts))}"
    return said


def causes(answer: Answer) -> list[str]:
    """Why episodes failed, for each policy over all of its conditions."""
    stalls, said = [], []
    for policy in answer.policies:
        lines = [each for each in answer.lines if each.policy == policy and not each.is_control]
        stall = next(filter(None, (stages.stall_of(line.group) for line in lines)), None)
        stalls += [stall] if stall else []
        failed: dict[str, list[Entry]] = defaultdict(list)
        for entry in (entry for line in lines for entry in line.group.entries):
            if (code := failure_of(entry)) and code != "reported_failure":  # That is no cause.
                failed[code].append(entry)
        if failed:
            said.append(f"{policy}: {_failures(failed, with_stage=not stall)}")
    if stalls:
        stalls.insert(1, stages.ADVICE)
    return [*stalls, *said, *_worst_wordings(answer)]


def _failures(failed: dict[str, list[Entry]], with_stage: bool) -> str:
    parts = []
    for code, count in Counter({code: len(each) for code, each in failed.items()}).most_common():
        rows = [entry.row for entry in failed[code] if entry.row]
        details = []
        # One that kept to the first instruction never set out for the target.
        if with_stage and code not in ("KEPT_A", "untold"):
            with_stage = False
            details.append(stages.usual_stall([r.stage_reached for r in rows if r.stage_reached]))
        if code != "false_claim" and (claims := sum(bool(row.claimed_complete) for row in rows)):
            details.append(f"{claims} {FIELDS['claimed_complete'].words}")
        detail = "; ".join(filter(None, details))
        parts.append(f"{count} {FAILURES[code].words}" + (f" ({detail})" if detail else ""))
    return "; ".join(parts)


def _worst_wordings(answer: Answer) -> Iterator[str]:
    for each in rewordings_of(answer.results):
        for (wording, _), group in each.failing[:1]:
            did = f"{each.group.policy_name} {DEEDS[Line(each.group).kind].words}"
            yield f'With its worst wording, {did} in {_count(group.rate)}: "{wording}"'


def warnings(answer: Answer) -> tuple[str, list[str]]:
    """A heading, and the caveats that bear on the answer. A report's tables have more."""
    like = ([line.group for line in condition.lines] for condition in answer.conditions)
    of_pairs = [warning for groups in like for warning in compare_groups(groups)[1]]
    notes = notes_of(answer.results)
    grave = [*warnings_of(answer.results), *_failed_checks(answer), *of_pairs]
    grave += [each for each in notes if each.startswith("Warning: ")]
    said = [each.removeprefix("Warning: ") for each in dict.fromkeys([*grave, *notes])]
    return "Warnings" if grave else "Notes", said


def with_failed_verifier(answer: Answer) -> list[Entry]:
    return [each for each in answer.results.entries if getattr(each.row, "verifier_errors", None)]


def _failed_checks(answer: Answer) -> Iterator[str]:
    """A live verifier that fails changes nothing, so the rate is partly that of no verifier."""
    failed = with_failed_verifier(answer)
    if failed and (row := failed[0].row):
        record = read_live(failed[0].run, row)
        judgments = (
            j for check in (record.checks if record else ()) for j in check.judgments.values()
        )
        cause = next((f" {each.error}" for each in judgments if each.error), "")
        yield f"The verifier failed in {count_of(len(failed), 'episode')}.{cause}"
