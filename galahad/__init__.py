"""Does a robot policy do what it is told? Change its instruction mid-episode and find out.

results = galahad.evaluate(model, {"task.names": ["milk"], "swap.step": 20})
print(results.metrics)
"""

import importlib
from typing import TYPE_CHECKING, Any

from galahad import errors as errors

if TYPE_CHECKING:
    from galahad.api.claims import correct_claim, review, score_alignment
    from galahad.api.diagnosing import diagnose, doctor
    from galahad.api.environment import make_env
    from galahad.api.evaluator import Evaluator, evaluate
    from galahad.api.exporting import export_bundle, export_dataset
    from galahad.api.importing import import_episodes
    from galahad.api.loading import load_policy
    from galahad.api.planning import plan, scenes_needed
    from galahad.api.products import log
    from galahad.api.reproducing import reproduce
    from galahad.api.results import Results, load, load_episodes
    from galahad.api.resuming import resume
    from galahad.api.selecting import select
    from galahad.api.serving import serve
    from galahad.api.tasks import check_tasks
    from galahad.api.verifying import verify

__version__ = "0.3.0"
__all__ = [
    "Evaluator",
    "Results",
    "check_tasks",
    "correct_claim",
    "diagnose",
    "doctor",
    "evaluate",
    "export_bundle",
    "export_dataset",
    "import_episodes",
    "load",
    "load_episodes",
    "load_policy",
    "log",
    "make_env",
    "plan",
    "reproduce",
    "resume",
    "review",
    "scenes_needed",
    "score_alignment",
    "select",
    "serve",
    "verify",
]

# Each is imported at its first use, so that `import galahad` is quick.
_MODULES = {
    **dict.fromkeys(("Evaluator", "evaluate"), "evaluator"),
    **dict.fromkeys(("Results", "load", "load_episodes"), "results"),
    "check_tasks": "tasks",
    **dict.fromkeys(("diagnose", "doctor"), "diagnosing"),
    **dict.fromkeys(("export_bundle", "export_dataset"), "exporting"),
    "import_episodes": "importing",
    "load_policy": "loading",
    "log": "products",
    "make_env": "environment",
    **dict.fromkeys(("plan", "scenes_needed"), "planning"),
    "reproduce": "reproducing",
    "resume": "resuming",
    "select": "selecting",
    "serve": "serving",
    **dict.fromkeys(("correct_claim", "review", "score_alignment"), "claims"),
    "verify": "verifying",
}

if not TYPE_CHECKING:  # A type checker would take any mistyped name for one of these.

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'galahad' has no attribute {name!r}")
        return getattr(importlib.import_module(f"galahad.api.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "errors", "__version__"]
