"""Options as a user would write them, in a folder outside the package."""

import json
import os
import signal
import time
from pathlib import Path

import numpy as np

from galahad.errors import FatalError
from galahad.policies.base import EpisodeReport, Finish
from galahad.records.schema import PolicyTraits


class Drifter:
    """Moves at random, and reports what it heard. `trouble` spares `after` episodes."""

    fingerprint = "no weights"

    def __init__(
        self,
        speed: float,
        trouble: str | None,
        after: int,
        flag: Path | None,
        seeded: bool,
        has_memory: bool,
        api_key: str | None,
    ):
        self.speed, self.trouble, self.after, self.flag = speed, trouble, after, flag
        self.seeded, self.api_key, self.episodes = seeded, api_key, 0
        self.traits = PolicyTraits(reproducible=seeded, has_memory=has_memory)

    def reset(self, seed):
        self.generator = np.random.default_rng(seed if self.seeded else None)
        self.heard, self.events, self.position = [], [], np.zeros(7)
        self.episodes += 1

    def notify(self, event):
        self.events.append([event.step, event.instruction, event.flush])

    def act(self, observation):
        self.heard.append([observation.step, observation.instruction])
        if observation.step > 0 and self.episodes > self.after and self._is_armed():
            return self._make_trouble(observation)
        self.position = 0.5 * self.position + self.generator.uniform(-1, 1, 7)
        return self.speed * (
            self.position + self.generator.normal(size=(observation.chunk_size, 7))
        )

    def end_episode(self):
        heard = json.dumps({"queries": self.heard, "events": self.events}).encode()
        fields = {"key_length": len(self.api_key or ""), "gave_up": np.False_}
        return EpisodeReport(fields, {"heard.json": heard})

    def _is_armed(self):
        """With a `flag`, trouble strikes only while that file exists."""
        return self.trouble is not None and (self.flag is None or self.flag.exists())

    def _make_trouble(self, observation):
        if self.trouble.endswith("_once"):
            self.flag.unlink()
        match self.trouble.removesuffix("_once"):
            case "raise":
                raise ValueError(f"boom {self.api_key}")
            case "fatal":
                raise FatalError("The server is down.")
            case "segfault":
                os.kill(os.getpid(), signal.SIGSEGV)
            case "die":
                from tests.inline_executor import Death

                raise Death
            case "hang":
                time.sleep(3600)
            case "not_a_number":
                return np.full((2, 7), np.nan)
            case "shape":
                return np.zeros((2, 6))
            case "finish":
                return Finish(complete=np.True_)
            case "peek":
                return observation.things
