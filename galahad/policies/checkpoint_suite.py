"""Keep a checkpoint that holds one suite's weights or statistics off the other suites."""

import re
from typing import Literal

from galahad.errors import InputError

CheckpointSuite = Literal[
    "libero_spatial", "libero_object", "libero_goal", "libero_10", "libero_90", "any"
]
"""`policy.checkpoint_suite`. With `any`, every suite is run."""


def suite_in(name: object) -> str | None:
    """The suite that a name begins with, as libero_goal_no_noops and libero_goal_task do."""
    found = re.match(r"(libero_(?:spatial|object|goal|10|90))(?:_|$)", str(name))
    return found[1] if found else None


def check_suite(checkpoint_suite: str | None, suite: str | None) -> None:
    """`suite` is the run's. Where either is None, nothing is known against the run."""
    if suite is None or checkpoint_suite in (None, "any", suite_in(suite)):
        return
    raise InputError(
        f"The checkpoint's weights or statistics are for {checkpoint_suite}, but task.suite is "
        f"{suite}. Set task.suite={checkpoint_suite}, or load those for {suite}. To test it on "
        "tasks that it wasn't made for, set policy.checkpoint_suite=any."
    )


def require_suite(checkpoint_suite: str | None, suite: str | None, why: str) -> None:
    """For a server that holds one suite's and doesn't say which. `why` is a sentence on that."""
    if checkpoint_suite is None and suite is not None:
        raise InputError(
            f"{why} If yours is for this run's suite, add "
            f"policy.checkpoint_suite={suite_in(suite) or 'any'}. If it is for another, name that "
            "one, there and in task.suite. If one set serves all suites, give any."
        )
