"""What the records themselves say that a reader must know."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from statistics import fmean

from galahad.analysis.episodes import ended_untold
from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.phrasing import MAX_LISTED, count_of, listed
from galahad.analysis.replays import Replays
from galahad.analysis.results import GroupedResults
from galahad.analysis.settings import UNNAMED, WEIGHTS
from galahad.analysis.stats import in_words
from galahad.analysis.untrained import untrained_remarks
from galahad.records.run import STATUS
from galahad.records.words import FLAGS

FLAG_MEANINGS = {
    flag: term.definition[0].lower() + term.definition[1:]
    for flag, term in FLAGS.items()
    if flag != "caveat"
}
GRAVE_FLAGS = ("audit disagrees", "geometric")


def caveats_of(results: GroupedResults) -> list[str]:
    kinds = (
        *(_gaps, _flags, _untrained, _replays, _scale, _recorded, _pooled, _left_out),
        *(_unnamed, _of_other_rates, _audits),
    )
    return [caveat for kind in kinds for caveat in kind(results)]


def warnings_of(results: GroupedResults) -> list[str]:
    """The caveats that may make the answer wrong, the gravest first."""
    gaps = list(_gaps(results))
    graver = (_flags(results, GRAVE_FLAGS), gaps[:2], _scale(results), _pooled(results))
    return [each for kind in (*graver, _recorded(results), gaps[2:]) for each in kind]


def notes_of(results: GroupedResults) -> list[str]:
    """The caveats that say how to read the answer."""
    # The answer says under each rate how many of its requests are untrained.
    flags = _flags(results, [f for f in FLAG_MEANINGS if f not in (*GRAVE_FLAGS, "untrained")])
    return [*_unnamed(results), *_replays(results), *flags, *_audits(results), *_left_out(results)]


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


def _flags(results: GroupedResults, flags: Iterable[str] = FLAG_MEANINGS) -> Iterator[str]:
    for flag in flags:
        if any(flag in group.flags for group in results.groups):
            yield f"[{flag}]: {FLAG_MEANINGS[flag]}"


def _untrained(results: GroupedResults) -> Iterator[str]:
    for group in results.overview:
        if remarks := list(untrained_remarks(group)):
            yield f"For {group.plain_label}, {'; '.join(remarks)}."


def _replays(results: GroupedResults) -> Iterator[str]:
    if sentence := Replays.of(results.entries).sentence():
        yield sentence


def _scale(results: GroupedResults) -> Iterator[str]:
    for group in results.overview:
        if rows := group.badly_scaled:
            largest = max(row.action_max or 0 for row in rows)
            share = fmean(row.actions_out_of_range or 0 for row in rows)
            yield (
                f"Warning: the actions of {group.plain_label} reach {largest:.3g}. In "
                f"{count_of(len(rows), 'episode')}, the simulator clipped them to [-1, 1] at "
                f"{share:.0%} of the steps. Check their scale, the normalizer and the env contract."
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
    if skipped:
        yield f"Never planned, as the switch doesn't fit them: {listed(sorted(skipped))}."
    if results.duplicates:
        yield f"Given again, and counted once: {count_of(results.duplicates, 'episode')}."
    if results.rescored:
        detectors = sorted({group.settings["detector"] for group in results.groups})
        yield f"Re-scored with {', '.join(detectors)}. Audits are of the first scores."
        if any(group.is_imported for group in results.groups):
            yield "Of imported episodes, only the replays were re-scored. Rates stay as reported."


def _of_other_rates(results: GroupedResults) -> Iterator[str]:
    """What the answer doesn't rest on, or says in its own way."""
    sampled = (group for group in results.overview if group.sample)
    if sizes := [f"{group.sample} cases for {group.plain_label}" for group in sampled]:
        yield f"Drawn evenly from a larger plan: {listed(sizes)}."
    rows = [row for group in results.groups if group.has_new_goal for row in group.rows]
    if unrouted := sum(row.rerouted is None for row in rows):
        yield (
            f"Left out of the rate of turning to the new object: {count_of(unrouted, 'episode')} "
            "where the hand was already at the first, or the goals have no two objects."
        )
    if untold := sum(row.success_old_goal is None for row in rows):
        yield (
            f"Left out of the rate of finishing the first task: {count_of(untold, 'episode')} "
            "that ended too soon for the detector to tell. That rate is therefore too low."
        )
    untold_by_group = ((group, sum(map(ended_untold, group.rows))) for group in results.overview)
    if groups := [f"{count} of {group.plain_label}" for group, count in untold_by_group if count]:
        yield (
            "Counted as doing neither task, though the first goal held and ended the episode too "
            f"soon for the detector to tell: {listed(groups)}. Too few are therefore counted as "
            "keeping to the first instruction; detector=predicate counts them there."
        )


def _audits(results: GroupedResults) -> Iterator[str]:
    played = [entry for entry in results.entries if entry.row and entry.row.has_trace]
    if unaudited := [entry for entry in played if not entry.audit]:
        yield f"Not audited: {len(unaudited)} of {count_of(len(played), 'episode')}."
    if unplayed := results.counts.ok - len(played):
        yield f"Imported without actions, and so unchecked: {count_of(unplayed, 'episode')}."
    if changed := sum(each.run.audit_path(each.plan.episode_id).is_file() for each in unaudited):
        yield f"Warning: {count_of(changed, 'row')} changed after the audit. Run `galahad audit`."
    audits = [entry.audit for entry in results.entries if entry.audit]
    if trusted := sorted({field for audit in audits for field in audit.unchecked}):
        yield f"A detector that the audit doesn't know decided these: {', '.join(trusted)}."
