"""The scenes of a diagnosis: the run's tasks, with no second instruction and nothing to hinder."""

import math
from collections.abc import Mapping
from typing import Any

from galahad.config.options import build
from galahad.config.settings import RunConfig, SwapConfig
from galahad.diagnosis.investigation import LEAST_SCENES, MOST_SCENES
from galahad.errors import InputError
from galahad.experiment.plan import plan_of
from galahad.experiment.probe import Probe
from galahad.experiment.schedules import NoSwap
from galahad.experiment.suites import selected_tasks
from galahad.records.schema import Episode
from galahad.scoring.detectors import Predicate
from galahad.tasks.catalog import Task
from galahad.tasks.custom import OwnSuite


class Scenes:
    """The suites and their tasks take turns. Each task has the run's own rows first."""

    def __init__(self, given: RunConfig) -> None:
        config = _plain(given)
        suites = selected_tasks(config).values()
        tasks = [task for own in suites for task in own]
        rows = {task: _rows(task, config, math.ceil(MOST_SCENES / len(tasks))) for task in tasks}
        order = sorted(
            (rank, index, turn, (task.suite, task.name, row))
            for turn, own in enumerate(suites)
            for index, task in enumerate(own)
            for rank, row in enumerate(rows[task])
        )
        self._scenes = [scene for *_, scene in order[:MOST_SCENES]]
        self._has_several = len(suites) > 1
        if len(self._scenes) < LEAST_SCENES:
            raise InputError(
                f"A diagnosis needs {LEAST_SCENES} scenes, to confirm on others than it searched "
                f"on, and these tasks have {len(self._scenes)} initial states. Name more tasks."
            )
        drawn = [max(rows[task]) + 1 for task in tasks if _is_drawn(task)]
        # A suite keeps only the tasks that were loaded.
        own, *_ = selected_tasks(config.with_task_keys(trials=max(drawn)) if drawn else config)
        self.config = config.with_tasks(own.kept()) if isinstance(own, OwnSuite) else config
        """It carries the tasks of a `task.folder`, with their layouts."""

    def __len__(self) -> int:
        return len(self._scenes)

    def name(self, scene: int) -> str:
        suite, task, row = self._scenes[scene]
        return f"{suite}/{task}, row {row}" if self._has_several else f"{task}, row {row}"

    def changed(self, values: Mapping[str, Any]) -> RunConfig:
        """The config with these keys of `env`."""
        plain = {key: list(each) if type(each) is tuple else each for key, each in values.items()}
        return self.config.model_copy(update={"env": self.config.env | plain})

    def episode(self, values: Mapping[str, Any], scene: int) -> Episode:
        suite, task, row = self._scenes[scene]
        config = self.changed(values).with_task_keys(suite=suite, names=[task], trials=[row])
        (episode,) = plan_of(config).episodes
        return episode.model_copy(update={"post_done": 0})


def _plain(config: RunConfig) -> RunConfig:
    options = {"probe": _option(Probe), "detector": _option(Predicate)}
    swap = SwapConfig(queue="flush", **_option(NoSwap))
    choices = config.choices | dict.fromkeys(("swap", "probe", "verifier"), "none")
    once = {"sample": None, "repeats": 1, "counterfactual": False}
    suites = [build(config.probe, "probe").suite(each) for each in config.task.suites]
    plain = config.model_copy(update=options | once | {"swap": swap, "choices": choices})
    return plain.with_task_keys(suite=suites if len(suites) > 1 else suites[0])


def _option(kind: type) -> dict[str, Any]:
    return {"_target_": f"{kind.__module__}.{kind.__name__}"}


def _is_drawn(task: Task) -> bool:
    return task.files is not None and task.files.drawn_from is not None


def _rows(task: Task, config: RunConfig, count: int) -> list[int]:
    own = config.task.trials if isinstance(config.task.trials, list) else []
    others = range(count if _is_drawn(task) else len(task.init_states))
    return list(dict.fromkeys([*own, *others]))[:count]
