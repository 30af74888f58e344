"""Export a run or a sweep: as a bundle for a paper's supplement, or as a LeRobot data set."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from galahad.api.arguments import AnyPath, absolute, as_guest
from galahad.api.reports import make_report
from galahad.errors import InputError, unknown
from galahad.export.bundle import BundleOptions, Include, write_bundle
from galahad.export.lerobot_dataset import write_dataset
from galahad.records.files import writing
from galahad.video import DEFAULT_SIZE
from galahad.video.clip import check_size
from galahad.workers.local import LocalExecutor


def export_bundle(
    folder: AnyPath,
    out: AnyPath,
    *,
    episodes: str | Sequence[str] = (),
    arms: str | Sequence[str] = (),
    include: Include = "all",
    clip: bool = True,
    size: int = DEFAULT_SIZE,
    workers: int = 1,
    quiet: bool = False,
) -> Path:
    """Write a bundle of a run or a sweep into the new folder `out`, and return that folder.

    `episodes`, `arms` and `size` choose its clip, as in `Results.video`. `include` says whose files
    it holds: those of `all` episodes, of the `completed` and the shown ones, or only the `shown`.
    `workers` is how many episodes are audited at once.
    """
    if include not in get_args(Include):
        raise unknown("value of include", include, get_args(Include))
    check_size(size)
    ids, labels = ([each] if isinstance(each, str) else each for each in (episodes, arms))
    options = BundleOptions(ids, labels, include, size if clip else None)
    with as_guest(quiet), writing(target := absolute(out)):
        _require_new(target)
        write_bundle(absolute(folder), target, options, LocalExecutor(workers=workers), make_report)
    return target


def export_dataset(
    folder: AnyPath,
    out: AnyPath,
    *,
    cameras: bool = True,
    objects: bool = False,
    outcomes: str | Sequence[str] = "followed",
    workers: int = 1,
    quiet: bool = False,
) -> Path:
    """Write a run or a sweep as a LeRobot data set into the new folder `out`, and return that.

    `objects` adds object positions. `outcomes` chooses the episodes, as in `Results.video`: by
    default those that did what they were told, and with "all" every one. Episodes that have no
    audit get one first, `workers` at once. The images are rendered in this process, so call it
    before you open a simulator yourself.
    """
    with as_guest(quiet), writing(target := absolute(out)):
        _require_new(target)
        write_dataset(
            absolute(folder),
            target,
            LocalExecutor(workers=workers),
            cameras=cameras,
            objects=objects,
            outcomes=outcomes,
        )
    return target


def _require_new(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists already. Give --out a new folder.")
