"""What is made from finished runs: a report, a pin, new scores, and a log in W&B.

None of these may replace a record.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import yaml
from pydantic import ValidationError

from galahad import terminal
from galahad.analysis.cited import read_cited
from galahad.analysis.results import (
    RESCORED,
    SCORING,
    GroupedResults,
    Rescored,
    load_results,
    results_of,
)
from galahad.api.arguments import AnyPath, absolute, as_guest, check_links
from galahad.api.conclude import log_folder, show_answer
from galahad.api.reports import make_report
from galahad.config.compose import amend
from galahad.config.credentials import REFERENCE
from galahad.config.options import Option, build, checked_arguments
from galahad.config.overrides import Overrides, as_arguments, parse, unescaped
from galahad.config.settings import Thresholds
from galahad.config.trust import is_allowed, is_shipped, leaves
from galahad.errors import InputError, explain, unknown
from galahad.export.pin import public_pin
from galahad.records.bundle import BUNDLE, enclosing_bundle
from galahad.records.files import write_atomically, writing
from galahad.records.pin import MAX_PIN_BYTES, as_text, read_pin
from galahad.records.run import MANIFEST, ROWS, SWEEP, Run, find_runs, read_sweep
from galahad.records.schema import Row, is_from_an_env
from galahad.records.words import outcome_words
from galahad.records.writer import as_lines
from galahad.reporting.report import PAGE, Report
from galahad.scoring.score import DAMAGED, rescore
from galahad.tracking.wandb_runs import Tracker, Wandb

WANDB_MODES = ("offline", "online")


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


def print_report(
    folders: Sequence[Path],
    out: Path | None = None,
    scores: str | None = None,
    labels: Sequence[str] = (),
    cell: str | None = None,
    every_table: bool = False,
    methods: Sequence[str] = (),
    cited: Path | None = None,
) -> None:
    """What `galahad report` does: print one screen or every table, and write the files to `out`.

    `scores` names a folder of `rescored/`, each label is NAME=TEXT, and `cell` is TASK,GOAL.
    Each method is NAME=PATTERN, and `cited` is a CSV file.
    """
    if out is not None:
        check_report_folder(out, folders, rescored=bool(scores))
    with terminal.stderr.status("Reading the records"):
        patterns = [(name, rest) for name, _, rest in (each.partition("=") for each in methods)]
        results = with_rows(load_results(folders, scores), patterns, cited)
        texts = dict(_label(each, results.names) for each in labels)
        report = make_report(results.labelled(texts), cell)
        text = report.to_text(terminal.text_width()) if every_table or cell else ""
    page = write_report(report, out) if out else None
    if text:
        terminal.stdout.print(text)
        hint = "Add --out DIR for the page, plots, Markdown, CSV and LaTeX."
        terminal.stdout.print(f"Report: {page}" if page else hint)
        return
    own = results.folders[0] / PAGE
    is_changed = scores or labels or methods or cited
    is_its_own = len(results.folders) == 1 and not is_changed and own.is_file()
    show_answer(report, page or (own if is_its_own else None), scores)


def with_rows(
    results: GroupedResults, methods: Sequence[tuple[str, str]], cited: Path | None
) -> GroupedResults:
    """With the user's methods, each a name and a pattern, and the rows of the file `cited`."""
    if cited is not None:
        if not any(group.is_plain for group in results.groups):
            raise InputError(
                "Cited rows go beside runs with swap=none, and no probe, perturbation or delay."
            )
        results = replace(results, cited=read_cited(cited))
    return results.with_methods(methods)


def _label(given: str, names: list[str]) -> tuple[str, str]:
    """A name and a label may both hold "=", so the longest name that fits is taken."""
    fitting = [name for name in names if f"{given}=".lower().startswith(f"{name}=".lower())]
    name = max(fitting, key=len, default=given.partition("=")[0])
    return name, given[len(name) + 1 :] if len(given) > len(name) else name


