"""The folders that a caller names."""

from collections.abc import Sequence
from datetime import datetime
from os import PathLike
from pathlib import Path

from galahad.errors import InputError
from galahad.records.run import read_sweep

AnyPath = str | PathLike[str]
FOLDER_KEYS = ("hydra.run.dir=", "hydra.sweep.dir=")


def absolute(path: AnyPath) -> Path:
    """So that it still means the same after the caller has changed its working directory."""
    return Path(path).expanduser().absolute()


def new_folder(out: AnyPath | None, overrides: Sequence[str], base: str = "outputs") -> Path:
    """`out`, else the folder that the overrides name, else a new one in `base`."""
    named = [each.partition("=")[2] for each in overrides if each.startswith(FOLDER_KEYS)]
    stamp = datetime.now().strftime("%Y-%m-%d/%H-%M-%S-%f")
    return absolute(out or (named[-1].strip("'\"") if named else Path(base, stamp)))


def check_links(folder: Path) -> None:
    """A sweep's job on a disk that isn't mounted must not pass for one that never started."""
    sweep = read_sweep(folder)
    for path in (folder / job.folder for job in (sweep.jobs if sweep else ())):
        if path.is_symlink() and not path.exists():
            raise InputError(
                f"{path} is a link to {path.readlink()}, which is missing. Bring that back, or "
                "remove the link to treat the job as never started."
            )
