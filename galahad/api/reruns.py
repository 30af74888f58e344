"""What `resume` and `reproduce` share: the policy that a caller passes, and W&B being off."""

import inspect
from collections.abc import Mapping
from typing import Any

IN_MEMORY = "galahad.policies.in_memory.InMemory"


def was_in_memory(config: Mapping[str, Any]) -> bool:
    return bool(config["policy"].get("_target_") == IN_MEMORY)


def with_policy(config: dict[str, Any], policy: object) -> dict[str, Any]:
    """`config` with an object for its policy. One that had an object keeps its label and ids."""
    kind: Any = policy if inspect.isroutine(policy) else type(policy)
    option = {"_target_": IN_MEMORY, "name": f"{kind.__module__}.{kind.__qualname__}"}
    label = config["choices"]["policy"] if was_in_memory(config) else kind.__name__
    return config | {"policy": option, "choices": config["choices"] | {"policy": label}}


def without_wandb(arguments: list[str]) -> list[str]:
    """From Python, W&B is on only if an override speaks of it."""
    asked = any(each.lstrip("+").startswith(("wandb=", "wandb.")) for each in arguments)
    return arguments if asked else ["wandb=disabled", *arguments]
