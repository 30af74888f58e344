"""Make a bundle, whole or not at all."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from galahad import terminal
from galahad.analysis.episodes import completed
from galahad.analysis.results import GroupedResults, load_results
from galahad.audit.run import audit_folder, summarize
from galahad.errors import GalahadError, InputError
from galahad.export.bundle.copying import copy_run, copy_sweep, places
from galahad.export.bundle.readme import PIN, readme
from galahad.export.bundle.scrubber import Scrubber
from galahad.export.pin import public_pin
from galahad.records.audit import Audit
from galahad.records.bundle import BUNDLE, Bundle, enclosing_bundle, read_bundle, write_checksums
from galahad.records.files import write_atomically, write_model
from galahad.records.run import read_sweep
from galahad.reporting.report import Report
from galahad.video.clip import CLIPS, make_clip
from galahad.video.selection import Selection, Take, select, takes_of
from galahad.workers.base import Executor

Include = Literal["shown", "completed", "all"]


@dataclass(frozen=True)
class Request:
    episodes: list[str]
    arms: list[str]
    """These two choose what the clip shows."""
    include: Include
    """Whose files the bundle holds, besides those of the episodes that are shown."""
    clip_size: int | None
    """None for no clip."""


def export_bundle(
    source: Path,
    out: Path,
    request: Request,
    executor: Executor,
    make_report: Callable[[GroupedResults], Report],
) -> None:
    _check_folders(source, out)
    results = load_results([source])
    for run in results.runs:
        if out.resolve().is_relative_to(run.path.resolve()):
            raise InputError(f"{out} is inside the run {run.path}. Give --out another folder.")
    selection = None
    has_nothing_to_show = all(run.manifest.is_imported for run in results.runs) and not takes_of(
        results
    )
    if request.episodes or request.arms or not has_nothing_to_show:
        selection = select(results, request.episodes, request.arms)
        terminal.stdout.print(selection.describe())
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch:
        bundle = Path(scratch, "bundle")
        removed = _copy_records(source, bundle, results, selection, request.include)
        audits = _audit(bundle, executor)
        # From here on only the scrubbed copy is read, so nothing private can be drawn or printed.
        public = load_results([bundle])
        media = []
        if selection and request.clip_size is not None:
            place = places(source)
            takes = (copy_of(t, bundle / place[t.run.path], public) for t in selection.takes)
            shown = replace(selection, takes=tuple(takes))
            media = make_clip(shown, request.clip_size, bundle / CLIPS)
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
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists already. Give --out a new folder.")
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

    shown = {(take.run, take.row.episode_id) for take in (selection.takes if selection else ())}
    episodes = {}
    for run in results.runs:
        episodes[place[run.path]] = ids = [
            row.episode_id
            for row in run.rows()
            if (run, row.episode_id) in shown
            or include == "all"
            or (include == "completed" and completed(row))
        ]
        copy_run(run, bundle / place[run.path], ids, scrubber)
    copy_sweep(source, bundle, scrubber)
    write_atomically(bundle / PIN, public_pin(source, scrubber=scrubber))
    write_model(bundle / BUNDLE, Bundle(episodes=episodes))
    write_checksums(bundle)
    return scrubber.removed


def _audit(bundle: Path, executor: Executor) -> list[Audit]:
    """Check the copy as a reviewer would, and save the audits of the included episodes."""
    findings = audit_folder(bundle, executor, replay_again=False)
    if findings.disagrees:
        raise GalahadError(f"No bundle was made, as it would fail its audit.\n{findings.summary()}")
    for case, audit in findings.audits:
        if case.run.episode_dir(audit.episode_id).is_dir():
            write_model(case.run.audit_path(audit.episode_id), audit)
    return [audit for _, audit in findings.audits]


def copy_of(take: Take, folder: Path, public: GroupedResults) -> Take:
    """The take as it is in `folder` of the bundle, whose report may count another copy of it."""
    takes = takes_of(load_results([folder]))
    (copy,) = (each for each in takes if each.row.episode_id == take.row.episode_id)
    identity = copy.arm.name, copy.arm.settings
    (arm,) = (each for each in public.groups if (each.name, each.settings) == identity)
    return replace(copy, arm=arm)
