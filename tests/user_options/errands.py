"""A scripted policy for the fake world, with a setting for each way to get a command wrong."""

import numpy as np

from galahad.policies.base import Finish
from galahad.records.schema import PolicyTraits

HEIGHT = 0.2


class Errands:
    """`plans` gives the objects for a second sentence, or for the `first`. Else it reads them."""

    traits = PolicyTraits(scripted=True, privileged=True)

    def __init__(self, plans: dict, lag: int, pause: int | None, drops: bool, miss: float):
        self.plans, self.lag, self.pause, self.drops, self.miss = plans, lag, pause, drops, miss

    def reset(self, seed):
        self.homes, self.names, self.told_at, self.grip = None, [], 0, -1

    def notify(self, event):
        self.told_at = event.step

    def act(self, observation):
        things, words = observation.things, observation.instruction
        self.homes = self.homes or {name: thing.position for name, thing in things.items()}
        waited = observation.step - self.told_at - self.lag
        if words == "stop" and waited >= 0 and (self.pause is None or waited < self.pause):
            return [0] * 6 + [-1 if self.drops else self.grip]
        named = [n for n, t in things.items() if t.category.replace("_", " ") in words]
        planned = self.plans.get(words if self.told_at else "first")
        self.names = planned or [name for name in named if "basket" not in name] or self.names
        for name in self.names:
            place = things["basket_1"].position
            if "back" in words:
                place = self.homes[name] + [self.miss, 0, 0]
            thing = things[name]
            if np.linalg.norm((thing.position - place)[:2]) > 0.02 or thing.finger_contact.any():
                return self._carry(observation.robot.eef_pos, thing, place)
        return [0] * 6 + [-1]

    def _carry(self, hand, thing, place):
        held = thing.finger_contact.all()
        target = place if held else thing.position
        arrived = np.linalg.norm(target - hand) < 0.01
        self.grip = 1 if held != arrived else -1
        far = np.linalg.norm((target - hand)[:2]) > 0.01
        offset = (np.append(target[:2], HEIGHT) if far else target) - hand
        return [*np.clip(offset * 40, -1, 1), 0, 0, 0, self.grip]


class Coin(Errands):
    """Does its task in about `rate` of the episodes, by their seeds, and else gives up at once."""

    fingerprint = "no weights"

    def __init__(self, rate: float, broken: float):
        super().__init__({}, 0, None, False, 0.0)
        self.rate, self.broken = rate, broken

    def reset(self, seed):
        super().reset(seed)
        self.luck, self.health = np.random.default_rng(seed).random(2)

    def act(self, observation):
        if observation.step == 1 and self.health < self.broken:
            raise RuntimeError("The coin rolled away.")
        goes_on = self.luck < self.rate or observation.step < 2
        goes_on &= "basket_1" in observation.things
        return super().act(observation) if goes_on else Finish(False)
