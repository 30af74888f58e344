"""Read a run folder, and read or write the sweep.json that lists a sweep's jobs."""

import re
from collections.abc import Callable, Iterator, Set
from dataclasses import MISSING, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from galahad.errors import InputError
from galahad.records.episode import Trace, checksum
from galahad.records.files import read_model, reading, write_model
from galahad.records.migration import (
    parse_meta,
    parse_row,
    read_versioned,
    upgrade_config,
    upgrade_manifest,
)
from galahad.records.schema import (
    FORMAT_VERSION,
    Attempt,
    Launch,
    Manifest,
    Meta,
    Record,
    Row,
    Status,
    is_from_an_env,
)

MANIFEST = "manifest.json"
ROWS = "episodes.jsonl"
ATTEMPTS = "attempts.jsonl"
STATUS = "status.json"
EPISODE_ID = re.compile(r"\w[\w.-]*")

SWEEP = "sweep.json"
SELECTION = "selection.json"


@dataclass(frozen=True)
class Run:
    """A run folder. Whatever is missing or damaged raises InputError when it is read."""

    path: Path

    @cached_property
    def manifest(self) -> Manifest:
        """Until an env is closed, its plan is read from its episodes.

        To store it with each would take time that grows with the square of their number.
        """
        manifest = upgrade_manifest(read_versioned(self.path / MANIFEST, Manifest))
        if not self._is_recording(manifest):
            return manifest
        stored = {episode.episode_id for episode in manifest.plan}
        later = (row.episode_id for row in self.lines() if row.episode_id not in stored)
        plan = [*manifest.plan, *(self.meta(each).planned for each in later)]
        return manifest.model_copy(update={"plan": plan})

    def _is_recording(self, manifest: Manifest) -> bool:
        return is_from_an_env(manifest.config) and self.status().state == "running"

    def status(self) -> Status:
        return read_model(self.path / STATUS, Status)

    def lines(self) -> list[Row]:
        """Every row of episodes.jsonl in the file's order, even if repeated or unplanned."""
        return list(_read_lines(self.path / ROWS, parse_row))

    def rows(self) -> list[Row]:
        """One row for each planned episode that has ended, in the plan's order."""
        planned = {episode.episode_id for episode in self.manifest.plan}
        rows: dict[str, Row] = {}
        for row in self.lines():
            if row.episode_id not in planned and self._is_recording(self.manifest):
                continue  # It has ended since the plan was read.
            if row.episode_id in rows or row.episode_id not in planned:
                fault = "twice" if row.episode_id in rows else "though it isn't in the plan"
                raise InputError(f"{self.path / ROWS} is damaged: it has {row.episode_id} {fault}.")
            rows[row.episode_id] = row
        return [rows[each.episode_id] for each in self.manifest.plan if each.episode_id in rows]

    def attempts(self) -> list[Attempt]:
        return list(_read_lines(self.path / ATTEMPTS, Attempt.model_validate_json))

    def episode_dir(self, episode_id: str) -> Path:
        return self.path / "episodes" / self._checked(episode_id)

    def audit_path(self, episode_id: str) -> Path:
        return self.path / "verify" / f"{self._checked(episode_id)}.json"

    def meta(self, episode_id: str) -> Meta:
        path = self.episode_dir(episode_id) / "meta.json"
        with reading(path):
            return parse_meta(path.read_text(encoding="utf-8-sig"))

    def trace(self, episode_id: str) -> Trace:
        folder = self.episode_dir(episode_id)
        arrays = {}
        for name in ("actions", "eef"):
            with reading(folder / f"{name}.npy"), (folder / f"{name}.npy").open("rb") as file:
                arrays[name] = np.lib.format.read_array(file, allow_pickle=False)
        path = folder / "traj.npz"
        with reading(path), path.open("rb") as file, np.lib.npyio.NpzFile(file) as packed:
            stored = (e for e in fields(Trace) if e.default is MISSING or e.name in packed)
            rest = (each.name for each in stored if each.name not in arrays)
            return Trace(**{name: packed[name] for name in rest}, **arrays)

    def episode_files(self, episode_id: str) -> dict[str, bytes]:
        """The contents of an episode's folder by relative path, less a file manager's dot files."""
        folder = self.episode_dir(episode_id)
        with reading(folder):
            paths = (path for path in folder.rglob("[!.]*") if path.is_file())
            return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}

    def check_files(self, row: Row) -> None:
        if checksum(self.episode_files(row.episode_id)) != row.checksum:
            raise InputError(
                f"{self.episode_dir(row.episode_id)} is damaged: it fails its checksum."
            )

    def _checked(self, episode_id: str) -> str:
        """The id, unless it would lead out of the folder, which may come from anyone."""
        if not EPISODE_ID.fullmatch(episode_id):
            raise InputError(f"{self.path} is damaged: {episode_id!r} is not an episode id.")
        return episode_id


