"""What the records themselves say that a reader must know."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from galahad.analysis.arms import Arm, ended_untold
from galahad.analysis.results import Results
from galahad.records.run import STATUS

FLAG_MEANINGS = {
    "scripted": "a programmed controller that calibrates the metrics, not a learned policy.",
    "privileged": "it reads true object poses from the simulator.",
    "unreproducible": "its randomness is not controlled, so a rerun may differ.",
    "sampled": "only a sample of the planned cells was run, so each rate is an estimate.",
    "tasks skipped": "its rates say nothing of the tasks that the swap doesn't fit.",
    "geometric": "this detector is known to be wrong. It fires on an object held high above its "
    "container, so these are not completions.",
    "actions clipped": "its actions lie far outside [-1, 1], so the robot did not move as it "
    "meant to. Its rates may say more about that than about instructions.",
    "audit disagrees": "a replay in unmodified LIBERO contradicts some of its rows, which are "
    "still counted. Don't cite this arm before `galahad audit` agrees.",
}
MAX_LISTED = 5


def caveats_of(results: Results) -> list[str]:
    kinds = (_gaps, _flags, _scale, _recorded, _pooled, _left_out, _audits)
    return [caveat for kind in kinds for caveat in kind(results)]


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return "; ".join(names[:MAX_LISTED]) + more


def count_of(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _gaps(results: Results) -> Iterator[str]:
    counts = results.counts
    if counts.error or counts.missing:
        yield (
            f"Incomplete: of {counts.planned} planned, {counts.error} ended in an error and "
            f"{counts.missing} did not run. They are in no rate, and may not be a random sample."
        )
    causes = Counter(e.row.error for e in results.entries if e.row and e.row.status == "error")
    for cause, count in causes.most_common(MAX_LISTED):
        yield f"{count_of(count, 'error')}: {cause}"
    if len(causes) > MAX_LISTED:
        yield f"episodes.jsonl has {count_of(len(causes) - MAX_LISTED, 'more cause')} of errors."
    counted = {run.manifest.run_id for arm in results.arms for run in arm.runs}
    runs = [run for run in results.distinct_runs if run.manifest.run_id in counted]
    statuses = [run.status() for run in runs if (run.path / STATUS).is_file()]
    if running := sum(status.state == "running" for status in statuses):
        yield f"Still running, or killed: {count_of(running, 'run')}."
    for cause, count in Counter(status.cause for status in statuses if status.cause).items():
        yield f"{count_of(count, 'run')} did not end cleanly: {cause}"
    for job in results.jobs_without_run:
        yield f"Job {job.name} has no results ({job.status.state}): {job.status.cause}"


def _flags(results: Results) -> Iterator[str]:
    for flag, meaning in FLAG_MEANINGS.items():
        if any(flag in arm.flags for arm in results.arms):
            yield f"[{flag}]: {meaning}"


def _scale(results: Results) -> Iterator[str]:
    for arm in results.overview:
        if rows := arm.badly_scaled:
            largest = max(row.action_max or 0 for row in rows)
            share = fmean(row.actions_out_of_range or 0 for row in rows)
            yield (
                f"Warning: the actions of {arm.label} reach {largest:.3g}. In "
                f"{count_of(len(rows), 'episode')}, the simulator clipped them to [-1, 1] at "
                f"{share:.0%} of the steps. Check their scale, the normalizer and the env contract."
            )


def _recorded(results: Results) -> Iterator[str]:
    arms: dict[str, dict[Arm, None]] = defaultdict(dict)
    for arm in results.overview:
        for run in arm.runs:
            for caveat in run.manifest.caveats:
                arms[caveat][arm] = None
    for caveat, affected in arms.items():
        yield f"[caveat] on {'; '.join(arm.label for arm in affected)}: {caveat}"


def _pooled(results: Results) -> Iterator[str]:
    for arm in results.overview:
        if mixed := [key for key, seen in arm.circumstances.items() if len(seen) > 1]:
            yield f"Warning: {arm.label} pools runs that differ in {listed(mixed)}."
        # A server may say nothing of its weights, so two checkpoints can have equal settings.
        distinct = {(each.design, each.plan.repeat) for each in arm.entries if each.rated}
        if again := len(arm.rows) - len(distinct):
            yield (
                f"Warning: {arm.label} pools, as repeats, {count_of(again, 'episode')} that "
                "another of its runs also has, with other results. If those runs had different "
                "policies, as behind one server's address, give each its own `arm=`."
            )


def _left_out(results: Results) -> Iterator[str]:
    if unswapped := results.counts.not_swapped:
        yield (
            f"NOT_SWAPPED, and in no rate: {count_of(unswapped, 'episode')}. They are often the "
            "quickest, so the rest may not be a random sample."
        )
    if restated := sum(entry.restated for entry in results.entries):
        yield (
            f"Of those, galahad 0.1 gave {restated} a verdict, which episodes.jsonl still has. "
            "They were no test of the new instruction."
        )
    skipped = {task for run in results.distinct_runs for task in run.manifest.skipped}
    if skipped:
        yield f"Never planned, as the swap doesn't fit them: {listed(sorted(skipped))}."
    if sampled := [f"{arm.sample} cells for {arm.label}" for arm in results.overview if arm.sample]:
        yield f"Drawn evenly from a larger plan: {listed(sampled)}."
    if results.duplicates:
        yield f"Given again, and counted once: {count_of(results.duplicates, 'episode')}."
    if results.rescored:
        detectors = sorted({arm.settings["detector"] for arm in results.arms})
        yield f"Re-scored with {', '.join(detectors)}. Audits are of the first scores."
    rows = [row for arm in results.arms if arm.has_new_goal for row in arm.rows]
    if unrouted := sum(row.rerouted is None for row in rows):
        yield (
            f"Left out of the re-route rate: {count_of(unrouted, 'episode')} where the hand was "
            "already at A, or the goals have no separate A and B."
        )
    if untold := sum(row.success_old_goal is None for row in rows):
        yield (
            f"Left out of the old-goal rate: {count_of(untold, 'episode')} that ended too soon "
            "for the detector to tell. That rate is therefore too low."
        )
    untold_by_arm = ((arm, sum(map(ended_untold, arm.rows))) for arm in results.overview)
    if arms := [f"{count} of {arm.label}" for arm, count in untold_by_arm if count]:
        yield (
            "Counted as NEITHER, though the old goal's predicates held and ended the episode too "
            f"soon for the detector to tell: {listed(arms)}. KEPT_A is therefore too low; "
            "detector=predicate counts them there."
        )


def _audits(results: Results) -> Iterator[str]:
    unaudited = [entry for entry in results.entries if entry.status == "ok" and not entry.audit]
    if unaudited:
        yield f"Not audited: {len(unaudited)} of {count_of(results.counts.ok, 'episode')}."
    if changed := sum(each.run.audit_path(each.plan.episode_id).is_file() for each in unaudited):
        yield f"Warning: {count_of(changed, 'row')} changed after the audit. Run `galahad audit`."
    audits = [entry.audit for entry in results.entries if entry.audit]
    if trusted := sorted({field for audit in audits for field in audit.unchecked}):
        yield f"A detector that the audit doesn't know decided these: {', '.join(trusted)}."
