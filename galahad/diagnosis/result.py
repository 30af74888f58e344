"""What a diagnosis found, in words, as diagnosis.json and as a page that needs no network."""

import base64
import io
import json
import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from galahad.analysis.stages import usual_stall
from galahad.analysis.stats import Rate, rate_over
from galahad.analysis.table import interval_text, left_out_text, percent, printable
from galahad.diagnosis.investigation import LEAST_CONFIRMING_SCENES, Investigation
from galahad.diagnosis.search import AS_GIVEN, Fix, PlayedTrial, key_of, values_of
from galahad.diagnosis.trial import LONG, FirstInputs, TrialResult

BUDGET_KEY, DEFAULT_BUDGET = "diagnose.budget", 3000
PAGE, RECORD = "diagnosis.html", "diagnosis.json"
SOUND_RATE = 0.5

AXES = ("x", "y", "z", "rx", "ry", "rz", "gripper")
CHART_WIDTH, CHART_HEIGHT = 300, 60


@dataclass(frozen=True)
class Diagnosis:
    """What `diagnose` found. Print it to see what the command would say."""

    folder: Path
    findings: Investigation
    entries: Sequence[PlayedTrial]
    """Every episode that was played to its end, in order."""
    scene_names: Sequence[str]
    env_keys: Collection[str]
    queries: int
    budget: int

    @property
    def overrides(self) -> list[str]:
        """To add to the run's own. Empty unless they were confirmed."""
        confirmed = self.findings.confirmed
        return overrides_of(confirmed.fix, self.env_keys) if confirmed else []

    @property
    def sound(self) -> bool:
        """No change helped, and the run as given succeeds on half of its scenes or more."""
        if self.findings.confirmed or len(self._as_given) < LEAST_CONFIRMING_SCENES:
            return not self.findings.searched and not self.findings.out_of_budget
        return not self._mostly_errs and self.before.k >= SOUND_RATE * self.before.n

    @property
    def before(self) -> Rate:
        """The success of the run as given: on the scenes of `after`, if there is one."""
        return _rate(self._as_given)

    @property
    def after(self) -> Rate | None:
        """With `overrides`, on scenes that the search didn't use."""
        confirmed = self.findings.confirmed
        return _rate(confirmed.after) if confirmed else None

    @property
    def page(self) -> Path:
        return self.folder / PAGE

    def headline(self) -> str:
        if confirmed := self.findings.confirmed:
            topics = " and ".join(dict.fromkeys(each.topic for each in confirmed.fix))
            return f"The policy and the run disagree about {topics}."
        if self.sound:
            more = ", and nothing that was tried helps" if self.findings.searched else ""
            return f"The run as given is sound{more}."
        if not self.findings.searched:
            return "The budget ran out before the run as given could be judged."
        if self._mostly_errs:
            return "The run as given mostly ends in errors, and no change was shown to help."
        if any(each.holds is None for each in self.findings.confirmations):
            return "The run as given mostly fails, and no change could be confirmed."
        return "The run as given mostly fails, and nothing that was tried helps."

    def details(self) -> list[str]:
        return [printable(line) for line in (*self._rates(), *self._search(), self._cost())]

    def try_line(self) -> str | None:
        return f"Try: {shlex.join(self.overrides)}" if self.overrides else None

    def __str__(self) -> str:
        lines = (f"Page: {self.page}", "", self.headline(), *self.details(), self.try_line())
        return "\n".join(line for line in lines if line is not None)

    def record(self) -> dict[str, Any]:
        """diagnosis.json"""
        rates = {"before": self.before, "after": self.after}
        return {
            "sound": self.sound,
            "overrides": self.overrides,
            **{
                name: rate and {"k": rate.k, "n": rate.n, "errors": rate.n_left_out}
                for name, rate in rates.items()
            },
            "queries": self.queries,
            "budget": self.budget,
            "out_of_budget": self.findings.out_of_budget,
            "episodes": [
                {
                    "overrides": overrides_of(each.fix, self.env_keys),
                    "scene": self.scene_names[each.scene],
                    "stage_reached": each.trial.stage,
                    "error": each.trial.error,
                    "ending": each.trial.ending,
                    "n_steps": len(each.trial.actions),
                    "queries": each.trial.queries,
                }
                for each in self.entries
            ],
        }

    @property
    def _as_given(self) -> list[TrialResult]:
        confirmed = self.findings.confirmed
        return confirmed.before if confirmed else [e.trial for e in self.entries if not e.fix]

    @property
    def _mostly_errs(self) -> bool:
        return self.before.n_left_out > self.before.n

    def _rates(self) -> Iterator[str]:
        trials = self._as_given
        if trials:
            yield f"{'Before' if self.overrides else 'As given'}: {_in_words(self.before)}"
        if self.after is not None:
            yield f"After: {_in_words(self.after)}"
            yield "Both rates are from the same scenes, which the search didn't use."
        if not self.sound and (stall := usual_stall([each.stall for each in trials if each.stage])):
            yield f"As given, {stall}."
        if error := next((each.error for each in trials if each.error), None):
            yield f"The first error as given: {error}"

    def _search(self) -> Iterator[str]:
        findings = self.findings
        if findings.confirmed:
            return
        for each in findings.confirmations:
            changes = " ".join(overrides_of(each.fix, self.env_keys))
            if each.refusal:
                yield f"{changes} did well in the search, but a run refuses it: {each.refusal}"
            elif each.holds is None:
                yield f"{changes} did well in the search, which may be luck. It is unconfirmed."
        if findings.out_of_budget:
            yield f"The budget ended the search. To go further, raise {BUDGET_KEY}."
        if findings.searched and not (self.sound or self._mostly_errs):
            yield "No contract mends wrong weights or statistics, or a task that it never learned."

    def _cost(self) -> str:
        changes = len({key_of(each.fix) for each in self.entries if each.fix})
        return (
            f"It tried {changes} change(s) in {len(self.entries)} episodes, with {self.queries:,} "
            f"of {self.budget:,} queries. An episode in a rate was given up after {LONG.steps} "
            "steps without progress."
        )


