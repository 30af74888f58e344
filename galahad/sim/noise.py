"""Sensor noise on a frame."""

from collections.abc import Callable

import numpy as np

from galahad.records.hashing import derive_seed
from galahad.records.perturbation import Noise, NoiseKind
from galahad.sim import corruptions


def gaussian(frame: np.ndarray, strength: float, random: np.random.Generator) -> np.ndarray:
    return frame + strength * random.standard_normal(frame.shape, np.float32)


NOISES: dict[NoiseKind, Callable[[np.ndarray, float, np.random.Generator], np.ndarray]] = {
    "gaussian": gaussian,
    "motion_blur": corruptions.motion_blur,
    "gaussian_blur": corruptions.gaussian_blur,
    "zoom_blur": corruptions.zoom_blur,
    "fog": corruptions.fog,
    "glass_blur": corruptions.glass_blur,
}
"""Each takes a (size, size, 3) uint8 frame, bottom row first, and gives values on that scale."""


def with_noise(frame: np.ndarray, noise: Noise | None, camera: str, step: int) -> np.ndarray:
    if noise is None or camera not in noise.cameras:
        return frame
    random = np.random.default_rng(derive_seed("noise", noise.seed, step, camera))
    return NOISES[noise.kind](frame, noise.strength, random).round().clip(0, 255).astype(np.uint8)
