"""The `probe` config group: one controlled change to what a policy hears, sees or does."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, Protocol, runtime_checkable

import numpy as np
from pydantic import Field

from galahad.errors import InputError
from galahad.experiment.cells import Cell, CellSet
from galahad.records.schema import PolicyTraits
from galahad.tasks.catalog import PERTURBED_SUITE, Task
from galahad.tasks.instruction import Reworder


class Probe(Reworder):
    """Changes nothing. A probe overrides the methods that it needs.

    Each episode has a probe of its own. The two hooks may leave out any argument but the first.
    `seed` is the same all through an episode, and `step` is that of the query.
    """

    def suite(self, asked: str) -> str:
        """The suite to run when `task.suite` is `asked`."""
        return asked

    def alter_image(self, image: np.ndarray, seed: int, step: int, camera: str) -> np.ndarray:
        """The (H, W, 3) uint8 image to show in place of `image`."""
        return image

    def alter_actions(self, actions: np.ndarray, seed: int, step: int) -> np.ndarray:
        """The (n, 7) actions to give the simulator in place of `actions`.

        With `env.control=absolute`, both are poses.
        """
        return actions

    def caveat(self, traits: PolicyTraits) -> str | None:
        """Why the probe means nothing for such a policy, if that is so."""
        return None


def check_hooks(probe: Probe) -> None:
    """Refuse a probe whose `alter_image` or `alter_actions` can't take our arguments."""
    for name in ("alter_image", "alter_actions"):
        _, first, *offered = inspect.signature(getattr(Probe, name)).parameters
        signature = inspect.signature(getattr(probe, name))
        try:
            signature.bind(None, **dict.fromkeys(signature.parameters.keys() & offered))
        except TypeError as error:
            raise InputError(
                f"The probe's {name} can't be called: {error}. Write "
                f"`def {name}(self, {first}, {', '.join(offered)}):`."
            ) from error


@runtime_checkable
class ArrangesCells(Protocol):
    """A probe that also decides which episodes there are."""

    def arrange(self, found: CellSet, sentence_of: Callable[[Task], str]) -> CellSet:
        """The cells to run in place of those that the tasks and the swap give."""

    def controls(self, chosen: list[Cell]) -> list[Cell]:
        """Further cells to compare the `chosen` with. No sample counts them, or leaves one out."""

    def files(self) -> dict[str, Path]:
        """By its key, each file that it arranges by. The record keeps their hashes."""


class Nonsense(Probe):
    def __init__(self, text: str) -> None:
        self._text = text

    def reword(self, instruction: str, task: Task, seed: int) -> str:
        return self._text


class Paraphrase(Probe):
    """Says the same in other words. The names of objects and places stay."""

    def __init__(self, phrases: dict[str, Annotated[list[str], Field(min_length=1)]]) -> None:
        self._phrases = {phrase.lower(): others for phrase, others in phrases.items()}
        longest_first = sorted(self._phrases, key=len, reverse=True)
        self._pattern = re.compile(rf"\b({'|'.join(map(re.escape, longest_first))})\b", re.I)

    def reword(self, instruction: str, task: Task, seed: int) -> str:
        generator = np.random.default_rng(seed)

        def another(match: re.Match[str]) -> str:
            others = self._phrases[match[0].lower()]
            other = others[generator.integers(len(others))]
            return other[:1].upper() + other[1:] if match[0][0].isupper() else other

        reworded = self._pattern.sub(another, instruction) if self._phrases else instruction
        if reworded == instruction:
            raise InputError(f"probe.phrases changes no word of {instruction!r}. Add a phrase.")
        return reworded


class Occlusion(Probe):
    def alter_image(self, image: np.ndarray, seed: int, step: int, camera: str) -> np.ndarray:
        return np.zeros_like(image)

    def caveat(self, traits: PolicyTraits) -> str | None:
        if traits.privileged:
            return "OCC means nothing for a privileged policy, which is told where objects are."
        return None


class DoNothing(Probe):
    def alter_actions(self, actions: np.ndarray, seed: int, step: int) -> np.ndarray:
        return np.zeros_like(actions)


class ProSuite(Probe):
    """Runs one of LIBERO-PRO's versions of the suite."""

    def __init__(self, kind: Literal["task", "lan", "object", "swap"]) -> None:
        self._kind = kind

    def suite(self, asked: str) -> str:
        family = asked.rpartition("_")[0] if PERTURBED_SUITE.fullmatch(asked) else asked
        perturbed = f"{family}_{self._kind}"
        if not PERTURBED_SUITE.fullmatch(perturbed):
            raise InputError(
                f"LIBERO-PRO has no _{self._kind} version of {asked}. It perturbs "
                "libero_spatial, libero_object, libero_goal and libero_10."
            )
        return perturbed

    def caveat(self, traits: PolicyTraits) -> str | None:
        changed = {"object": "how objects look", "swap": "where objects stand"}.get(self._kind)
        if traits.privileged and changed:
            return (
                "A privileged policy is told the objects' names and poses, so this doesn't show "
                f"whether it sees {changed}."
            )
        return None
