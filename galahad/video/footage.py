"""Replay a record in the simulator, and keep the cropped picture of each wanted row."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from galahad.errors import InputError
from galahad.records.episode import Trace, checksum
from galahad.records.schema import Meta
from galahad.sim.world import World, start_episode
from galahad.video.framing import Framing
from galahad.video.policy_view import Eyes, last_query
from galahad.video.selection import Take

LARGEST_DRIFT = 0.005
"""Metres. Beyond it, the rings and the path would visibly miss what the picture shows."""


@dataclass(frozen=True)
class Footage:
    """One episode's pictures. They wait on disk, since a large clip's would fill the memory."""

    take: Take
    meta: Meta
    trace: Trace
    folder: Path
    eyes: Eyes | None = None
    """If set, the policy's own images are kept too."""

    @classmethod
    def of(cls, take: Take, folder: Path, policy_view: bool = False) -> "Footage":
        run, episode_id = take.run, take.row.episode_id
        if checksum(run.episode_files(episode_id)) != take.row.checksum:
            raise InputError(
                f"The files of {take.address} have changed since its row was written. "
                "`galahad audit` tells how."
            )
        eyes = Eyes.of(run) if policy_view else None
        folder.mkdir()
        return cls(take, run.meta(episode_id), run.trace(episode_id), folder, eyes)

    def start(self, world: World) -> None:
        start_episode(world, self.meta)

    def shoot(
        self, world: World, framing: Framing, rows: Collection[int], advance: Callable[[], None]
    ) -> None:
        """Film `rows` in a world that has been started."""
        queries = {last_query(self.trace, row) for row in rows}
        for row in range(max(rows) + 1):
            if row > 0:
                world.step(self.trace.actions[row - 1])
            drift = np.linalg.norm(world.snapshot().robot.eef_pos - self.trace.eef[row])
            if drift > LARGEST_DRIFT:
                raise InputError(
                    f"At step {row} the replay of {self.take.address} is {drift * 1000:.1f} mm "
                    "off its record, so a clip would not show that episode. `galahad audit` "
                    "compares the two."
                )
            if self.eyes is not None and row in queries:
                Image.fromarray(self.eyes.see(world)).save(self._path(row, "-views"))
            if row in rows:
                upright = world.render("agentview", framing.size)[::-1]
                Image.fromarray(upright).crop(framing.crop).save(self._path(row), compress_level=1)
                advance()

    def picture(self, row: int) -> Image.Image:
        with Image.open(self._path(row)) as picture:
            return picture.convert("RGB")

    def views(self, row: int) -> Image.Image:
        """The policy's images, as `Eyes.see` gave them at its last query."""
        with Image.open(self._path(last_query(self.trace, row), "-views")) as views:
            return views.convert("RGB")

    def _path(self, row: int, suffix: str = "") -> Path:
        return self.folder / f"{row}{suffix}.png"
