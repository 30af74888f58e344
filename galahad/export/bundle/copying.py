"""Copy the records of runs into a bundle, scrubbed, with their hashes kept in step."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path

from galahad import terminal
from galahad.export.bundle.scrubber import Scrubber
from galahad.records.audit import row_hash
from galahad.records.episode import checksum
from galahad.records.files import reading, write_atomically, write_model
from galahad.records.hashing import hash_value
from galahad.records.kept_tasks import TASKS
from galahad.records.run import ATTEMPTS, MANIFEST, ROWS, STATUS, SWEEP, Run, find_runs, read_sweep
from galahad.records.schema import Launch

OTHER_RECORDS = (
    *(STATUS, ATTEMPTS, "review.jsonl", "verify/*.json", "verifier/**/*"),
    *(f"rescored/*/{ROWS}", "rescored/*/scoring.json", f"{TASKS}/**/*"),
)
"""Only what is named is copied. Logs, and Hydra's and W&B's folders, are all about the machine."""


def places(source: Path) -> dict[Path, str]:
    """Each run's folder in the bundle, under every path that leads to it from `source`.

    The folders are numbered, since a job's own name may spell out its overrides.
    """
    if (source / MANIFEST).is_file():
        return {source: "."}
    sweep = read_sweep(source)
    jobs = [source / job.folder for job in sweep.jobs] if sweep else []
    numbers: dict[Path, int] = {}
    for number, folder in enumerate(jobs):
        numbers.setdefault(folder.resolve(), number)
    runs = [run.path for run in find_runs(source)]
    others = [folder.resolve() for folder in runs if folder.resolve() not in numbers]
    numbers |= {folder: number for number, folder in enumerate(others, start=len(jobs))}
    return {folder: str(numbers[folder.resolve()]) for folder in (*jobs, *runs)}


def copy_sweep(source: Path, bundle: Path, scrubber: Scrubber) -> None:
    """The list of jobs, and the status of those that have no records, so that none is hidden."""
    if (sweep := read_sweep(source)) is None:
        return
    jobs = []
    for number, job in enumerate(sweep.jobs):
        update = {"folder": str(number), "launch": _public(job.launch)}
        jobs.append(job.model_copy(update=update))
        if not (source / job.folder / MANIFEST).is_file():
            _copy(source / job.folder, bundle / str(number), [STATUS], scrubber)
    values = sweep.model_copy(update={"jobs": jobs}).model_dump(mode="json")
    write_atomically(bundle / SWEEP, json.dumps(scrubber.value(values), indent=2) + "\n")


def copy_run(run: Run, target: Path, episodes: Collection[str], scrubber: Scrubber) -> None:
    """Every row, and the files of `episodes`.

    Only a hash that was right is brought up to date, so an altered record stays one.
    """
    for episode_id in episodes:
        files = run.episode_files(episode_id)
        kept = dict(_scrubbed(files, scrubber))
        scrubber.new_hashes[checksum(files)] = checksum(kept)
        for name, content in kept.items():
            write_atomically(Run(target).episode_dir(episode_id) / name, content)

    config = run.manifest.config
    scrubber.new_hashes[hash_value(config)] = hash_value(scrubber.value(config))
    manifest = run.manifest.model_copy(update={"launch": _public(run.manifest.launch)})
    values = scrubber.value(manifest.model_dump(mode="json"))
    write_model(target / MANIFEST, manifest.model_validate_json(json.dumps(values)))

    _copy(run.path, target, [ROWS, STATUS], scrubber)
    for before, after in zip(run.lines(), Run(target).lines(), strict=True):
        scrubber.new_hashes[row_hash(before)] = row_hash(after)
    _copy(run.path, target, OTHER_RECORDS, scrubber)


def _public(launch: Launch) -> Launch:
    return Launch(sweep_id=launch.sweep_id, swept=launch.swept)


def _copy(source: Path, target: Path, patterns: Collection[str], scrubber: Scrubber) -> None:
    paths = (path for pattern in patterns for path in source.glob(pattern) if path.is_file())
    for path in paths:
        with reading(path):
            files = {path.relative_to(source).as_posix(): path.read_bytes()}
        for name, content in _scrubbed(files, scrubber):
            write_atomically(target / name, content)


def _scrubbed(files: dict[str, bytes], scrubber: Scrubber) -> Iterator[tuple[str, bytes]]:
    for name, content in files.items():
        if (clean := scrubber.file(name, content)) is None:
            message = f"{name} is left out: it isn't text, so it can't be searched for secrets."
            terminal.stderr.print(message, style="yellow")
        else:
            yield name, clean
