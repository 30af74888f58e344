"""`verifier=blind` and `verifier=anchored`: a model that watches the rollout loop."""

import copy
from typing import Annotated, ClassVar

import numpy as np
from pydantic import BeforeValidator

from galahad.config.options import Count
from galahad.errors import Postponed, describe
from galahad.policies.base import EpisodeReport, Refutation
from galahad.policies.chat import CallsSpent, NoAnswer, Reply
from galahad.run.verifier import StepView
from galahad.verifiers.backends import Backend
from galahad.verifiers.checks import (
    FOLDER,
    LIVE_CHECKS,
    Check,
    Crop,
    EpisodeChecks,
    Gates,
    Style,
    Threshold,
    VerifierSettings,
)
from galahad.verifiers.crops import examine
from galahad.verifiers.gates import GateInput, GateTracker
from galahad.verifiers.prompts import PROMPTS_HASH, judge


def settings_of(backend: Backend, threshold: float, gates: Gates, crop: Crop) -> VerifierSettings:
    model = copy.deepcopy(backend.identity())
    return VerifierSettings(
        threshold=threshold, gates=gates, crop=crop, model=model, prompts=PROMPTS_HASH
    )


def _not_a_name(backend: object) -> object:
    if isinstance(backend, str):
        raise ValueError(f"a back end is chosen with a slash: verifier/backend={backend}")
    return backend


class ModelVerifier:
    """`max_calls` is for each episode, so that no episode depends on those before it."""

    style: ClassVar[Style]
    reproducible = False

    def __init__(
        self,
        backend: Annotated[Backend, BeforeValidator(_not_a_name)],
        threshold: Threshold,
        max_calls: Count,
        gates: Gates,
        crop: Crop,
    ) -> None:
        self._max_calls = max_calls
        self._backend = backend
        self._settings = settings_of(backend, threshold, gates, crop)
        self._backend.open()
        self.reset()

    def reset(self) -> None:
        self._tracker: GateTracker | None = None
        self._checks: list[Check] = []
        self._crops: dict[str, bytes] = {}
        self._steps = self._calls = 0
        self._outage: Exception | None = None

    def observe(self, view: StepView) -> Refutation | None:
        world, snapshot, settings = view.world, view.snapshot, self._settings
        if self._tracker is None:
            self._tracker = GateTracker(settings.gates, world.task.problem, world.body_names)
        self._steps += 1
        firing = self._tracker.watch(
            GateInput(
                view.step,
                view.action,
                view.belief,
                view.goal,
                snapshot.robot.eef_pos,
                snapshot.body_pos,
                snapshot.finger_contact,
            )
        )
        if firing is None:
            return None
        check, png = examine(world, firing, settings.crop)
        if png is None:
            self._checks.append(check)
            return None
        judgment = judge(self.style, self._ask, self._backend.confidence, png, check.phrase)
        self._checks.append(check.model_copy(update={"judgments": {self.style: judgment}}))
        self._crops[f"{FOLDER}/crops/{check.crop}"] = png
        if self._outage is not None:  # Else every later episode would run with no verifier.
            raise Postponed(f"The verifier can't be asked. {describe(self._outage)}")
        if not judgment.refutes(settings.threshold):
            return None
        position = np.array(check.position)  # The binding's own may be a part of the snapshot.
        return Refutation(view.step, check.phrase, position, judgment.confidence or 0.0)

    def end_episode(self) -> EpisodeReport:
        judgments = [each for check in self._checks for each in check.judgments.values()]
        record = EpisodeChecks(settings=self._settings, steps=self._steps, checks=self._checks)
        return EpisodeReport(
            fields={
                "verifier": self.style,
                "verifier_checks": len(self._checks),
                "verifier_calls": self._calls,
                "verifier_refutations": sum(
                    each.refutes(self._settings.threshold) for each in judgments
                ),
                "verifier_errors": sum(each.error is not None for each in judgments),
            },
            files={LIVE_CHECKS: record.model_dump_json(indent=2).encode(), **self._crops},
        )

    def _ask(self, prompt: str, png: bytes | None) -> Reply:
        if self._calls >= self._max_calls:
            raise CallsSpent(f"The episode has used its verifier.max_calls={self._max_calls}.")
        self._calls += 1
        try:
            return self._backend.ask(prompt, png)
        except NoAnswer:  # The model's own doing, such as an empty reply.
            raise
        except Exception as error:
            self._outage = error
            raise


class Anchored(ModelVerifier):
    style = "anchored"


class Blind(ModelVerifier):
    style = "blind"
