"""What the records say that a reader must know, each with how grave it is."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import IntEnum
from statistics import fmean

from galahad.analysis.comparisons import GroupComparison, Pairing
from galahad.analysis.groups import EpisodeGroup, flags_of
from galahad.analysis.phrasing import MAX_LISTED, count_of, listed
from galahad.analysis.remarks import stop_remarks, untrained_remarks
from galahad.analysis.replays import ReplayCounts
from galahad.analysis.results import GroupedResults
from galahad.analysis.settings import UNNAMED, WEIGHTS
from galahad.analysis.stats import in_words
from galahad.records.migration import has_former_measures
from galahad.records.run import STATUS
from galahad.records.words import FLAGS


class Gravity(IntEnum):
    """The screen shows the gravest first, and no DETAIL."""

    GRAVE = 0
    WARNING = 1
    """This and GRAVE may make the answer wrong."""
    NOTE = 2
    """It says how to read the answer."""
    DETAIL = 3
    """The answer doesn't rest on it, or says it in its own way."""


@dataclass(frozen=True)
class Caveat:
    text: str
    gravity: Gravity


_FLAG_GRAVITY = {
    "audit disagrees": Gravity.GRAVE,
    "geometric": Gravity.GRAVE,
    "untrained": Gravity.DETAIL,
}


def caveats_of(results: GroupedResults) -> Iterator[Caveat]:
    """All but those of comparisons."""
    flags = flags_of(results.groups)
    for flag in (each for each in FLAGS if each in flags and each != "caveat"):
        meaning = FLAGS[flag].definition
        text = f"[{flag}]: {meaning[0].lower()}{meaning[1:]}"
        yield Caveat(text, _FLAG_GRAVITY.get(flag, Gravity.NOTE))
    kinds = {
        Gravity.WARNING: (_gaps, _scale, _pooled, _recorded, _changed_rows),
        Gravity.NOTE: (_unnamed, _replays, _audits, _left_out),
        Gravity.DETAIL: (_remarks, _of_other_rates),
    }
    for gravity, finders in kinds.items():
        yield from (Caveat(text, gravity) for find in finders for text in find(results))


def pairing_caveats(pairing: Pairing, compared: Collection[EpisodeGroup]) -> Iterator[Caveat]:
    """Of the groups that can't be compared, and of what else differs in those that are.

    Those in `compared` have a comparison elsewhere.
    """
    unpaired = [group for group in pairing.unpaired if group not in compared]
    unexplained = set(unpaired)
    for each in pairing.candidates:
        if each.confounded and (each.is_of_policies or {each.first, each.second} & unexplained):
            unexplained -= {each.first, each.second}
            yield _of_a_pair(each, f"are not paired, since they differ in {', '.join(each.keys)}.")
    for each in pairing.comparisons:
        yield from comparison_caveats(each)
    varied = {e.variant.plan.suite: e.suite_change for e in pairing.comparisons if e.variant}
    if varied:
        changes = "; ".join(f"{suite}: {change}" for suite, change in varied.items())
        yield Caveat(
            "A LIBERO-PRO suite is paired with its base by task and trial, and has other initial "
            f"states. What differs in {changes}.",
            Gravity.NOTE,
        )
    # Many of a battery's probes have scenes of their own, by design.
    alone = [group.plain_label for group in unpaired if group.plan.probe == "none"]
    if alone and len(pairing.groups) > 1:
        text = f"Compared with nothing, as no like condition shares its scenes: {listed(alone)}."
        yield Caveat(text, Gravity.DETAIL)


