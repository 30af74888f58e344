"""What the ways to run from Python share: the policy that a caller passes, and W&B being off."""

from collections.abc import Mapping
from typing import Any

from galahad.api.endings import RunStopped, checked
from galahad.api.results import Results
from galahad.policies.in_memory import name_of
from galahad.records.run import find_runs
from galahad.records.weights import IN_MEMORY


def was_in_memory(config: Mapping[str, Any]) -> bool:
    return bool(config["policy"].get("_target_") == IN_MEMORY)


def with_policy(config: dict[str, Any], policy: object) -> dict[str, Any]:
    """`config` with an object for its policy. One that had an object keeps its label and ids."""
    option = {"_target_": IN_MEMORY, "name": name_of(policy)}
    own_label = option["name"].rpartition(".")[2].strip("<>")
    label = config["choices"]["policy"] if was_in_memory(config) else own_label
    return config | {"policy": option, "choices": config["choices"] | {"policy": label}}


def without_wandb(arguments: list[str]) -> list[str]:
    """From Python, W&B is on only if an override speaks of it."""
    asked = any(each.lstrip("+").startswith(("wandb=", "wandb.")) for each in arguments)
    return arguments if asked else ["wandb=disabled", *arguments]


def check_endings(results: Results) -> None:
    """Raise or warn of each run of `results`, as `evaluate` does of its one."""
    for run in find_runs(results.folder):
        try:
            checked(Results(run.path))
        except RunStopped as stopped:
            raise RunStopped(str(stopped), results) from None
