"""Write a run folder, so that whatever has finished survives a kill."""

import itertools
import json
import os
import shutil
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel
from pydantic_core import to_json

from galahad.errors import InputError
from galahad.records.files import reading, write_atomically, write_model, writing
from galahad.records.migration import stored_fields
from galahad.records.run import ATTEMPTS, MANIFEST, ROWS, STATUS, Run
from galahad.records.schema import Attempt, Manifest, Row, Status

LOG = "galahad.log"
CONCLUDED = ".concluded"
LOCK = ".lock"
SIGNATURE = ".lock-holder"
DAMAGED = "damaged"


def now() -> str:
    # Reports list runs by age, and an Evaluator may begin several within a second.
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def as_lines(records: Iterable[BaseModel]) -> str:
    """Records as JSON Lines. A row keeps the fields and values that it was stored with."""
    lines = (to_json(stored_fields(each) if isinstance(each, Row) else each) for each in records)
    return "".join(f"{line.decode()}\n" for line in lines)


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Hold the folder's lock, which the system frees when its holder dies.

    A network disk may not, if the holder was on another node. So a Slurm job signs the lock, and
    breaks one that an earlier start of the same job has signed.
    """
    lock, signature = FileLock(folder / LOCK), folder / SIGNATURE
    job = [os.environ.get(name, "") for name in ("SLURM_CLUSTER_NAME", "SLURM_JOB_ID")]
    restarts = int(os.environ.get("SLURM_RESTART_COUNT", 0))
    *earlier, ours = (json.dumps([*job, start]) for start in range(restarts + 1))
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if signature.is_file() and signature.read_text(errors="replace") in earlier:
            (folder / LOCK).unlink(missing_ok=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another process is writing {folder}. If you are sure that none is, on any "
                f"machine, remove {folder / LOCK}."
            ) from None
    try:
        _remove(signature)
        if "SLURM_JOB_ID" in os.environ:
            write_atomically(signature, ours)
        yield
    finally:
        with suppress(OSError):
            signature.unlink()
        lock.release()


class RunWriter:
    """Writes the files of one run folder. Use it inside `sole_writer`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._run = Run(path)

    def begin(self, manifest: Manifest) -> None:
        """Start a new run. The manifest is written last, so a folder that has one is whole."""
        self.set_status(Status(state="running"))
        for name in (ROWS, ATTEMPTS):
            write_atomically(self.path / name, "")
        write_model(self.path / MANIFEST, manifest)

    def reopen(self, rows: Sequence[Row]) -> None:
        """Start a resume: keep only `rows`, and drop any half line that a kill has left."""
        write_atomically(self.path / ATTEMPTS, as_lines(self._run.attempts()))
        self.set_status(Status(state="running"))
        write_atomically(self.path / ROWS, as_lines(rows))

    def save(self, episodes: Sequence[tuple[Row, Mapping[str, bytes]]]) -> None:
        """Save the files of episodes that ended together, and only then their rows."""
        for row, files in episodes:
            folder = self._run.episode_dir(row.episode_id)
            _remove(self._run.audit_path(row.episode_id))
            _remove(folder)  # Left by an attempt that has no row.
            for name, content in files.items():
                write_atomically(folder / name, content)
        self._append(ROWS, as_lines(row for row, _ in episodes))

    def set_aside(self, row: Row, *, only_audit: bool = False) -> Path:
        """Move what is left of an episode to a new folder of `damaged/`, with its row."""
        places = (self.path / DAMAGED / f"{row.episode_id}.{n}" for n in itertools.count(1))
        place = next(each for each in places if not each.exists())
        write_atomically(place / "row.json", as_lines([row]))
        parts = {"audit.json": self._run.audit_path(row.episode_id)}
        if not only_audit:
            parts["files"] = self._run.episode_dir(row.episode_id)
        for name, source in parts.items():
            with writing(place / name):
                if os.path.lexists(source):
                    shutil.move(source, place / name)
        return place

    def add_caveat(self, caveat: str) -> None:
        if caveat not in (caveats := Run(self.path).manifest.caveats):
            self.amend_manifest(caveats=[*caveats, caveat])

    def amend_manifest(self, **fields: object) -> None:
        """Replace these fields. The others stay exactly as they were stored."""
        path = self.path / MANIFEST
        with reading(path):
            stored = json.loads(path.read_text(encoding="utf-8-sig"))
        write_atomically(path, to_json(stored | fields, indent=2) + b"\n")
        self._run = Run(self.path)

    def keep_only(self, episode_ids: Container[str]) -> int:
        """Remove the row, files and audit of every other episode. Gives how many had a row."""
        rows = self._run.rows()
        kept = [row for row in rows if row.episode_id in episode_ids]
        write_atomically(self.path / ROWS, as_lines(kept))
        for episode in self._run.manifest.plan:
            if episode.episode_id not in episode_ids:
                _remove(self._run.audit_path(episode.episode_id))
                _remove(self._run.episode_dir(episode.episode_id))
        return len(rows) - len(kept)

    def add_attempts(self, attempts: Sequence[Attempt]) -> None:
        self._append(ATTEMPTS, as_lines(attempts))

    def sort_rows(self) -> list[Row]:
        """Put the rows in the plan's order, so that the file doesn't show how the run was run."""
        rows = self._run.rows()
        write_atomically(self.path / ROWS, as_lines(rows))
        write_atomically(self.path / ATTEMPTS, as_lines(self._run.attempts()))
        return rows

    def set_status(self, status: Status) -> None:
        _remove(self.path / CONCLUDED)
        write_model(self.path / STATUS, status)

    def log(self, line: str) -> None:
        self._append(LOG, f"{now()} {line}\n")

    def _append(self, name: str, text: str) -> None:
        with writing(self.path / name), (self.path / name).open("ab") as file:
            file.write(text.encode(errors="backslashreplace"))
            file.flush()
            os.fsync(file.fileno())


def _remove(path: Path) -> None:
    with writing(path):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
