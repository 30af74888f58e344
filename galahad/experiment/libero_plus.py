"""What a variant of LIBERO-Plus makes of its episodes."""

from typing import Any

from galahad.config.settings import RunConfig
from galahad.errors import InputError
from galahad.records.hashing import derive_seed
from galahad.records.perturbation import CameraMove, Noise, NoiseKind, Perturbation
from galahad.tasks.catalog import Task
from galahad.tasks.libero_plus import KIND, VARIANT, PlusSuite

NOISES: tuple[NoiseKind, ...] = ("motion_blur", "gaussian_blur", "zoom_blur", "fog", "glass_blur")
SEVERITIES = 10
PIVOT_HEIGHT, DECIMALS = 0.8, 4


def plus_suite(config: RunConfig) -> PlusSuite:
    """The suite of a config that has one. It refuses what would make it another benchmark."""
    asked = config.task
    if asked.folder is None:
        raise InputError("LIBERO-Plus is read from your own copy: add task.folder=DIR.")
    clashes = {
        "task.trials, since each of its tasks is run once (try sample=N)": asked.trials != "all",
        "other initial states or a module": asked.init_folder or asked.init_suffix or asked.module,
        "a perturb, since each of its tasks has its own": config.choices["perturb"] != "none",
    }
    for what in (what for what, is_given in clashes.items() if is_given):
        raise InputError(f"LIBERO-Plus, which task.prompts asks for, can't take {what}.")
    return PlusSuite(asked.folder, asked.suites[0])


def variant_fields(suite: PlusSuite, task: Task, trial: int, seed: int) -> dict[str, Any]:
    """Its `tags` and `perturbation`. Every variant has its camera's pose rounded."""
    variant, noise = suite.variant(task, trial), None
    azimuth, elevation, percent, pan, tilt = variant.view
    if variant.noise:
        kind, level = divmod(variant.noise - 1, SEVERITIES)
        own_seed = derive_seed("noise", seed, suite.name, variant.name)
        noise = Noise(kind=NOISES[kind], strength=level + 1, cameras=("agentview",), seed=own_seed)
    camera = CameraMove(
        azimuth=azimuth,
        elevation=elevation,
        distance=percent / 100,
        pan=pan,
        tilt=tilt,
        pivot_height=PIVOT_HEIGHT,
        decimals=DECIMALS,
    )
    angles = suite.rest_angles(variant, task)
    return {
        "tags": {KIND: variant.kind, VARIANT: variant.name},
        "perturbation": Perturbation(
            kind="LIBERO-Plus", level=None, camera=camera, noise=noise, rest_angles=angles
        ),
    }
