"""The eval_info.json that `lerobot-eval` writes for LIBERO."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, StrictBool, ValidationError

from galahad.errors import InputError, explain
from galahad.importing.source import Reported, Source, at
from galahad.importing.tasks import init_states, task_named
from galahad.tasks.sheets import read_text

UNKNOWN_STATES = (
    "The file is from an older lerobot, in which an episode's init state depended on the batch "
    "size and on how earlier episodes ended. The rates are its own. Episode i of a task is taken "
    "as trial i, so pairs may be of different scenes; if scenes were repeated, intervals are too "
    "narrow."
)


class _Episode(BaseModel):
    seed: Annotated[int, Field(ge=0, lt=2**32)] | None = None


class _Metrics(BaseModel):
    successes: list[StrictBool]
    per_episode: list[_Episode] | None = None
    """lerobot 0.7 has it, whose episode i of a task begins in init state i."""


class _Task(BaseModel):
    task_group: str
    task_id: Annotated[int, Field(ge=0)]
    metrics: _Metrics


class _Info(BaseModel):
    per_task: list[_Task]


def read_eval_info(path: Path) -> Source:
    try:
        info = _Info.model_validate_json(read_text(path))
    except ValidationError as error:
        raise InputError(
            f"{path} is not the eval_info.json of lerobot's LIBERO evaluation: {explain(error)}. "
            "Give any other results as a CSV table."
        ) from error
    episodes = []
    for number, each in enumerate(info.per_task):
        place, suite, metrics = f"{path}, per_task[{number}]", each.task_group, each.metrics
        details = metrics.per_episode or [_Episode()] * len(metrics.successes)
        with at(place):
            task = task_named(suite, str(each.task_id))
            states = init_states(suite, task)
            if len(details) != len(metrics.successes):
                raise InputError("successes and per_episode differ in length.")
        for index, (success, detail) in enumerate(zip(metrics.successes, details, strict=True)):
            repeat, trial = divmod(index, states)  # lerobot begins the init states again.
            episodes.append(
                Reported(place, suite, task, trial, success, repeat=repeat, env_seed=detail.seed)
            )
    is_old = any(each.metrics.per_episode is None for each in info.per_task)
    name = path.absolute().parent.name if path.stem == "eval_info" else path.stem
    return Source("lerobot", episodes, name or "lerobot", caveats=(UNKNOWN_STATES,) * is_old)
