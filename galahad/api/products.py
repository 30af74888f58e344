"""Write a report or a pin, and refuse a place where it would replace a record."""

from collections.abc import Sequence
from pathlib import Path

import yaml

from galahad import terminal
from galahad.api.paths import check_links
from galahad.errors import InputError
from galahad.export.pin import public_pin
from galahad.records.bundle import BUNDLE, enclosing_bundle
from galahad.records.files import write_atomically, writing
from galahad.records.pin import MAX_PIN_BYTES, as_text, read_pin
from galahad.records.run import MANIFEST, SWEEP, find_runs, read_sweep
from galahad.reporting.report import PAGE, Report


def check_report_folder(out: Path, folders: Sequence[Path], rescored: bool) -> None:
    """A run's tally must stay that of its own rows, and a bundle must stay unchanged."""
    with writing(out):
        if out.exists() and not out.is_dir():
            raise InputError(f"--out {out} is a file. Name a folder.")
        holds_records = any((out / name).is_file() for name in (MANIFEST, SWEEP, BUNDLE))
    is_its_own = {folder.resolve() for folder in folders} == {out.resolve()} and not rescored
    if holds_records and (not is_its_own or enclosing_bundle(out)):
        raise InputError(
            f"{out} has a tally of its own, which this report would replace. Name another --out."
        )


def write_report(report: Report, out: Path) -> Path:
    """Gives the page's path. Call `check_report_folder` first."""
    with terminal.stderr.status("Writing the page, tables and plots"), writing(out):
        report.write_files(out)
    if lacking := sorted({each for plot in report.plots for each in plot.undrawable}):
        terminal.stderr.print(
            f"The plots' font lacks {' '.join(lacking[:10])}, so the PDF and PNG files show boxes "
            "there. Use the SVG files, or give other labels."
        )
    return out / PAGE


def write_pin(folders: Sequence[Path], file: Path) -> None:
    for folder in dict.fromkeys(folders):
        _check_records(folder)
    with writing(file):
        if file.exists() and not _is_as_written(file):
            raise InputError(
                f"{file} exists, and is not a pin as `galahad pin` wrote it. Choose another name."
            )
    text = public_pin(*folders)
    if len(text.encode()) > MAX_PIN_BYTES:
        raise InputError(
            f"This pin would be larger than {MAX_PIN_BYTES >> 20} MiB, which is the most that "
            "`galahad reproduce` reads. Pin fewer runs at a time."
        )
    write_atomically(file, text)


def _is_as_written(file: Path) -> bool:
    """Whether it is a pin, outside a bundle, that has none of the user's comments."""
    try:
        read_pin(file)
    except InputError:
        return False
    values = yaml.load(content := file.read_bytes(), yaml.CSafeLoader)
    return content == as_text(values).encode() and not enclosing_bundle(file)


def _check_records(folder: Path) -> None:
    check_links(folder)
    sweep = read_sweep(folder)
    for job in sweep.jobs if sweep else ():
        if not (folder / job.folder / MANIFEST).is_file():
            terminal.stderr.print(f"Job {job.folder} has no records, so it has no outcomes.")
    for run in find_runs(folder):
        if run.manifest.is_imported:
            raise InputError(
                f"{run.path} was imported, so it has no policy that a pin could run again. Share "
                "the file that it came from, or a bundle."
            )
        rows = run.rows()
        for row in rows:
            try:
                run.check_files(row)
            except InputError as error:
                if enclosing_bundle(folder):
                    raise InputError(f"{folder} is a bundle, which has its own pin.") from error
                redo = terminal.command("resume", run.path)
                raise InputError(f"{error} To run that episode again: {redo}") from error
        if missing := len(run.manifest.plan) - len(rows):
            terminal.stderr.print(f"{run.path} lacks {missing} episodes, so they have no outcome.")
