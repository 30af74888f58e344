"""Where to grasp an object and where to release it, by least cost.

Metres and radians, world frame. A cost counts steps, and a risk as the steps that it is worth.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from galahad.policies.scripted.arm import HALF_OPEN, UP, ArmState, HeightMap, hand_shape, points_of
from galahad.policies.scripted.motion import OPEN, WIDEST_GRASP, corners_of
from galahad.sim.observation import Thing

YAWS = np.radians(range(-90, 91, 15))
LEAN = np.radians(30)
KNOB = 0.015  # The height of what is pinched on top of an object that is too wide.
WIDEST_RIM = 0.115  # From the middle. Beyond it is a pan's handle.
RIM_DEPTH = 0.018
RIM_GRIP = -0.25

SPINS = np.radians([0, -30, 30, -60, 60, -90, 90])


@dataclass(frozen=True)
class HandPose:
    """A pose of the hand in which to grasp or release an object."""

    position: np.ndarray  # (3,) of the hand
    turn: Rotation
    grip: float
    """How far the fingers open on either side of it."""
    cost: float = 0.0


def grasp_candidates(thing: Thing) -> list[HandPose]:
    """Across the object; or, if it is too wide, by the knob on its lid or else by its rim."""
    corners = corners_of(thing)
    bottom, top = corners[:, 2].min(), corners[:, 2].max()
    crown = corners[corners[:, 2] > top - KNOB]
    if across := list(_across(corners, max(top - 0.025, bottom + 0.011))):
        return across
    center = foot_of(thing)
    if np.linalg.norm((crown - center)[:, :2], axis=1).max() < WIDEST_GRASP / 2:
        return list(_across(crown, top - KNOB * 0.7))
    wall = corners[np.linalg.norm((corners - center)[:, :2], axis=1) < WIDEST_RIM]
    top = wall[:, 2].max()
    rim = wall[wall[:, 2] > top - KNOB]
    return list(_by_rim(center, rim, max(top - RIM_DEPTH, bottom + 0.011)))


def foot_of(thing: Thing) -> np.ndarray:
    """(3,) the middle of what it stands on. A handle draws a mug's own origin to one side."""
    corners = corners_of(thing)
    if thing.category.endswith(("mug", "frypan")):
        foot = corners[corners[:, 2] < corners[:, 2].min() + 0.006]
        return (foot.min(axis=0) + foot.max(axis=0)) / 2
    return thing.position


def is_dish(thing: Thing) -> bool:
    """Whether it is open at the top, so that things ride in it and fingers fit inside."""
    return thing.category.endswith(("plate", "bowl", "ramekin", "frypan", "basket", "tray"))


def grasp_cost(hold: HandPose, arm: ArmState, height_map: HeightMap) -> float:
    """The cost of getting there, and of what the hand would strike or graze on its way down."""
    hand = hold.position + hold.turn.apply(hand_shape(hold.grip))
    points = np.concatenate([hand, arm.wrist_shape(hold.position, hold.turn)])
    struck, grazed = (max(0.0, float(height_map.depth(points, wary))) for wary in (False, True))
    risk = 3000 * min(struck, 0.03) + 500 * struck + 300 * min(grazed, 0.05)
    strain = float(arm.strain(hold.position, hold.turn))
    return hold.cost + risk + strain + turning_cost(arm.turn, hold.turn)


def turning_cost(start: Rotation, end: Rotation) -> float:
    return 8 * float((end * start.inv()).magnitude())


def _across(corners: np.ndarray, height: float) -> Iterator[HandPose]:
    local = [Rotation.from_euler("z", -yaw).apply(corners) for yaw in YAWS]
    widths = [np.ptp(each[:, 1]) for each in local]
    for yaw, each, width in zip(YAWS, local, widths, strict=True):
        if width > min(WIDEST_GRASP, min(widths) + 0.012):
            continue
        heading = Rotation.from_euler("z", yaw)
        position = heading.apply((each.min(axis=0) + each.max(axis=0)) / 2)
        position[2] = height
        for lean in (0, -LEAN, LEAN):
            cost = 1500 * (width - min(widths)) + 20 * abs(lean)
            grip = OPEN if width > 0.02 else HALF_OPEN
            yield HandPose(position, heading * Rotation.from_euler("y", lean), grip, cost)