def comparison_caveats(comparison: GroupComparison) -> Iterator[Caveat]:
    first, second = comparison.first, comparison.second
    if len(comparison.keys) > 1:
        yield _of_a_pair(
            comparison,
            f"differ in more than one setting ({', '.join(comparison.keys)}), so a difference "
            "between them can't be put down to any one.",
        )
    ours, theirs = first.circumstances, second.circumstances
    if others := [key for key, seen in ours.items() if theirs.get(key, seen) != seen]:
        yield _of_a_pair(comparison, f"also differ in {listed(others)}.")
    if not (comparison.is_of_wordings or comparison.is_fully_matched):
        yield _of_a_pair(
            comparison,
            f"planned {len(first.entries)} and {len(second.entries)} episodes, of which "
            f"{len(comparison.matched)} match. Compare their matched pairs, not their whole rates.",
        )


def _of_a_pair(comparison: GroupComparison, predicate: str) -> Caveat:
    """The answer rests only on the comparisons of policies."""
    labels = (comparison.first.plain_label, comparison.second.plain_label)
    names = " and ".join(f'"{label}"' if "," in label else label for label in labels)
    is_in_answer = comparison.is_of_policies and not comparison.first.is_control
    return Caveat(
        f"Warning: {names} {predicate}", Gravity.WARNING if is_in_answer else Gravity.DETAIL
    )


def _remarks(results: GroupedResults) -> Iterator[str]:
    """For the tally and the Markdown, which have no place under each rate."""
    for group in results.overview:
        if remarks := [*untrained_remarks(group), *stop_remarks(group, results.overview)]:
            yield f"For {group.plain_label}, {'; '.join(remarks)}."


def _changed_rows(results: GroupedResults) -> Iterator[str]:
    unaudited = (e for e in results.entries if e.row and e.row.has_trace and not e.audit)
    if changed := sum(each.run.audit_path(each.plan.episode_id).is_file() for each in unaudited):
        yield f"Warning: {count_of(changed, 'row')} changed after the audit. Run `galahad audit`."


def _gaps(results: GroupedResults) -> Iterator[str]:
    counts = results.counts
    if counts.error or counts.missing:
        gaps = in_words(tuple(each for each in counts.reasons if each[0] in ("error", "missing")))
        yield (
            f"Incomplete: of {counts.planned} planned, {gaps}. They are in no rate, and may not "
            "be a random sample."
        )
    causes = Counter(e.row.error for e in results.entries if e.row and e.row.status == "error")
    for cause, count in causes.most_common(MAX_LISTED):
        yield f"{count_of(count, 'error')}: {cause}"
    if len(causes) > MAX_LISTED:
        yield f"episodes.jsonl has {count_of(len(causes) - MAX_LISTED, 'more cause')} of errors."
    counted = {run.manifest.run_id for group in results.groups for run in group.runs}
    runs = [run for run in results.distinct_runs if run.manifest.run_id in counted]
    statuses = [run.status() for run in runs if (run.path / STATUS).is_file()]
    if running := sum(status.state == "running" for status in statuses):
        yield f"Still running, or killed: {count_of(running, 'run')}."
    for cause, count in Counter(status.cause for status in statuses if status.cause).items():
        yield f"{count_of(count, 'run')} did not end cleanly: {cause}"
    for job in results.jobs_without_run:
        yield f"Job {job.name} has no results ({job.status.state}): {job.status.cause}"


def _replays(results: GroupedResults) -> Iterator[str]:
    if sentence := ReplayCounts.of(results.entries).sentence():
        yield sentence


def _scale(results: GroupedResults) -> Iterator[str]:
    for group in results.overview:
        if rows := group.badly_scaled:
            largest = max(row.action_max or 0 for row in rows)
            share = fmean(row.actions_out_of_range or 0 for row in rows)
            yield (
                f"Warning: the actions of {group.plain_label} reach {largest:.3g}. In "
                f"{count_of(len(rows), 'episode')}, the simulator clipped them to [-1, 1] at "
                f"{share:.0%} of the steps. Check their scale, the normalizer and the contract."
            )


def _recorded(results: GroupedResults) -> Iterator[str]:
    groups: dict[str, dict[EpisodeGroup, None]] = defaultdict(dict)
    for group in results.overview:
        for run in group.runs:
            for caveat in run.manifest.caveats:
                groups[caveat][group] = None
    for caveat, affected in groups.items():
        yield f"[caveat] on {listed([group.plain_label for group in affected])}: {caveat}"


