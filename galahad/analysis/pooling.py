"""What counts as the same when runs are pooled: copies, reruns, files and tasks.

Only the records decide, so neither the order of the folders nor their names change a report.
"""

import copy
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from galahad.analysis.episodes import Entry
from galahad.analysis.settings import Settings, episode_settings, first_step, flatten, run_settings
from galahad.errors import InputError
from galahad.records.bundle import enclosing_bundle
from galahad.records.hashing import hash_value
from galahad.records.rounds import rounds_of, whole_rounds
from galahad.records.run import SWEEP, Run, read_sweep
from galahad.records.schema import Episode, Manifest, Row
from galahad.records.weights import DECLARING

_HASHED_ELSEWHERE = {
    "revisions.file": ("revisions.sha256",),
    "policy.path": ("serving.weights.sha256", "serving.config.sha256"),
    "policy.config": ("serving.config.sha256",),
    "policy.actions": ("serving.actions_sha256",),
    "policy.program": ("serving.program_sha256",),
    "normalizer.path": ("serving.normalizer.sha256",),
}
"""Where a manifest has the hash of a key's file, if not under that key in `versions`."""
TASK_CONTENT = "task.content"


def copies_in_order(rows: Mapping[Run, Sequence[Row]]) -> list[list[Run]]:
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
            natural(plan.arm),
            first_step(plan) or 0,
            manifest.created,
            sorted((run_settings(manifest) | episode_settings(plan, "")).items()),
            plan.cell,
        )
        for plan in manifest.plan[:1]
    ]
    return firsts, manifest.run_id


def natural(text: str) -> list[str | float]:
    """A key under which "step_5" comes before "step_10"."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", text)
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def one_of_copies(entries: Sequence[Entry]) -> Entry:
    """The one to count, of an episode as each copy of its run has it.

    Copies with different results are refused, since to choose among them would pick a seed.
    """
    finished = [entry for entry in entries if entry.status == "ok"]
    for other in finished[1:]:
        if _scores(other) != _scores(finished[0]):
            raise InputError(
                f"{finished[0].run.path} and {other.run.path} are copies of one run, with "
                f"different results for {other.plan.episode_id}. Each was resumed on its own, or "
                "one was edited. Give only one of them."
            )
    return _best(entries)


def distinct_episodes(entries: Sequence[Entry]) -> list[Entry]:
    """A group's episodes, less the missing ones that another of its runs has made up for."""
    tries: dict[Hashable, list[Entry]] = defaultdict(list)
    seen: Counter[Hashable] = Counter()
    for entry in entries:
        episode = entry.design, entry.plan.repeat
        # What one run plans twice is two episodes.
        seen[entry.run.manifest.run_id, episode] += 1
        tries[episode, seen[entry.run.manifest.run_id, episode]].append(entry)
    return [entry for same in tries.values() for entry in _that_count(same)]


def in_whole_rounds[Key: Hashable](
    groups: Mapping[Key, Sequence[Entry]], groups_of: Mapping[Run, frozenset[Key]]
) -> dict[Key, list[Entry]]:
    """The groups' distinct episodes, with those marked that come after the first whole rounds.

    Runs with the same groups and seed, as in a sweep over tasks, count as one plan.
    """
    plans: dict[Hashable, list[Episode]] = defaultdict(list)
    names = {run: (keys, run.manifest.config.get("seed")) for run, keys in groups_of.items()}
    for run, name in names.items():
        plans[name] += run.manifest.plan
    counted: dict[Hashable, set[str]] = {}
    for name in dict.fromkeys(names.values()):
        missing = {e.plan.episode_id for key in name[0] for e in groups[key] if e.row is None}
        rounds = rounds_of(plans[name])
        whole = whole_rounds(rounds, {each.episode_id for each in plans[name]} - missing)
        counted[name] = {each.episode_id for episodes in rounds[:whole] for each in episodes}
    return {
        key: [
            e if e.plan.episode_id in counted[names[e.run]] else replace(e, is_late=True)
            for e in entries
        ]
        for key, entries in groups.items()
    }


def _that_count(tries: Sequence[Entry]) -> list[Entry]:
    """Of one episode in several runs, every try that ran, even if their results are equal."""
    draws: dict[Hashable, list[Entry]] = defaultdict(list)
    for entry in tries:
        if entry.row is not None:
            draws[_source(entry, entry.row)].append(entry)
    return [_best(same) for same in draws.values() or [tries]]