def write_pin(folders: Sequence[Path], file: Path) -> None:
    """Write one pin of these run and sweep folders, without their author's paths and secrets."""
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
        if is_from_an_env(run.manifest.config):
            raise InputError(
                f"{run.path} was recorded by an env, whose loop a pin could not run again. Share "
                "a bundle, or evaluate the policy with galahad.evaluate."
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


@dataclass(frozen=True)
class NewScores:
    """What `rescore_folders` saved for one run."""

    folder: Path
    tally: str
    changes: str
    """Which verdicts changed, as a sentence."""


def scores_name(overrides: Sequence[str]) -> str:
    """The folder of `rescored/` that these overrides write."""
    return re.sub(r"[^\w.-]+", "-", "_".join(overrides).replace("detector=", ""))


def rescore_folders(
    folders: Sequence[Path], overrides: Sequence[str], config_dirs: Sequence[str]
) -> Iterator[NewScores]:
    """Yield each run's scores as they are saved."""
    if not overrides:
        raise InputError("Name a detector or a threshold to score with, such as detector=settled.")
    sys.path.extend(config_dirs)
    for run in [run for folder in folders for run in find_runs(folder)]:
        yield _rescore(run, overrides, config_dirs)


def _rescore(run: Run, overrides: Sequence[str], config_dirs: Sequence[str]) -> NewScores:
    values = amend(run.manifest.config, overrides, config_dirs, only=("detector", "thresholds"))
    try:
        thresholds = Thresholds.model_validate(values["thresholds"])
    except ValidationError as error:
        raise InputError(explain(error, "thresholds")) from error
    for key, value in leaves(run.manifest.config["detector"], "detector"):
        is_used = (key, value) in leaves(values["detector"], "detector")
        if is_used and not (is_allowed(key, value) or is_shipped(key, value, config_dirs)):
            raise InputError(
                f"{run.path} was scored with {key}={value}, which isn't galahad's. To use it, "
                "give --config-dir with the folder that has detector/NAME.yaml for it."
            )
    rows = rescore(run, build(values["detector"], "detector"), thresholds)
    damaged = [row.episode_id for row in rows if row.error == DAMAGED]
    if damaged and enclosing_bundle(run.path):
        raise InputError(
            f"{run.path} is in a bundle that lacks the files of {len(damaged)} episode(s), and "
            "the others are no random sample. Rescore the run that it came from."
        )
    for episode_id in damaged:
        warning = f"{run.episode_dir(episode_id)} is damaged, so it is left out as an error."
        terminal.stderr.print(warning, style="yellow")
    out = run.path / RESCORED / scores_name(overrides)
    settings = {key: values[key] for key in ("detector", "thresholds")}
    write_atomically(out / ROWS, as_lines(rows))
    write_atomically(out / SCORING, json.dumps(settings, indent=2) + "\n")
    report = make_report(results_of([run], {run: Rescored(rows, out)}))
    return NewScores(out, report.write_summary(out, page=False), _changes(run.rows(), rows))


def _outcome(row: Row) -> str:
    told = not row.is_control
    return outcome_words(row.verdict, row.new_goal, told=told) if row.verdict else "error"


def _changes(before: list[Row], after: list[Row]) -> str:
    pairs = zip(before, after, strict=True)
    moves = Counter((_outcome(a), _outcome(b)) for a, b in pairs if a.verdict != b.verdict)
    listed = ", ".join(f'{n} from "{old}" to "{new}"' for (old, new), n in moves.items())
    of_whom = " of our replays" if any(row.reported_success is not None for row in after) else ""
    return f"Outcomes{of_whom} that changed: {listed or 'none'}."


def log(folder: AnyPath, overrides: Overrides = (), *, quiet: bool = False) -> bool:
    """Log a run or a sweep to W&B again: after an outage, or to send an offline run online.

    Each run keeps its own `wandb` settings but for `overrides`, and is logged offline if it had
    W&B disabled. A failure is printed, and makes the result False.
    """
    with as_guest(quiet):
        folder = absolute(folder)
        changes, runs = _wandb_changes(overrides), find_runs(folder)
        options = {run.path: _wandb_option(run.manifest.config["wandb"], changes) for run in runs}
        if read_sweep(folder):
            options[folder] = options[runs[0].path]
        logged = [
            log_folder(path, make_report(load_results([path])), Tracker(option, path))
            for path, option in options.items()
        ]
    return all(logged)


def _wandb_changes(overrides: Overrides) -> Option:
    changes = {}
    for override in parse(as_arguments(overrides)):
        group, _, key = override.key_or_group.partition(".")
        if group != "wandb" or key == "_target_":
            raise InputError(
                f"{override.input_line!r} is not a W&B setting, such as wandb.project=NAME."
            )
        changes[key or "mode"] = unescaped(override.value())
    return changes


def _wandb_option(recorded: Option, changes: Option) -> Option:
    # The folder may be a stranger's, so no class or environment variable that it names is read.
    keys = {field.name for field in fields(Wandb)}
    option = {key: value for key, value in recorded.items() if key in keys}
    option |= {key: "galahad" for key in option if REFERENCE.fullmatch(str(option[key]))}
    if option.get("mode") not in WANDB_MODES:
        option["mode"] = "offline"
    option |= changes | {"_target_": f"{Wandb.__module__}.{Wandb.__name__}"}
    if option["mode"] not in WANDB_MODES:
        raise unknown("W&B mode", str(option["mode"]), WANDB_MODES)
    checked_arguments(option, "wandb")
    return option
