"""The folders that a caller names."""

from os import PathLike
from pathlib import Path

from galahad.errors import InputError
from galahad.records.sweep import read_sweep

AnyPath = str | PathLike[str]


def absolute(path: AnyPath) -> Path:
    """So that it still means the same after the caller has changed its working directory."""
    return Path(path).expanduser().absolute()


def check_links(folder: Path) -> None:
    """A sweep's job on a disk that isn't mounted must not pass for one that never started."""
    sweep = read_sweep(folder)
    for path in (folder / job.folder for job in (sweep.jobs if sweep else ())):
        if path.is_symlink() and not path.exists():
            raise InputError(
                f"{path} is a link to {path.readlink()}, which is missing. Bring that back, or "
                "remove the link to treat the job as never started."
            )
