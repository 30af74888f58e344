"""diagnosis.html: what the policy received and what it did, on one page that needs no network."""

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image

from galahad.diagnosis.lab import AS_GIVEN, Mend, key_of
from galahad.diagnosis.result import Diagnosis
from galahad.diagnosis.trial import FirstSight, Trial

AXES = ("x", "y", "z", "rx", "ry", "rz", "gripper")
CHART_WIDTH, CHART_HEIGHT = 300, 60


@dataclass(frozen=True)
class Chart:
    name: str
    low: float
    high: float
    points: str


@dataclass(frozen=True)
class Shown:
    title: str
    trial: Trial
    sight: FirstSight
    charts: list[Chart]


def render_page(diagnosis: Diagnosis, look: Callable[[Mend, int], FirstSight]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["png"] = _png
    mends = {"As given": AS_GIVEN}
    if confirmed := diagnosis.findings.confirmed:
        mends["With the overrides"] = confirmed.mend
    played = {(key_of(each.mend), each.scene): each.trial for each in diagnosis.entries}
    scene = _telling_scene(diagnosis, [key_of(mend) for mend in mends.values()], played)
    trials = {title: played.get((key_of(mend), scene)) for title, mend in mends.items()}
    shown = [
        Shown(title, trial, look(mends[title], scene), _charts(trial.actions))
        for title, trial in trials.items()
        if trial is not None
    ]
    return environment.get_template("page.html").render(
        diagnosis=diagnosis,
        scene=diagnosis.scene_names[scene],
        shown=shown,
        episodes=diagnosis.record()["episodes"],
        width=CHART_WIDTH,
        height=CHART_HEIGHT,
    )


def _telling_scene[Key](
    diagnosis: Diagnosis, keys: list[Key], played: dict[tuple[Key, int], Trial]
) -> int:
    """The first on which the outcomes are the ones that the headline speaks of."""
    wanted = [diagnosis.sound, True][: len(keys)]
    for scene in range(len(diagnosis.scene_names)):
        trials = [played.get((key, scene)) for key in keys]
        if [trial and trial.succeeded for trial in trials] == wanted:
            return scene
    return 0


def _charts(actions: np.ndarray) -> list[Chart]:
    """On a scale of at least 1, so that actions which are too small look it."""
    if not len(actions):
        return []
    charts = []
    for name, values in zip(AXES, actions.T, strict=True):
        limit = max(1.0, float(np.abs(values).max()))
        across = np.linspace(0, CHART_WIDTH, len(values))
        down = CHART_HEIGHT / 2 * (1 - 0.92 * values / limit)
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, down, strict=True))
        charts.append(Chart(name, float(values.min()), float(values.max()), points))
    return charts


def _png(image: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
