"""Choose a clip, and render it here or in a worker."""

import copy
import functools
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from galahad import terminal
from galahad.analysis.results import GroupedResults
from galahad.errors import GalahadError, InputError
from galahad.records.bundle import enclosing_bundle
from galahad.records.files import writing
from galahad.video.selection import Selection, select
from galahad.video.sizes import LARGEST_SIZE, SMALLEST_SIZE
from galahad.workers.base import WorkerLost
from galahad.workers.local import LocalExecutor
from galahad.workers.pool import Pool


@dataclass(frozen=True)
class Clip:
    selection: Selection
    size: int
    folder: Path
    stills_only: bool
    policy_view: bool = False

    def render(self) -> list[Path]:
        """Loads the simulator and GL into this process. Gives the clip's path, then the stills'."""
        from galahad.video.clip import make_clip

        with writing(self.folder):
            return make_clip(
                self.selection, self.size, self.folder, self.stills_only, self.policy_view
            )

    def render_in_worker(self) -> list[Path]:
        from galahad.video.labels import user_texts
        from galahad.video.text import font_warnings

        for warning in font_warnings(user_texts(self.selection)):  # The worker's go to its log.
            terminal.stderr.print(warning, style="yellow")
        with (
            tempfile.TemporaryDirectory(prefix="galahad-video-") as logs,
            Pool(LocalExecutor(), functools.partial(copy.copy, self), Path(logs)) as pool,
            terminal.stderr.status("Rendering"),
        ):
            try:
                paths: list[Path] = pool.call("render")
            except WorkerLost as lost:
                said = "".join(log.read_text(errors="replace") for log in Path(logs).iterdir())
                raise GalahadError(f"No clip was made. {lost} It ends:\n{said[-2000:]}") from lost
        return paths


def plan_clip(
    results: GroupedResults,
    episodes: Sequence[str],
    arms: Sequence[str],
    size: int,
    out: Path | None,
    stills_only: bool,
    policy_view: bool = False,
) -> Clip:
    """Choose what is shown, say so, and find where it goes."""
    if type(size) is not int or not SMALLEST_SIZE <= size <= LARGEST_SIZE:
        raise InputError(
            f"size={size!r}: give a whole number from {SMALLEST_SIZE} to {LARGEST_SIZE}."
        )
    selection = select(results, episodes, arms)
    terminal.stdout.print(selection.describe())
    takes = selection.takes
    beside = takes[0].run.path if len(takes) == 1 else results.folders[0]
    folder = (out or beside / "clips").expanduser()
    if bundle := enclosing_bundle(folder):
        raise InputError(
            f"{bundle} is a bundle, which would fail its audit if its clip were replaced. "
            "Give --out a folder outside it."
        )
    return Clip(selection, size, folder, stills_only, policy_view)
