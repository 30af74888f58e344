"""`task.module`: the user's module that registers objects and predicates with LIBERO."""

import importlib
import os
from pathlib import Path

from galahad.errors import InputError, describe
from galahad.tasks.libero_import import import_libero_envs

TRUST_VARIABLE = "GALAHAD_TRUST"
"""The modules that a record may have imported, with commas between them."""
EVERY_MODULE = "*"
ADVICE = "If it is your own, name the module that registers it with task.module=NAME."

_trusted: set[str] = set()


def trust(module: str = EVERY_MODULE) -> None:
    """Let run folders import `module`, in this process and in the workers that it starts."""
    _trusted.add(module)


def trusted() -> set[str]:
    return _trusted | set(filter(None, os.environ.get(TRUST_VARIABLE, "").split(",")))


def check_trust(module: str | None, record: Path) -> None:
    if module is not None and trusted().isdisjoint((module, EVERY_MODULE)):
        raise InputError(
            f"{record} would load code from outside galahad: task.module={module}. If you trust "
            f"its author, add --trust, or set {TRUST_VARIABLE}={module}."
        )


def register(module: str | None) -> None:
    """Import it. For workers, since it loads the simulator."""
    if module is None:
        return
    import_libero_envs()
    try:
        importlib.import_module(module)
    except Exception as error:
        missing = isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(
            f"{error.name}."
        )
        advice = " Put its folder on PYTHONPATH." if missing else ""
        raise InputError(
            f"task.module={module} can't be imported: {describe(error)}.{advice}"
        ) from error
