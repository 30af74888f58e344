"""Keep runs apart that have different files under one task's name."""

from collections import defaultdict
from collections.abc import Sequence

from galahad.analysis.settings import Settings
from galahad.records.hashing import hash_value
from galahad.records.run import Run

KEY = "task.content"


def version_settings(runs: Sequence[Run]) -> dict[Run, Settings]:
    """For each run, a setting that says which versions it has of the tasks that have several."""
    versions = {run: _versions(run) for run in runs}
    seen = defaultdict(set)
    for of_run in versions.values():
        for task, version in of_run.items():
            seen[task].add(version)
    edited = {
        run: {task: version for task, version in of_run.items() if len(seen[task]) > 1}
        for run, of_run in versions.items()
    }
    return {run: {KEY: hash_value(tasks)[:8]} if tasks else {} for run, tasks in edited.items()}


def _versions(run: Run) -> dict[str, str]:
    versions = {}
    for episode in run.manifest.plan:
        if (task := f"{episode.suite}/{episode.task}") not in versions:
            files = run.manifest.task_files.get(task, {})
            versions[task] = episode.task_hash or f"{files.get('bddl')} {files.get('init')}"
    return versions
