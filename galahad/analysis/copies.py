"""Runs and episodes that were given more than once. Only their records decide which one counts."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence

from galahad.analysis.episodes import Entry
from galahad.analysis.jobs import job_numbers
from galahad.analysis.settings import episode_settings, first_step, run_settings
from galahad.errors import InputError
from galahad.records.bundle import enclosing_bundle
from galahad.records.run import Run
from galahad.records.schema import Row


def in_order(rows: Mapping[Run, Sequence[Row]]) -> list[list[Run]]:
    """The copies of each run, with the one that got furthest first.

    Runs are in the order of their groups' names, and a sweep's jobs stay in their own.
    """

    def furthest_first(run: Run) -> tuple[object, ...]:
        finished = sum(row.status == "ok" for row in rows[run])
        # A bundle's settings are scrubbed. Audits, reviews and clips each add to a folder.
        is_bundle, additions = bool(enclosing_bundle(run.path)), len(list(run.path.iterdir()))
        return is_bundle, -finished, -len(rows[run]), -additions, run.path.resolve()

    copies: dict[str, list[Run]] = defaultdict(list)
    for run in sorted(rows, key=furthest_first):
        copies[run.manifest.run_id].append(run)
    sweeps: dict[str, list[list[Run]]] = defaultdict(list)
    for same in sorted(copies.values(), key=lambda same: _by_content(same[0])):
        sweeps[same[0].manifest.launch.sweep_id or same[0].manifest.run_id].append(same)
    numbers = job_numbers(list(rows)) if len(copies) > 1 else {}
    return [
        same
        for jobs in sweeps.values()
        for same in sorted(jobs, key=lambda same: numbers.get(same[0].manifest.run_id, len(jobs)))
    ]


def _by_content(run: Run) -> tuple[object, ...]:
    """Probes come last. Within a name, runs go by swap step and then by age, as checkpoints do."""
    manifest = run.manifest
    firsts = [
        (
            plan.probe != "none",
            _natural(plan.arm),
            first_step(plan) or 0,
            manifest.created,
            sorted((run_settings(manifest) | episode_settings(plan, "")).items()),
            plan.cell,
        )
        for plan in manifest.plan[:1]
    ]
    return firsts, manifest.run_id


def _natural(text: str) -> list[str | float]:
    """A key under which "step_5" comes before "step_10"."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", text)
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def one_of_copies(entries: Sequence[Entry]) -> Entry:
    """One episode, as each copy of its run has it. To choose among results would pick a seed."""
    finished = [entry for entry in entries if entry.status == "ok"]
    for other in finished[1:]:
        if _scores(other) != _scores(finished[0]):
            raise InputError(
                f"{finished[0].run.path} and {other.run.path} are copies of one run, with "
                f"different results for {other.plan.episode_id}. Each was resumed on its own, or "
                "one was edited. Give only one of them."
            )
    return _best(entries)


def distinct(entries: Sequence[Entry]) -> list[Entry]:
    """A group's episodes, less the missing ones that another of its runs has made up for."""
    tries: dict[Hashable, list[Entry]] = defaultdict(list)
    seen: Counter[Hashable] = Counter()
    for entry in entries:
        episode = entry.design, entry.plan.repeat
        # What one run plans twice is two episodes.
        seen[entry.run.manifest.run_id, episode] += 1
        tries[episode, seen[entry.run.manifest.run_id, episode]].append(entry)
    return [entry for same in tries.values() for entry in _that_count(same)]


def _that_count(tries: Sequence[Entry]) -> list[Entry]:
    """Of one episode in several runs, each that ran. Like results don't make two tries one.

    Two imports of one file are copies, however each was replayed.
    """
    draws: dict[str, list[Entry]] = defaultdict(list)
    for entry in (each for each in tries if each.row is not None):
        manifest = entry.run.manifest
        source = manifest.config["policy"]["sha256"] if manifest.is_imported else manifest.run_id
        draws[source].append(entry)
    return [_best(same) for same in draws.values() or [tries]]


def _scores(entry: Entry) -> Hashable:
    """What the copies of a run must agree on. A bundle's checksums may be others."""
    row = entry.row
    assert row is not None
    return row.verdict, row.n_steps, row.min_dA_post, row.min_dB_post, row.lift_A, row.lift_B


def _best(entries: Sequence[Entry]) -> Entry:
    """Most episodes have one copy, whose worth would take a look at the disk."""
    return entries[0] if len(entries) == 1 else max(entries, key=_worth)


def _worth(entry: Entry) -> tuple[int, bool, bool, bool]:
    """Which copy of an episode is kept: one may have got further, and a bundle's may lack files.

    A failed audit is never hidden by another copy.
    """
    return (
        ("missing", "error", "ok").index(entry.status),
        entry.audit is not None and not entry.audit.agrees,
        entry.run.episode_dir(entry.plan.episode_id).is_dir(),
        entry.audit is not None,
    )
