"""`verifier=none`. What a live verifier must do is in `galahad/run/verifier.py`."""

from galahad.policies.base import Refutation
from galahad.run.verifier import StepView


class NoVerifier:
    def reset(self) -> None:
        pass

    def observe(self, view: StepView) -> Refutation | None:
        return None
