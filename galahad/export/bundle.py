"""A bundle: a scrubbed copy of some records, which can be audited and reported anywhere."""

import json
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from galahad import terminal
from galahad.analysis.episodes import completed
from galahad.analysis.results import GroupedResults, load_results
from galahad.audit.run import audit_for_export, summarize
from galahad.errors import InputError
from galahad.export.pin import public_pin
from galahad.export.readme import PIN, readme
from galahad.export.scrubber import Scrubber
from galahad.records.audit import Audit, row_hash
from galahad.records.bundle import BUNDLE, Bundle, enclosing_bundle, read_bundle, write_checksums
from galahad.records.episode import checksum
from galahad.records.files import reading, write_atomically, write_model
from galahad.records.hashing import hash_value
from galahad.records.kept_tasks import TASKS
from galahad.records.run import ATTEMPTS, MANIFEST, ROWS, STATUS, SWEEP, Run, find_runs, read_sweep
from galahad.records.schema import Launch
from galahad.reporting.report import Report
from galahad.video.clip import CLIPS, Clip
from galahad.video.selection import ClipEpisode, Selection, clip_candidates, select
from galahad.workers.base import Executor

Include = Literal["shown", "completed", "all"]
OTHER_RECORDS = (
    *(STATUS, ATTEMPTS, "review.jsonl", "verify/*.json", "verifier/**/*"),
    *(f"rescored/*/{ROWS}", "rescored/*/scoring.json", f"{TASKS}/**/*"),
)
"""Only what is named is copied. Logs, and Hydra's and W&B's folders, are all about the machine."""


@dataclass(frozen=True)
class BundleOptions:
    episodes: Sequence[str]
    arms: Sequence[str]
    """These two choose what the clip shows."""
    include: Include
    """Whose files the bundle holds, besides those of the episodes that are shown."""
    clip_size: int | None
    """None for no clip."""


def write_bundle(
    source: Path,
    out: Path,
    options: BundleOptions,
    executor: Executor,
    make_report: Callable[[GroupedResults], Report],
) -> None:
    """Write the run or sweep in `source` to `out`, whole or not at all. `executor` audits it."""
    _check_folders(source, out)
    results = load_results([source])
    for run in results.runs:
        if out.resolve().is_relative_to(run.path.resolve()):
            raise InputError(f"{out} is inside the run {run.path}. Give --out another folder.")
    selection = None
    is_imported = all(run.manifest.is_imported for run in results.runs)
    if options.episodes or options.arms or not is_imported or clip_candidates(results):
        selection = select(results, options.episodes, options.arms)
        terminal.stdout.print(selection.describe())
    if options.include != "all":  # The copy will lack what the other rows' replays need.
        audit_for_export(source, executor)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch:
        bundle = Path(scratch, "bundle")
        removed = _copy_records(source, bundle, results, selection, options.include)
        audits = _audit(bundle, executor)
        # From here on only the scrubbed copy is read, so nothing private can be drawn or printed.
        public = load_results([bundle])
        media = []
        if selection and options.clip_size is not None:
            place = places(source)
            episodes = (copy_of(t, bundle / place[t.run.path], public) for t in selection.episodes)
            shown = replace(selection, episodes=tuple(episodes))
            media = Clip(shown, options.clip_size, bundle / CLIPS).render_in_worker()
        report = make_report(public)
        report.write_summary(bundle)
        relative = [path.relative_to(bundle) for path in media]
        reason = selection.reason if selection else None
        write_atomically(bundle / "README.md", readme(report, audits, reason, relative))
        write_checksums(bundle)
        bundle.replace(out)
    included = sum(map(len, read_bundle(out).episodes.values()))
    terminal.stdout.print(
        f"Wrote {out}, with every row and the files of {included} episode(s). "
        f"Removed {removed} path(s), host name(s) or secret(s).\n"
        f"{summarize(audits)}\n"
        f"To check it: {terminal.command('audit', out)}"
    )


def _check_folders(source: Path, out: Path) -> None:
    if out.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{out} is inside {source}, whose runs would then be found twice.")
    if enclosing_bundle(source) is not None:
        raise InputError(f"{source} is a bundle already. Export the run that it came from.")


def _copy_records(
    source: Path,
    bundle: Path,
    results: GroupedResults,
    selection: Selection | None,
    include: Include,
) -> int:
    """Returns how many private things were removed."""
    scrubber, place = Scrubber(), places(source)
    scrubber.learn(str(source.resolve()))
    for run in results.runs:
        if not run.path.resolve().is_relative_to(source.resolve()):  # A link leads to it.
            scrubber.learn(str(run.path.resolve()))
    for record in (read_sweep(source), *(run.manifest for run in results.runs)):
        if record is not None:
            scrubber.learn(record.model_dump(mode="json", exclude={"plan"}))
    if unset := ", ".join(sorted(scrubber.unset_variables)):
        raise InputError(
            f"The run had secrets in {unset}, which a message or transcript may repeat. Set each "
            "variable, so that its value can be removed. If you no longer have it, set it empty."
        )

    shown = {
        (episode.run, episode.row.episode_id)
        for episode in (selection.episodes if selection else ())
    }
    episodes = {}
    for run in results.runs:
        episodes[place[run.path]] = ids = [
            row.episode_id
            for row in run.rows()
            if (run, row.episode_id) in shown
            or include == "all"
            or (include == "completed" and completed(row))
        ]
        _copy_run(run, bundle / place[run.path], ids, scrubber)
    _copy_sweep(source, bundle, scrubber)
    write_atomically(bundle / PIN, public_pin(source, scrubber=scrubber))
    write_model(bundle / BUNDLE, Bundle(episodes=episodes))
    write_checksums(bundle)
    return scrubber.removed


def _audit(bundle: Path, executor: Executor) -> list[Audit]:
    """Check the copy as a reviewer would, and save the audits of the included episodes."""
    findings = audit_for_export(bundle, executor)
    for case, audit in findings.audits:
        if case.run.episode_dir(audit.episode_id).is_dir():
            write_model(case.run.audit_path(audit.episode_id), audit)
    return [audit for _, audit in findings.audits]


def copy_of(episode: ClipEpisode, folder: Path, public: GroupedResults) -> ClipEpisode:
    """The episode as it is in `folder` of the bundle, whose report may count another copy of it."""
    episodes = clip_candidates(load_results([folder]))
    (copy,) = (each for each in episodes if each.row.episode_id == episode.row.episode_id)
    identity = copy.arm.name, copy.arm.settings
    (arm,) = (each for each in public.groups if (each.name, each.settings) == identity)
    return replace(copy, arm=arm)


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


def _copy_sweep(source: Path, bundle: Path, scrubber: Scrubber) -> None:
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


def _copy_run(run: Run, target: Path, episodes: Collection[str], scrubber: Scrubber) -> None:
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
