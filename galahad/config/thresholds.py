"""The lengths and counts at which the metrics say yes."""

from pydantic import BaseModel, ConfigDict

from galahad.config.options import Positive, PositiveCount


class Thresholds(BaseModel):
    """The `thresholds` section of the config, which explains each. Lengths are metres."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    near: Positive
    lift: Positive
    approach_steps: PositiveCount
    approach_gain: Positive
    drop: Positive = 0.03
    rest: Positive = 0.01
    halt_steps: PositiveCount = 20
    put_back: Positive = 0.03
    tilt: Positive = 15.0
    watch_steps: PositiveCount = 100
