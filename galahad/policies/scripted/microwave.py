"""Put a mug into a microwave, whose roof bars the way from above, and shut its door."""

import numpy as np
from scipy.spatial.transform import Rotation

from galahad.policies.scripted.arm import HALF_OPEN, UP, Arm, GiveUp, Moves
from galahad.policies.scripted.carrying import TRIES, carry, grasp, let_go
from galahad.policies.scripted.holds import Hold, foot_of
from galahad.policies.scripted.moves import CLOSED, Move, corners_of
from galahad.policies.scripted.placing import Site, middle_of, orientation_of
from galahad.policies.scripted.travel import travel
from galahad.sim.observation import Thing

HINGE = np.array([-0.172, -0.088, 0])  # Metres, in the microwave's frame, where it faces -y.
CAVITY = np.array([-0.04, -0.008, 0.094])
LEAN = np.radians(60)
DOORSTEP = 0.17  # How far outside its place the mug is lined up with the opening.
PUSH_RADIUS = 0.19  # Short of the door's handle.


def put_in_microwave(arm: Arm, name: str, microwave: str) -> Moves:
    """It holds the mug by its handle, having first turned that to face away from the microwave."""
    heading = orientation_of(arm.things[microwave])
    inward = heading.apply([0, 1, 0])
    cavity = arm.things[microwave].position + heading.apply(CAVITY)

    def hand_for(turn: Rotation) -> np.ndarray:
        """Where the hand, so turned, has the mug in the middle of the cavity."""
        corners = (turn * arm.turn.inv()).apply(corners_of(arm.things[name]) - arm.position)
        return cavity - (corners.min(axis=0) + corners.max(axis=0)) / 2

    for _ in range(TRIES + 2):
        mug = arm.things[name]
        handle = _handle_of(mug)
        pointing = (foot_of(mug) - handle) * [1, 1, 0]
        spin = np.arctan2(np.cross(pointing, inward)[2], pointing @ inward)
        if abs(spin) > np.radians(45):
            quarter = np.clip(spin, -np.pi / 2, np.pi / 2)  # Two are quicker than the wrist's half.
            turned = Rotation.from_euler("z", quarter) * orientation_of(mug)
            yield from carry(arm, name, Site(middle_of(mug)[None], orientation=turned))
            continue
        along = Rotation.from_euler("z", np.arctan2(pointing[1], pointing[0]))
        turn = along * Rotation.from_euler("y", -LEAN)
        yield from let_go(arm)
        yield from grasp(arm, name, Hold(handle, turn, HALF_OPEN))
        if arm.held != name:
            continue
        turn = Rotation.from_euler("z", spin) * turn
        yield from travel(arm, hand_for(turn) - DOORSTEP * inward, turn, CLOSED, name)
        inside = hand_for(turn)  # The mug may have drooped in the fingers.
        outside = inside - DOORSTEP * inward
        yield Move(outside, CLOSED, 0.008, confirmed=True, turn=turn)
        yield Move(inside, CLOSED, 0.008, turn=turn, speed=0.7)
        yield Move(inside - 0.018 * UP, CLOSED, 0.005, turn=turn)
        yield from let_go(arm)
        yield Move(outside + 0.05 * inward, HALF_OPEN, 0.02, turn=turn)
        return
    raise GiveUp("could_not_carry")


def shut_door(arm: Arm, microwave: str) -> Moves:
    """Sweep it round with the fingertips, the palm passing over its top."""
    heading = orientation_of(arm.things[microwave])
    hinge = arm.things[microwave].position + heading.apply(HINGE)
    hinge[2] = corners_of(arm.things[microwave])[:, 2].max() - 0.015

    def opening() -> float:
        door = max(arm.things[microwave].boxes, key=lambda box: box.half_size.max())
        x, y, _ = heading.inv().apply(door.center - hinge)
        return float(np.arctan2(-y, x)) - 0.095  # The door's middle stands proud of its hinge.

    def at(angle: float) -> np.ndarray:
        return hinge + heading.apply(PUSH_RADIUS * np.array([np.cos(angle), -np.sin(angle), 0]))

    for _ in range(TRIES):
        if opening() < 0.004:
            return
        start = opening() + 0.4
        yield from travel(arm, at(start), heading, CLOSED)
        for angle in np.linspace(start, 0.2, 8):
            yield Move(at(angle), CLOSED, 0.02, turn=heading)
        yield Move(at(0), CLOSED, 0.005, turn=heading)
    raise GiveUp("could_not_work_fixture")


def _handle_of(mug: Thing) -> np.ndarray:
    """(3,) the middle of the part that stands farthest out from its axis."""
    centers = np.array([box.center for box in mug.boxes])
    reach = np.linalg.norm((centers - foot_of(mug))[:, :2], axis=1)
    return centers[reach > reach.max() - 0.008].mean(axis=0)
