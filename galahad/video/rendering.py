"""Render the camera images of recorded episodes, cropped to what matters."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from galahad.errors import InputError
from galahad.records.episode import Trace
from galahad.records.run import Run
from galahad.records.schema import Meta
from galahad.records.series import MAX_DRAWN, Series, read_series
from galahad.sim.contract import Contract
from galahad.sim.replay import Replayer
from galahad.sim.world import CAMERAS, World
from galahad.video.framing import ClipView, Framing
from galahad.video.selection import ClipEpisode

OUR_CONTRACT, OUR_PROBES = "galahad.sim.contract.Contract", "galahad.experiment."


@dataclass(frozen=True)
class PolicyCameras:
    """How a run made its images, from its manifest. No code that the run names is imported."""

    contract: Contract
    is_blinded: bool
    unsent: frozenset[str]

    @classmethod
    def of(cls, run: Run) -> "PolicyCameras":
        manifest = run.manifest
        if manifest.is_imported:
            raise InputError(
                f"{run.path} was imported, so what its policy saw is unknown. Leave the policy's "
                "view out."
            )
        env, probe = (manifest.config[key]["_target_"] for key in ("env", "probe"))
        if env != OUR_CONTRACT or not probe.startswith(OUR_PROBES):
            raise InputError(
                f"{run.path} has a contract or a probe of your own, so what its policy saw can't "
                "be drawn from the record. Leave the policy's view out."
            )
        recorded = manifest.contract_on(manifest.plan[0].suite)  # All suites have the same images.
        contract = Contract(name=recorded["name"], **recorded["values"])
        sent = manifest.serving.get("cameras")
        unsent = (each for each in CAMERAS if isinstance(sent, dict) and not sent.get(each))
        return cls(contract, probe.endswith(".Occlusion"), frozenset(unsent))

    def render(self, world: World) -> np.ndarray:
        """(size, 2 * size, 3): the images side by side, in the order of CAMERAS."""
        views = np.hstack([self.contract.view(camera, world.render) for camera in CAMERAS])
        return views * (not self.is_blinded)


def last_query(trace: Trace, step: int) -> int:
    """The step whose images the policy had last been given by `step`."""
    return int(max(trace.query_steps[trace.query_steps <= step], default=0))


@dataclass(frozen=True)
class EpisodeFrames:
    """One episode's images. They are kept in `folder`, as a large clip's would fill the memory."""

    episode: ClipEpisode
    meta: Meta
    trace: Trace
    folder: Path
    cameras: PolicyCameras | None = None
    """If set, the policy's own images are kept too."""
    series: Sequence[Series] = ()
    """Those that are drawn, of `series_count`."""
    series_count: int = 0

    @classmethod
    def of(cls, episode: ClipEpisode, folder: Path, policy_view: bool = False) -> "EpisodeFrames":
        """With no image yet: `render_frames` makes them."""
        run, episode_id = episode.run, episode.row.episode_id
        run.check_files(episode.row)
        cameras = PolicyCameras.of(run) if policy_view else None
        folder.mkdir()
        trace = run.trace(episode_id)
        series = read_series(run.episode_dir(episode_id), trace.n_steps)
        meta = run.meta(episode_id)
        return cls(episode, meta, trace, folder, cameras, series[:MAX_DRAWN], len(series))

    def render(self, replayer: Replayer, framing: Framing, steps: Collection[int]) -> None:
        queries = {last_query(self.trace, step) for step in steps}
        for step, world in replayer.play(self.episode.run, self.episode.row, {*steps, *queries}):
            if self.cameras is not None and step in queries:
                Image.fromarray(self.cameras.render(world)).save(self._path(step, "-views"))
            if step in steps:
                upright = world.render("agentview", framing.size)[::-1]
                Image.fromarray(upright).crop(framing.crop).save(self._path(step), compress_level=1)

    def picture(self, step: int) -> Image.Image:
        """The fixed camera's image, upright and cropped."""
        with Image.open(self._path(step)) as picture:
            return picture.convert("RGB")

    def views(self, step: int) -> Image.Image:
        """The policy's images at its last query, side by side."""
        with Image.open(self._path(last_query(self.trace, step), "-views")) as views:
            return views.convert("RGB")

    def _path(self, step: int, suffix: str = "") -> Path:
        return self.folder / f"{step}{suffix}.png"


def render_frames(
    replayer: Replayer, sides: Sequence[EpisodeFrames], size: int, steps: Collection[int] | None
) -> Framing:
    """Render each side at `steps`, or at every step, and return the one crop that they share.

    `size` is the side of the camera's frame before the crop, in pixels.
    """
    seen = []
    for side in sides:
        [(_, world)] = replayer.play(side.episode.run, side.episode.row, [0])
        named = set(side.meta.owners.values()).intersection(world.body_names)
        seen.append(ClipView.of(world, size, side.trace, named))
    framing = Framing.of(size, seen)
    for side in sides:
        end = side.trace.n_steps
        side.render(replayer, framing, {min(step, end) for step in steps or range(end + 1)})
    return framing
