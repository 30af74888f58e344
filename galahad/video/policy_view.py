"""The strip under a panel with the two images that the policy got, and its actions."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from galahad.errors import InputError
from galahad.records.episode import Trace
from galahad.records.run import Run
from galahad.sim.contract import Contract
from galahad.sim.world import CAMERAS, World
from galahad.video.overlay import GREY, INK, TRACK, WHITE
from galahad.video.text import write

# In hundredths of a panel's width.
HEIGHT, SIDE, GAP, HEADING, AXIS_NAME = 38.0, 31.0, 1.0, 4.0, 6.0
AXES = ("x", "y", "z", "rx", "ry", "rz", "grip")
OUR_CONTRACT, OUR_PROBES = "galahad.sim.contract.Contract", "galahad.experiment."


@dataclass(frozen=True)
class Eyes:
    """How a run made its images, from its manifest. No code that the run names is imported."""

    contract: Contract
    is_blinded: bool
    unsent: frozenset[str]

    @classmethod
    def of(cls, run: Run) -> "Eyes":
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
        contract = Contract(name=manifest.contract["name"], **manifest.contract["values"])
        sent = manifest.serving.get("cameras")
        unsent = (each for each in CAMERAS if isinstance(sent, dict) and not sent.get(each))
        return cls(contract, probe.endswith(".Occlusion"), frozenset(unsent))

    def see(self, world: World) -> np.ndarray:
        """(size, 2 * size, 3): the images side by side, in the order of CAMERAS."""
        views = np.hstack([self.contract.view(camera, world.render) for camera in CAMERAS])
        return views * (not self.is_blinded)


def last_query(trace: Trace, row: int) -> int:
    """The row whose images the policy had last been given."""
    return int(max(trace.query_steps[trace.query_steps <= row], default=0))


def draw_strip(width: int, eyes: Eyes, views: Image.Image, trace: Trace, row: int) -> Image.Image:
    unit = width / 100
    strip = Image.new("RGB", (width, round(HEIGHT * unit)), WHITE)
    draw, side, top = ImageDraw.Draw(strip), round(SIDE * unit), round(HEADING * unit)
    for index, camera in enumerate(CAMERAS):
        left, size = round(index * (SIDE + GAP) * unit), views.height
        heading = f"{camera} input, step {last_query(trace, row)}"
        if camera in eyes.unsent:
            heading = f"{camera}: not sent"
            draw.rectangle((left, top, left + side - 1, top + side - 1), TRACK)
        else:
            view = views.crop((index * size, 0, (index + 1) * size, size))
            strip.paste(view.resize((side, side), Image.Resampling.LANCZOS), (left, top))
        write(draw, heading, (left, 0, left + side, top), 2.3 * unit, GREY)
    start = len(CAMERAS) * (SIDE + GAP) * unit
    limit = max(1.0, float(np.abs(trace.actions).max(initial=0)))
    write(draw, f"actions, within ±{limit:.3g}", (start, 0, width, top), 2.3 * unit, GREY)
    across = np.linspace(start + AXIS_NAME * unit, width - 1, trace.n_steps)
    band = side / len(AXES)
    for index, name in enumerate(AXES):
        middle = top + (index + 0.5) * band
        words = (start, middle - band / 2, start + AXIS_NAME * unit, middle + band / 2)
        write(draw, name, words, 2.3 * unit, GREY)
        draw.line((start + AXIS_NAME * unit, middle, width - 1, middle), TRACK)
        down = middle - 0.45 * band * trace.actions[:, index] / limit
        if len(points := np.column_stack([across, down])[: row + 1]) > 1:
            draw.line(points.ravel().tolist(), INK, max(1, round(0.25 * unit)))
    return strip
