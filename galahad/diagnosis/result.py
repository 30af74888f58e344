"""What a diagnosis found, and the words for it."""

import json
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from galahad.analysis.stages import usual_stall
from galahad.analysis.stats import Rate, rate_over
from galahad.analysis.table import interval_text, left_out_text, percent, printable
from galahad.diagnosis.investigation import LEAST_CONFIRMING_SCENES, Findings
from galahad.diagnosis.lab import Entry, Mend, key_of, values_of
from galahad.diagnosis.progress import LONG
from galahad.diagnosis.trial import Trial

BUDGET_KEY, DEFAULT_BUDGET = "diagnose.budget", 3000
PAGE, RECORD = "diagnosis.html", "diagnosis.json"
SOUND_RATE = 0.5


@dataclass(frozen=True)
class Diagnosis:
    """`print` it for the command's words."""

    folder: Path
    findings: Findings
    entries: Sequence[Entry]
    """Every episode that was played to its end, in order."""
    scene_names: Sequence[str]
    env_keys: Collection[str]
    queries: int
    budget: int

    @property
    def overrides(self) -> list[str]:
        """To add to the run's own. Empty unless they were confirmed."""
        confirmed = self.findings.confirmed
        return overrides_of(confirmed.mend, self.env_keys) if confirmed else []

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
            topics = " and ".join(dict.fromkeys(each.topic for each in confirmed.mend))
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
                    "overrides": overrides_of(each.mend, self.env_keys),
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
    def _as_given(self) -> list[Trial]:
        confirmed = self.findings.confirmed
        return confirmed.before if confirmed else [e.trial for e in self.entries if not e.mend]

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
        if not self.sound and (stall := usual_stall([each.stage for each in trials if each.stage])):
            yield f"As given, {stall}."
        if error := next((each.error for each in trials if each.error), None):
            yield f"The first error as given: {error}"

    def _search(self) -> Iterator[str]:
        findings = self.findings
        if findings.confirmed:
            return
        for each in findings.confirmations:
            changes = " ".join(overrides_of(each.mend, self.env_keys))
            if each.refusal:
                yield f"{changes} did well in the search, but a run refuses it: {each.refusal}"
            elif each.holds is None:
                yield f"{changes} did well in the search, which may be luck. It is unconfirmed."
        if findings.out_of_budget:
            yield f"The budget ended the search. To go further, raise {BUDGET_KEY}."
        if findings.searched and not (self.sound or self._mostly_errs):
            yield "No contract mends wrong weights or statistics, or a task that it never learned."

    def _cost(self) -> str:
        changes = len({key_of(each.mend) for each in self.entries if each.mend})
        return (
            f"It tried {changes} change(s) in {len(self.entries)} episodes, with {self.queries:,} "
            f"of {self.budget:,} queries. An episode in a rate was given up after {LONG.steps} "
            "steps without progress."
        )


def overrides_of(mend: Mend, env_keys: Collection[str]) -> list[str]:
    """Hydra wants a + before a key that isn't among the run's `env_keys`."""

    def written(value: Any) -> str:
        text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
        return text.removesuffix(".0")

    return [
        f"{'' if key in env_keys else '+'}env.{key}={written(value)}"
        for key, value in values_of(mend).items()
    ]


def _rate(trials: Sequence[Trial]) -> Rate:
    tried = ("error" if each.error else (n, each.succeeded) for n, each in enumerate(trials))
    return rate_over(tried, clustered=False)


def _in_words(rate: Rate) -> str:
    if not rate.n:
        return f"no rate, since all {rate.n_left_out} episodes ended in an error."
    basis = "; ".join(filter(None, [f"95% interval {interval_text(rate)}", left_out_text(rate)]))
    return f"{rate.k} of {rate.n} succeeded ({percent(rate.k / rate.n)}%; {basis})."