def _pooled(results: GroupedResults) -> Iterator[str]:
    for group in results.overview:
        if mixed := [key for key, seen in group.circumstances.items() if len(seen) > 1]:
            yield f"Warning: {group.plain_label} pools runs that differ in {listed(mixed)}."


def _unnamed(results: GroupedResults) -> Iterator[str]:
    launches: dict[str, set[str]] = defaultdict(set)
    for group in results.groups:
        if (weights := group.settings.get(WEIGHTS, "")).startswith(UNNAMED):
            launches[group.plan.policy].add(weights)
    if names := [name for name, each in launches.items() if len(each) > 1]:
        yield (
            f"Runs of {listed(names)} are never pooled, as nothing says that their weights are "
            "the same. To pool runs, start each with the same arm=NAME."
        )


def _left_out(results: GroupedResults) -> Iterator[str]:
    if unswapped := results.counts.not_swapped:
        yield (
            f"No test of the switch, and in no rate: {count_of(unswapped, 'episode')}. They are "
            "often the quickest, so the rest may not be a random sample."
        )
    if restated := sum(entry.restated for entry in results.entries):
        yield (f"Of those, episodes.jsonl gives {restated} a verdict, which no rate counts.")
    skipped = {task for run in results.distinct_runs for task in run.manifest.skipped}
    if skipped and any(group.unfit for group in results.groups):
        yield f"Never planned, as the switch doesn't fit them: {listed(sorted(skipped))}."
    if results.duplicates:
        yield f"Given again, and counted once: {count_of(results.duplicates, 'episode')}."
    if results.rescored:
        detectors = sorted({group.settings["detector"] for group in results.groups})
        yield f"Re-scored with {', '.join(detectors)}. Audits are of the first scores."
        if any(group.is_imported for group in results.groups):
            yield "Of imported episodes, only the replays were re-scored. Rates stay as reported."


def _of_other_rates(results: GroupedResults) -> Iterator[str]:
    sampled = (group for group in results.overview if group.sample)
    if sizes := [
        f"{group.sample} pairs of scene and goal for {group.plain_label}" for group in sampled
    ]:
        yield f"Drawn evenly from a larger plan: {listed(sizes)}."
    rows = [row for group in results.groups if group.has_new_goal for row in group.rows]
    if unrouted := sum(row.rerouted is None for row in rows):
        yield (
            f"Left out of the rate of turning to the new object: {count_of(unrouted, 'episode')} "
            "where the hand was already at the first, or the goals have no two objects."
        )
    if former := sum(has_former_measures(e.row) for e in results.entries if e.row):
        yield (
            f"Scored by an earlier galahad: {count_of(former, 'episode')}. For their stages, wrong "
            "objects and turning to the new object, run `galahad rescore RUN detector=predicate`."
        )
    if untold := sum(row.success_old_goal is None for row in rows):
        yield (
            f"The first goal ended {count_of(untold, 'episode')} too soon for the detector to "
            "tell, so the rates that rest on it are not given. For those, rescore with "
            "detector=predicate, or run with swap.on_old_goal=continue."
        )


def _audits(results: GroupedResults) -> Iterator[str]:
    played = [entry for entry in results.entries if entry.row and entry.row.has_trace]
    if unaudited := [entry for entry in played if not entry.audit]:
        yield f"Not audited: {len(unaudited)} of {count_of(len(played), 'episode')}."
    if unplayed := results.counts.ok - len(played):
        yield f"Imported without actions, and so unchecked: {count_of(unplayed, 'episode')}."
    audits = [entry.audit for entry in results.entries if entry.audit]
    if trusted := sorted({field for audit in audits for field in audit.unchecked}):
        yield f"The audit can't check what your own class decided: {', '.join(trusted)}."
