"""The skills that work a fixture: its drawers and its knob. Metres and radians, world frame."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from galahad.policies.scripted.arm import HALF_OPEN, UP, Arm, GiveUp, Moves
from galahad.policies.scripted.carrying import TRIES, let_go
from galahad.policies.scripted.moves import CLOSED, OPEN, Move
from galahad.policies.scripted.naming import DRAWER
from galahad.policies.scripted.placing import orientation_of
from galahad.policies.scripted.travel import travel
from galahad.sim.observation import Thing
from galahad.sim.world import Box

SHUT_OFFSET = -0.0115  # Of a shut drawer's middle from its cabinet's, outwards.
WIDE_OPEN = 0.145  # LIBERO calls a drawer open from 0.14, and it stops at 0.16.
ROOM_TO_REACH_IN = 0.13
AJAR = 0.025
STANDOFF = 0.045
KNOB_ON = 0.8  # LIBERO calls a stove on from 0.5, and off below 0.


@dataclass(frozen=True)
class Drawer:
    inside: np.ndarray  # (3,)
    outward: np.ndarray  # (3,) unit
    handle: np.ndarray  # (3,)
    opened: float
    on_top: bool

    @classmethod
    def of(cls, region: str, things: dict[str, Thing]) -> "Drawer":
        match = DRAWER.fullmatch(region)
        assert match is not None
        cabinet, inside = things[match["cabinet"]], things[region].position
        outward = orientation_of(cabinet).apply([0, -1, 0])
        level = [box.center for box in cabinet.boxes if abs(box.center[2] - inside[2]) < 0.02]
        handle = max(level, key=lambda center: center @ outward)
        opened = (inside - cabinet.position) @ outward - SHUT_OFFSET
        return cls(inside, outward, handle, float(opened), match["level"] == "top")

    def overhangs(self, point: np.ndarray) -> bool:
        """Whether it is open, and keeps a hand from coming down on the point."""
        offset = point - self.handle
        sideways = abs(np.cross(self.outward, offset)[2])
        below = point[2] < self.inside[2] - 0.04
        return bool(
            self.opened > AJAR and below and sideways < 0.11 and offset @ self.outward < 0.1
        )

    def boxes_at(self, far: float) -> list[Box]:
        """Its body and its handle, were it open this far."""
        frame = np.stack([np.cross(self.outward, UP), self.outward, UP], axis=1)
        shift = (far - self.opened) * self.outward
        return [
            Box(self.inside + shift, frame, np.array([0.11, 0.09, 0.033])),
            Box(self.handle + shift, frame, np.array([0.045, 0.01, 0.01])),
        ]

    def facing(self, lean: float) -> Rotation:
        """The turn of a hand that leans this far from pointing down, towards the drawer."""
        yaw = np.arctan(-self.outward[0] / self.outward[1])
        return Rotation.from_rotvec(lean * np.cross(UP, self.outward)) * Rotation.from_euler(
            "z", yaw
        )


def open_drawer(arm: Arm, region: str, far: float) -> Moves:
    for _ in range(TRIES):
        drawer = Drawer.of(region, arm.things)
        if drawer.opened > far - 0.003:
            return
        # Under another handle, the palm has room only if the hand is nearly level.
        turn = drawer.facing(np.radians(55 if drawer.on_top else 75))
        back = STANDOFF * turn.apply(UP)
        if np.linalg.norm(arm.position - drawer.handle) > 0.015:
            yield from let_go(arm)
            yield from travel(arm, drawer.handle + back, turn, HALF_OPEN)
            yield Move(drawer.handle + back, HALF_OPEN, 0.012, confirmed=True, turn=turn)
            yield Move(drawer.handle, HALF_OPEN, 0.006, turn=turn)
        yield Move(drawer.handle, CLOSED, steps=4, turn=turn)
        pulled = drawer.handle + (far + 0.012 - drawer.opened) * drawer.outward
        yield Move(pulled, CLOSED, 0.008, turn=turn)
        yield from let_go(arm)
        yield Move(arm.position + back, HALF_OPEN, 0.02, turn=turn)
    raise GiveUp("could_not_work_fixture")


def close_drawer(arm: Arm, region: str, gap: float = 0.0) -> Moves:
    """Push on its handle until it is open by no more than `gap`."""
    for _ in range(TRIES):
        drawer = Drawer.of(region, arm.things)
        if drawer.opened < gap:
            return
        low = drawer.handle[2] - arm.floor < 0.08
        turn = drawer.facing(np.radians(55 if drawer.on_top else 75))
        if low:  # An upright palm would strike the table.
            level = drawer.facing(np.radians(40)) * Rotation.from_euler("z", [[-90], [90]], True)
            turn = level[int(np.argmin((level * arm.turn.inv()).magnitude()))]
        back = STANDOFF * drawer.outward
        if np.linalg.norm(arm.position - drawer.handle) > STANDOFF:
            yield from travel(arm, drawer.handle + back, turn, CLOSED)
            yield Move(drawer.handle + back, CLOSED, 0.012, confirmed=True, turn=turn)
        shut = drawer.handle - (drawer.opened + 0.005) * drawer.outward
        yield Move(shut, CLOSED, 0.008, turn=turn)
        yield Move(arm.position, HALF_OPEN, steps=4, turn=turn)  # They may be round the handle.
        yield Move(arm.position + back, HALF_OPEN, 0.02, turn=turn)
    raise GiveUp("could_not_work_fixture")


def turn_knob(arm: Arm, stove: str, on: bool) -> Moves:
    for _ in range(TRIES):
        thing = arm.things[stove]
        fin = max(thing.boxes, key=lambda box: box.corners[:, 2].max())
        x, y, _ = orientation_of(thing).inv().apply(thing.position - fin.center)
        angle = np.arctan2(y, x)
        if angle > 0.75 * KNOB_ON if on else angle < 0:
            return
        position = np.append(thing.position[:2], fin.corners[:, 2].max() - 0.018)
        yaw = (orientation_of(thing).as_rotvec()[2] + angle + np.pi / 2) % np.pi - np.pi / 2
        turn = Rotation.from_euler("z", yaw)
        yield from travel(arm, position, turn, OPEN)
        yield Move(position, OPEN, 0.008, turn=turn)
        yield Move(position, CLOSED, steps=6, turn=turn)
        turned = Rotation.from_euler("z", yaw - angle + (KNOB_ON + 0.1 if on else -0.3))
        yield Move(position, CLOSED, 0.03, confirmed=True, turn=turned)
        yield from let_go(arm, OPEN)
    raise GiveUp("could_not_work_fixture")