def open_run(path: Path) -> Run:
    """The run in exactly this folder."""
    if (path / MANIFEST).is_file():
        return Run(path)
    runs = find_runs(path)
    raise InputError(f"{path} holds {len(runs)} run(s). Name one of them, such as {runs[0].path}.")


def find_runs(path: Path) -> list[Run]:
    """The run in this folder, or every run below it, in the order of a sweep's job numbers."""
    if not path.is_dir():
        raise InputError(f"{path} is not a folder.")
    folders = list(folders_with({MANIFEST, ROWS}, path))
    if not folders:
        raise InputError(f"{path} is not a run or a sweep: it has no {MANIFEST}, at any depth.")
    return [Run(folder) for folder in sorted(folders, key=lambda each: (len(str(each)), each))]


def folders_with(files: Set[str], root: Path) -> Iterator[Path]:
    """Each folder that holds any of `files`, once. It follows links, and enters no run."""
    seen = set()
    for folder, subfolders, names in root.walk(follow_symlinks=True):
        # Of two ways to one folder, the one that isn't a link names it.
        subfolders.sort(key=lambda name: ((folder / name).is_symlink(), name))
        is_new = folder.resolve() not in seen
        seen.add(folder.resolve())
        if is_new and not files.isdisjoint(names):
            yield folder
        if not is_new or MANIFEST in names or ROWS in names:
            subfolders.clear()


def _read_lines[Line](path: Path, parse: Callable[[str], Line]) -> Iterator[Line]:
    with reading(path), path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, start=1):
            if not line.strip() or _cut_off_by_a_kill(line, path.parent):
                continue
            with reading(f"{path}, line {number},"):
                record = parse(line)
            yield record


def _cut_off_by_a_kill(line: str, folder: Path) -> bool:
    """Only a run that is still marked as running can end in half a line without being damaged."""
    return not line.endswith("\n") and Run(folder).status().state == "running"


class SweepJob(Record):
    folder: str
    """Relative to the sweep's folder."""
    config: dict[str, Any]
    launch: Launch


class Sweep(Record):
    format_version: int = FORMAT_VERSION
    sweep_id: str
    jobs: list[SweepJob]


def write_sweep(folder: Path, sweep: Sweep) -> None:
    if (folder / SWEEP).exists() or (folder / MANIFEST).exists():
        raise InputError(f"{folder} already holds a run or a sweep. Choose another, or resume it.")
    if len({job.folder for job in sweep.jobs}) < len(sweep.jobs):
        raise InputError("hydra.sweep.subdir gives two jobs the same folder.")
    write_model(folder / SWEEP, sweep)


def read_sweep(folder: Path) -> Sweep | None:
    """The sweep in this folder, or None for any other folder."""
    if not (folder / SWEEP).is_file():
        return None
    sweep = read_versioned(folder / SWEEP, Sweep)
    jobs = [
        job.model_copy(update={"config": upgrade_config(job.config, sweep.format_version)})
        for job in sweep.jobs
    ]
    return sweep.model_copy(update={"jobs": jobs})


def job_status(sweep_folder: Path, job: SweepJob) -> Status:
    """The status of a sweep's job, also if it never started."""
    path = sweep_folder / job.folder / STATUS
    if not path.is_file():
        return Status(state="incomplete", cause="The job never started.")
    return read_model(path, Status)
