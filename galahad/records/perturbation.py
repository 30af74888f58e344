"""What differs from LIBERO's own scene in one episode, as plain data. World frame, z up."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Vector = tuple[float, float, float]
Gain = Annotated[float, Field(ge=0)]
Joints = Annotated[tuple[float, ...], Field(min_length=7, max_length=7)]
StockTexture = Annotated[str, Field(pattern=r"^[\w-]+\.png$")]
"""A file in LIBERO's assets/textures."""
Surface = Literal["floor", "wall", "table"]
NoiseKind = Literal["gaussian", "motion_blur", "gaussian_blur", "zoom_blur", "fog", "glass_blur"]


class _Values(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class CameraMove(_Values):
    """Moves of `agentview`, in this order, about a pivot on the z axis. Angles are degrees."""

    elevation: float = 0.0
    """Up and over the pivot, about a line along y."""
    azimuth: float = 0.0
    """Round the pivot, anticlockwise from above."""
    distance: Annotated[float, Field(gt=0)] = 1.0
    """A factor on the distance from the pivot."""
    pan: float = 0.0
    """In place, about z."""
    tilt: float = 0.0
    """In place, about y, in the sense of `elevation`."""
    pivot_height: float | None = None
    """Metres. None is where the camera's axis passes the z axis."""
    decimals: int | None = None
    """The pose is rounded to these after each move. LIBERO-Plus has 4."""


class Lighting(_Values):
    gain: tuple[Gain, Gain, Gain] = (1.0, 1.0, 1.0)
    """Factors on the red, green and blue of every light, the camera's headlight included."""
    shift: Vector = (0.0, 0.0, 0.0)
    """Metres by which the scene's lamps are moved."""


class TextureBlend(_Values):
    surface: Surface
    file: StockTexture
    share: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Of `file` in each pixel. The rest is the surface's own texture."""


class Noise(_Values):
    kind: NoiseKind = "gaussian"
    strength: Annotated[float, Field(gt=0)]
    """For `gaussian`, the standard deviation, of 255. Else LIBERO-Plus's severity, 1 to 10."""
    cameras: tuple[Literal["agentview", "wrist"], ...] = ("agentview", "wrist")
    seed: Annotated[int, Field(ge=0)]
    """With the step and the camera, it decides a frame's noise."""

    @model_validator(mode="after")
    def _has_a_severity(self) -> Self:
        if self.kind != "gaussian" and self.strength not in range(1, 11):
            raise ValueError(f"the strength of {self.kind} is a whole number from 1 to 10")
        return self


class Perturbation(_Values):
    """`kind` and `level` are labels. The other fields are the changes, in any combination."""

    kind: str
    level: int | None
    camera: CameraMove | None = None
    light: Lighting | None = None
    textures: tuple[TextureBlend, ...] = ()
    noise: Noise | None = None
    rest_angles: Joints | None = None
    """Radians: where a reset puts the arm. The init state then overwrites the joints, and the
    controller pulls the hand back towards this pose, as in LIBERO-Plus."""
    joint_offsets: Joints | None = None
    """Radians, added to the rest angles and to the init state, so that the arm stays there."""

    @property
    def words(self) -> str:
        """Such as "camera perturbed at level 3"."""
        return f"{self.kind} perturbed" + ("" if self.level is None else f" at level {self.level}")

    @property
    def arm(self) -> tuple[Joints | None, Joints | None]:
        """All that the physics depends on."""
        return self.rest_angles, self.joint_offsets


UNPERTURBED = Perturbation(kind="none", level=0)