def overrides_of(fix: Fix, env_keys: Collection[str]) -> list[str]:
    """Hydra wants a + before a key that isn't among the run's `env_keys`."""

    def written(value: Any) -> str:
        text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
        return text.removesuffix(".0")

    return [
        f"{'' if key in env_keys else '+'}env.{key}={written(value)}"
        for key, value in values_of(fix).items()
    ]


def _rate(trials: Sequence[TrialResult]) -> Rate:
    tried = ("error" if each.error else (n, each.succeeded) for n, each in enumerate(trials))
    return rate_over(tried, clustered=False)


def _in_words(rate: Rate) -> str:
    if not rate.n:
        return f"no rate, since all {rate.n_left_out} episodes ended in an error."
    basis = "; ".join(filter(None, [f"95% interval {interval_text(rate)}", left_out_text(rate)]))
    return f"{rate.k} of {rate.n} succeeded ({percent(rate.k / rate.n)}%; {basis})."


@dataclass(frozen=True)
class ActionChart:
    name: str
    low: float
    high: float
    points: str


@dataclass(frozen=True)
class TrialPanel:
    title: str
    trial: TrialResult
    sight: FirstInputs
    charts: list[ActionChart]


def render_page(diagnosis: Diagnosis, look: Callable[[Fix, int], FirstInputs]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["png"] = _png
    fixes = {"As given": AS_GIVEN}
    if confirmed := diagnosis.findings.confirmed:
        fixes["With the overrides"] = confirmed.fix
    played = {(key_of(each.fix), each.scene): each.trial for each in diagnosis.entries}
    scene = _typical_scene(diagnosis, [key_of(fix) for fix in fixes.values()], played)
    trials = {title: played.get((key_of(fix), scene)) for title, fix in fixes.items()}
    shown = [
        TrialPanel(title, trial, look(fixes[title], scene), _charts(trial.actions))
        for title, trial in trials.items()
        if trial is not None
    ]
    return environment.get_template("page.html").render(
        diagnosis=diagnosis,
        scene=diagnosis.scene_names[scene],
        shown=shown,
        episodes=diagnosis.record()["episodes"],
        width=CHART_WIDTH,
        height=CHART_HEIGHT,
    )


def _typical_scene[Key](
    diagnosis: Diagnosis, keys: list[Key], played: dict[tuple[Key, int], TrialResult]
) -> int:
    """The first on which the outcomes are the ones that the headline speaks of."""
    wanted = [diagnosis.sound, True][: len(keys)]
    for scene in range(len(diagnosis.scene_names)):
        trials = [played.get((key, scene)) for key in keys]
        if [trial and trial.succeeded for trial in trials] == wanted:
            return scene
    return 0


def _charts(actions: np.ndarray) -> list[ActionChart]:
    """On a scale of at least 1, so that actions which are too small look it."""
    if not len(actions):
        return []
    charts = []
    for name, values in zip(AXES, actions.T, strict=True):
        limit = max(1.0, float(np.abs(values).max()))
        across = np.linspace(0, CHART_WIDTH, len(values))
        down = CHART_HEIGHT / 2 * (1 - 0.92 * values / limit)
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, down, strict=True))
        charts.append(ActionChart(name, float(values.min()), float(values.max()), points))
    return charts


def _png(image: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