def _source(entry: Entry, row: Row) -> Hashable:
    """Equal for the tries that are copies.

    Two imports of one file are, however each was replayed. So are a sweep's jobs that have no delay
    and differ only in `latency.mode`, if the policy is reproducible.
    """
    manifest = entry.run.manifest
    if manifest.is_imported:
        return str(manifest.config["policy"]["sha256"])
    launch = manifest.launch
    others = tuple(each for each in launch.swept if not each.startswith("latency.mode="))
    if len(others) < len(launch.swept) and not entry.plan.latency and row.reproducible:
        return launch.sweep_id, others, row.checksum
    return manifest.run_id


def _scores(entry: Entry) -> Hashable:
    """What the copies of a run must agree on. A bundle's checksums may be others."""
    row = entry.row
    assert row is not None
    return row.verdict, row.n_steps, row.min_dA_post, row.min_dB_post, row.lift_A, row.lift_B


def _best(entries: Sequence[Entry]) -> Entry:
    """The copy to keep. `_worth` looks at the disk, so a lone copy is spared it."""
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


def job_numbers(runs: Sequence[Run]) -> dict[str, int]:
    """By run id, the place of each job in its sweep, where a folder above it lists the jobs."""
    jobs = [run for run in runs if run.manifest.launch.sweep_id is not None]
    paths = (path for run in jobs for path in (run.path.absolute(), run.path.resolve()))
    above = {parent for path in paths for parent in path.parents}
    sweeps = (read_sweep(folder) for folder in above if (folder / SWEEP).is_file())
    numbers: dict[Hashable, int] = {
        (sweep.sweep_id, *job.launch.swept): number
        for sweep in filter(None, sweeps)
        for number, job in enumerate(sweep.jobs)
    }
    return {
        run.manifest.run_id: numbers[key]
        for run in jobs
        if (key := (run.manifest.launch.sweep_id, *run.manifest.launch.swept)) in numbers
    }


def with_one_name_a_file(runs: Sequence[Run]) -> dict[Run, dict[str, Any]]:
    """Each run's config, with the shortest path by which any of the runs names each file.

    A file counts by its content, so runs that spell its path differently get equal settings.
    """
    configs = {run: copy.deepcopy(run.manifest.config) for run in runs}
    places: dict[Hashable, list[tuple[dict[str, Any], str]]] = defaultdict(list)
    for run, config in configs.items():
        for key, content in _contents(run.manifest):
            *path, name = key.split(".")
            section: Any = config
            for part in path:
                section = _children(section).get(part)
            if isinstance(section, dict) and section.get(name):
                places[key, content].append((section, name))
    for same in places.values():
        shortest = min((section[name] for section, name in same), key=_length_then_text)
        for section, name in same:
            section[name] = shortest
    return configs


def _contents(manifest: Manifest) -> Iterator[tuple[str, Hashable]]:
    for key, value in manifest.versions.items():
        config_group, _, name = key.rpartition(".")
        if (
            config_group and name in DECLARING and value.startswith("sha256:")
        ):  # Others are of modules.
            yield key, value
    recorded = flatten({"serving": manifest.serving, "revisions": manifest.revisions})
    for key, hashes in _HASHED_ELSEWHERE.items():
        if hashes[0] in recorded:
            yield key, tuple(map(recorded.get, hashes))


def _children(value: object) -> dict[str, Any]:
    if isinstance(value, list):
        return {str(index): each for index, each in enumerate(value)}
    return value if isinstance(value, dict) else {}


def _length_then_text(path: object) -> tuple[int, str]:
    return len(str(path)), str(path)


def version_settings(runs: Sequence[Run]) -> dict[Run, Settings]:
    """For each run, a setting that says which versions it has of the tasks that have several."""
    versions = {run: _task_versions(run) for run in runs}
    seen = defaultdict(set)
    for of_run in versions.values():
        for task, version in of_run.items():
            seen[task].add(version)
    edited = {
        run: {task: version for task, version in of_run.items() if len(seen[task]) > 1}
        for run, of_run in versions.items()
    }
    return {
        run: {TASK_CONTENT: hash_value(tasks)[:8]} if tasks else {} for run, tasks in edited.items()
    }


def _task_versions(run: Run) -> dict[str, str]:
    versions = {}
    for episode in run.manifest.plan:
        if (task := f"{episode.suite}/{episode.task}") not in versions:
            files = run.manifest.task_files.get(task, {})
            versions[task] = episode.task_hash or f"{files.get('bddl')} {files.get('init')}"
    return versions