def _by_rim(center: np.ndarray, rim: np.ndarray, height: float) -> Iterator[HandPose]:
    outwards = [Rotation.from_euler("z", yaw).apply([0, 1, 0]) for yaw in YAWS]
    reaches = (rim - center) @ np.transpose(outwards)
    radius = np.quantile([reaches.max(axis=0), -reaches.min(axis=0)], 0.25) - 0.007  # No handle.
    for yaw, outward in zip(YAWS, outwards, strict=True):
        for side in (-1, 1):
            position = center + side * radius * outward
            position[2] = height
            for lean in (0, LEAN / 2):
                turn = Rotation.from_euler("xz", [-side * lean, yaw])
                yield HandPose(position, turn, RIM_GRIP, 10 * lean)


@dataclass(frozen=True)
class PlacementSite:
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


def site_at(place: Thing, leave_room: bool = False) -> PlacementSite:
    """The spots on an object or in a region. `leave_room` keeps to the end nearer the robot."""
    if place.category != "region":
        return PlacementSite(place.position[None])
    (box,) = place.boxes
    if 0.1 < abs(box.rotation[2, 2]) < 0.9:  # A rack's shelf: its z runs up the slope.
        along = np.linspace(0.7, -0.7, 9)[:, None] * box.half_size[0] * np.array([1, 0, 0])
        return PlacementSite(
            box.center + 0.075 * box.rotation[:, 2] + along, axis=box.rotation[:, 2]
        )
    level = np.argsort(np.abs(box.rotation[2]))[:2]
    steps = np.linspace(-0.75, 0.75, 9)
    grid = np.array([[a, b] for a in steps for b in steps]) * box.half_size[level]
    spots = box.center + grid @ box.rotation[:, level].T
    best = box.center.copy()
    if leave_room:
        best[0] -= 0.3 * np.ptp(box.corners[:, 0])
        nearer = spots[:, 0] < best[0] + 0.005
        spots = spots[nearer] if nearer.any() else spots  # A toppled basket may have none.
    return PlacementSite(spots, best)


def site_near(point: np.ndarray, towards: np.ndarray | None = None) -> PlacementSite:
    """Spots 8 to 20 cm from `point`, on the side `towards` or any. The lowest wins: bare table."""
    angles = np.radians(range(0, 360, 15))
    ring = np.stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)], axis=1)
    if towards is not None:
        ring = ring[ring @ towards > 0.6]
    distances = np.arange(0.13 if towards is None else 0.08, 0.21, 0.02)
    return PlacementSite(
        point + np.concatenate([distance * ring for distance in distances]), aim=point
    )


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


class PlacementSearch:
    """Every way to set one object down at one site, in the scene as it now is."""

    def __init__(self, arm: ArmState, name: str, site: PlacementSite) -> None:
        thing = arm.things[name]
        self._height_map, self._middle = arm.height_map(without=name), middle_of(thing)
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
                rest, wary = self._height_map.depth(shape), self._height_map.depth(shape, wary=True)
                spots[:, 2] += rest
                underside = spots[:, 2] + change.apply(points)[:, 2].min() - arm.floor
                costs += 1000 * underside + 300 * np.minimum(wary - rest, 0.04)
            best = np.argsort(costs, kind="stable")[:12]
            self._stances.append((change, spots[best], costs[best]))

    def release(self, hold: HandPose) -> HandPose:
        """The best pose in which to let go, of a hand that now has this hold on the object."""
        options = []
        for change, spots, costs in self._stances:
            turn = change * hold.turn
            hands = spots + change.apply(hold.position - self._middle)
            shape = hands[:, None] + turn.apply(hand_shape(hold.grip))
            fall = np.maximum(self._height_map.depth(shape), 0)
            grazed = np.clip(self._height_map.depth(shape, wary=True) - fall, 0, 0.04)
            total = costs + 1200 * fall + 200 * grazed
            total += self._arm.strain(hands, turn)
            total += turning_cost(hold.turn, turn) + 10 * (1 - turn.apply(UP)[2])
            best = np.argmin(total)
            lift = 0 if self._exact else fall[best]
            options.append(HandPose(hands[best] + lift * UP, turn, hold.grip, total[best]))
        return min(options, key=lambda option: option.cost)


def _reorientations(
    thing: Thing, at_start: Thing, site: PlacementSite
) -> list[tuple[Rotation, float]]:
    """Each rotation that makes the object fit for the site, and its cost."""
    if site.orientation is not None:
        return [(site.orientation * orientation_of(thing).inv(), 0.0)]
    righting = Rotation.align_vectors(site.axis, top_of(thing, at_start))[0]
    upright = [(Rotation.from_rotvec(spin * site.axis) * righting, 0.0) for spin in SPINS]
    left_lying = (Rotation.identity(), 100 * float(righting.magnitude()))
    return [*upright, left_lying]
