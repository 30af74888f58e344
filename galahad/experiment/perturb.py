"""The `perturb` config group. Each kind draws an episode's changes, and the world applies them."""

from dataclasses import dataclass
from typing import Annotated, Any, get_args

import numpy as np
from pydantic import Field, ValidationError

from galahad.errors import InputError, explain, unknown
from galahad.records.hashing import derive_seed
from galahad.records.perturbation import Perturbation, Surface

TEXTURES = (
    *("brown_ceramic_tile.png", "dark_blue_wall.png", "dark_floor_texture.png"),
    *("marble_floor.png", "rustic_floor.png", "yellow_linen_wall_texture.png"),
)


@dataclass(frozen=True)
class Perturb:
    """The base of every kind. It changes nothing."""

    level: Annotated[int, Field(ge=0, le=5, strict=True)] = 0

    def draw(self, random: np.random.Generator) -> dict[str, Any]:
        """Fields of a `Perturbation`. `random` is the same for a scene at every level."""
        return {}


class Camera(Perturb):
    """For each level: 6 degrees to either side, 2 degrees up, and 4 % nearer or farther."""

    def draw(self, random: np.random.Generator) -> dict[str, Any]:
        side, away = random.choice([-1, 1], 2) * self.level
        move = {"azimuth": 6 * side, "elevation": 2 * self.level, "distance": 1 + 0.04 * away}
        return {"camera": move}


class Light(Perturb):
    """For each level: 0.2 stops dimmer, a tint of 0.1 stops, and the lamps 0.2 m sideways."""

    def draw(self, random: np.random.Generator) -> dict[str, Any]:
        stops = self.level * (0.1 * random.permutation([-1, 0, 1]) - 0.2)
        shift = 0.2 * self.level * _direction(random, 2)
        return {"light": {"gain": _rounded(2**stops), "shift": [*_rounded(shift), 0]}}


class Texture(Perturb):
    """For each level: 20 % of another texture, on the floor, the walls and the table."""

    def draw(self, random: np.random.Generator) -> dict[str, Any]:
        drawn = zip(get_args(Surface), random.permutation(TEXTURES).tolist(), strict=False)
        share = self.level / 5
        return {"textures": [{"surface": on, "file": file, "share": share} for on, file in drawn]}


class SensorNoise(Perturb):
    """For each level: Gaussian noise with a standard deviation of 10, of 255, on both cameras."""

    def draw(self, random: np.random.Generator) -> dict[str, Any]:
        return {"noise": {"strength": 10 * self.level, "seed": int(random.integers(2**31))}}


class Robot(Perturb):
    """For each level: the arm starts 0.05 radians away, as the norm over its seven joints."""

    def draw(self, random: np.random.Generator) -> dict[str, Any]:
        return {"joint_offsets": _rounded(0.05 * self.level * _direction(random, 7))}


KINDS = {"camera": Camera, "light": Light, "texture": Texture, "noise": SensorNoise, "robot": Robot}
_Level = Annotated[int, Field(ge=1, le=5, strict=True)]


@dataclass(frozen=True)
class AllKinds:
    """Every scene as it is, and under each of `kinds` at each level."""

    kinds: Annotated[list[str], Field(min_length=1)]
    level: _Level | Annotated[list[_Level], Field(min_length=1)]


def options_of(option: Perturb | AllKinds, name: str) -> list[tuple[Perturb, str]]:
    """What each scene is played under, with the name of its kind."""
    if not isinstance(option, AllKinds):
        return [(option, name)]
    for kind in option.kinds:
        if kind not in KINDS:
            raise unknown("kind in perturb.kinds", kind, KINDS)
    levels = sorted({option.level} if isinstance(option.level, int) else set(option.level))
    each = ((KINDS[kind](level), kind) for kind in dict.fromkeys(option.kinds) for level in levels)
    return [(Perturb(), "none"), *each]


def perturbation_of(option: Perturb, kind: str, scene: tuple[Any, ...]) -> Perturbation | None:
    """What the option draws for a scene, given as the run's seed, suite, task and trial."""
    if not option.level:
        return None
    changes = option.draw(np.random.default_rng(derive_seed("perturb", kind, *scene)))
    if not changes:
        raise InputError(
            f"perturb={kind} changes nothing at perturb.level={option.level}. Choose a kind, such "
            "as perturb=camera, or return some changes from your `draw`."
        )
    try:
        return Perturbation.model_validate({**changes, "kind": kind, "level": option.level})
    except ValidationError as error:
        raise InputError(f"perturb={kind} drew what can't be applied. {explain(error)}") from error


def _direction(random: np.random.Generator, size: int) -> np.ndarray:
    vector = random.normal(size=size)
    return vector / np.linalg.norm(vector)


def _rounded(values: np.ndarray) -> list[float]:
    """An episode's id holds these, and their last bits may differ between machines."""
    return [round(each, 6) for each in values.tolist()]
