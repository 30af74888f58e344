"""What an agent may ask for, and at which tier. No verb writes state or gives the verdict.

Each verb has a function of the same name in client/robot.py, which says what it does.
"""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

Tier = Literal["t0", "t1", "t2", "t3"]
Camera = Literal["agentview", "wrist"]


def _unit(quat: list[float]) -> list[float]:
    if abs(sum(part**2 for part in quat) - 1) > 0.1:
        raise ValueError("should be a quaternion (x, y, z, w) of length 1")
    return quat


Vector = Annotated[list[Annotated[float, Field(ge=-3, le=3)]], Field(min_length=3, max_length=3)]
Quaternion = Annotated[
    list[Annotated[float, Field(ge=-2, le=2)]],
    Field(min_length=4, max_length=4),
    AfterValidator(_unit),
]
Text = Annotated[str, Field(min_length=1, max_length=200)]


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class Motion(Arguments):
    speed: Annotated[float, Field(ge=0.1, le=1)] = 1.0
    tolerance: Annotated[float, Field(ge=0.001, le=0.1)] = 0.005


class MoveTo(Motion):
    position: Vector
    orientation: Quaternion | None = None


class MoveBy(Motion):
    offset: Vector


class Rotate(Arguments):
    axis: Literal["x", "y", "z"]
    degrees: Annotated[float, Field(ge=-170, le=170)]


class Wait(Arguments):
    steps: Annotated[int, Field(ge=1, le=100)]


class DeclareTarget(Arguments):
    phrase: Text
    position: Vector


class Claim(Arguments):
    complete: bool


class Named(Arguments):
    name: Text


class Seen(Arguments):
    camera: Camera = "agentview"


class NamedAndSeen(Named, Seen):
    pass


VERBS: dict[str, type[Arguments]] = {
    "state": Arguments,
    "move_to": MoveTo,
    "move_by": MoveBy,
    "rotate": Rotate,
    "open_gripper": Arguments,
    "close_gripper": Arguments,
    "check_grasp": Arguments,
    "wait": Wait,
    "declare_target": DeclareTarget,
    "finish": Claim,
    "gripper_down": Arguments,
    "objects": Arguments,
    "regions": Arguments,
    "pose": Named,
    "mask": NamedAndSeen,
    "locate": NamedAndSeen,
    "depth": Seen,
    "look": Seen,
}

PERCEPTION: dict[Tier, tuple[str, ...]] = {
    "t0": ("objects", "regions", "pose"),
    "t1": ("objects", "mask", "locate"),
    "t2": ("objects", "mask", "depth"),
    "t3": ("look",),
}


def verbs_of(tier: Tier, orientation_hint: bool) -> tuple[str, ...]:
    withheld = {verb for verbs in PERCEPTION.values() for verb in verbs} - set(PERCEPTION[tier])
    if not orientation_hint:
        withheld.add("gripper_down")
    return tuple(verb for verb in VERBS if verb not in withheld)
