"""Where and how to set an object down. Metres and radians, world frame."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from galahad.policies.scripted.arm import UP, Arm, hand_shape
from galahad.policies.scripted.holds import Hold, turning_cost
from galahad.policies.scripted.relief import points_of
from galahad.sim.observation import Thing

SPINS = np.radians([0, -30, 30, -60, 60, -90, 90])


@dataclass(frozen=True)
class Site:
    """Where an object may go."""

    spots: np.ndarray  # (n, 3) for the middle of the object
    aim: np.ndarray | None = None
    """(3,) a spot is the better for being near this; by default, near the first."""
    axis: np.ndarray = field(default_factory=UP.copy)
    """The way that its top should point."""
    orientation: Rotation | None = None
    """The one orientation that will do, if it may not be spun about that axis."""
    exact: bool = False
    """Whether the spots' heights are known. If not, it goes as low as it can."""

    def has(self, thing: Thing) -> bool:
        miss = np.linalg.norm((self.spots - middle_of(thing))[:, :2], axis=1).min()
        return bool(miss < (0.025 if len(self.spots) == 1 else 0.06))


def site_at(place: Thing, leave_room: bool = False) -> Site:
    """`leave_room` keeps to the end that is nearer the robot, for another object."""
    if place.category != "region":
        return Site(place.position[None])
    (box,) = place.boxes
    if 0.1 < abs(box.rotation[2, 2]) < 0.9:  # A rack's shelf: its z runs up the slope.
        along = np.linspace(0.7, -0.7, 9)[:, None] * box.half_size[0] * np.array([1, 0, 0])
        return Site(box.center + 0.075 * box.rotation[:, 2] + along, axis=box.rotation[:, 2])
    level = np.argsort(np.abs(box.rotation[2]))[:2]
    steps = np.linspace(-0.75, 0.75, 9)
    grid = np.array([[a, b] for a in steps for b in steps]) * box.half_size[level]
    spots = box.center + grid @ box.rotation[:, level].T
    best = box.center.copy()
    if leave_room:
        best[0] -= 0.3 * np.ptp(box.corners[:, 0])
        spots = spots[spots[:, 0] < best[0] + 0.005]
    return Site(spots, best)


def site_near(point: np.ndarray, towards: np.ndarray | None = None) -> Site:
    """A little way from the point, on one side or any. The lowest spot wins: the bare table."""
    angles = np.radians(range(0, 360, 15))
    ring = np.stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)], axis=1)
    if towards is not None:
        ring = ring[ring @ towards > 0.6]
    distances = np.arange(0.13 if towards is None else 0.08, 0.21, 0.02)
    return Site(point + np.concatenate([distance * ring for distance in distances]), aim=point)


def orientation_of(thing: Thing) -> Rotation:
    assert thing.quat is not None, "A region has none."
    return Rotation.from_quat(thing.quat)


def middle_of(thing: Thing) -> np.ndarray:
    """(3,) a point fixed in the object: level with its middle, over its origin when upright."""
    frame = orientation_of(thing)
    local = frame.inv().apply(np.concatenate([b.corners for b in thing.boxes]) - thing.position)
    return thing.position + frame.apply([0, 0, (local[:, 2].min() + local[:, 2].max()) / 2])


def top_of(thing: Thing, at_start: Thing) -> np.ndarray:
    """(3,) the way that the side of it now points which was on top at the start."""
    return (orientation_of(thing) * orientation_of(at_start).inv()).apply(UP)


class Placing:
    """Every way to set one object down at one site, in the scene as it now is."""

    def __init__(self, arm: Arm, name: str, site: Site) -> None:
        thing = arm.things[name]
        self._relief, self._middle = arm.relief(without=name), middle_of(thing)
        changes = _reorientations(thing, arm.start[name], site)
        points = points_of(thing.boxes) - self._middle
        aim = site.spots[0] if site.aim is None else site.aim
        astray = 150 * np.linalg.norm(site.spots - aim, axis=1)
        self._arm, self._exact = arm, site.exact
        self._stances = []
        for change, cost in changes:
            spots, costs = site.spots.copy(), cost + astray
            if not site.exact:
                shape = spots[:, None] + change.apply(points)
                rest, wary = self._relief.depth(shape), self._relief.depth(shape, wary=True)
                spots[:, 2] += rest
                underside = spots[:, 2] + change.apply(points)[:, 2].min() - arm.floor
                costs += 1000 * underside + 300 * np.minimum(wary - rest, 0.04)
            best = np.argsort(costs, kind="stable")[:12]
            self._stances.append((change, spots[best], costs[best]))

    def release(self, hold: Hold) -> Hold:
        """The best pose in which to let go, of a hand that now has this hold on the object."""
        options = []
        for change, spots, costs in self._stances:
            turn = change * hold.turn
            hands = spots + change.apply(hold.position - self._middle)
            shape = hands[:, None] + turn.apply(hand_shape(hold.grip))
            fall = np.maximum(self._relief.depth(shape), 0)
            grazed = np.clip(self._relief.depth(shape, wary=True) - fall, 0, 0.04)
            total = costs + 1200 * fall + 200 * grazed
            total += self._arm.strain(hands, turn)
            total += turning_cost(hold.turn, turn) + 10 * (1 - turn.apply(UP)[2])
            best = np.argmin(total)
            lift = 0 if self._exact else fall[best]
            options.append(Hold(hands[best] + lift * UP, turn, hold.grip, total[best]))
        return min(options, key=lambda option: option.cost)


def _reorientations(thing: Thing, at_start: Thing, site: Site) -> list[tuple[Rotation, float]]:
    """Each rotation that makes the object fit for the site, and its cost."""
    if site.orientation is not None:
        return [(site.orientation * orientation_of(thing).inv(), 0.0)]
    righting = Rotation.align_vectors(site.axis, top_of(thing, at_start))[0]
    upright = [(Rotation.from_rotvec(spin * site.axis) * righting, 0.0) for spin in SPINS]
    left_lying = (Rotation.identity(), 100 * float(righting.magnitude()))
    return [*upright, left_lying]
