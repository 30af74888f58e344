"""Find a checkpoint's folder, on disk or on the hub, and keep it to the suite that it is for."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from galahad.errors import InputError, describe, sweep_advice
from galahad.records.hashing import hash_file, hash_value

HUB_NAME = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>\S+))?")
TRAINING_FILES = ["checkpoints/*", "training_state/*"]
CheckpointSuite = Literal[
    "libero_spatial", "libero_object", "libero_goal", "libero_10", "libero_90", "any"
]
"""`policy.checkpoint_suite`. With `any`, every suite is run."""
RunSuites = str | list[str] | None
"""`policy.suite`, which repeats `task.suite`. A class that checks a list sets `takes_suites`."""


def find_folder(name: str, key: str, *, with_weights: bool = False) -> Path:
    """The folder `name`, or a download of the hub's. `key` is its place in the config."""
    folder = Path(name).expanduser()
    if (folder / "pretrained_model").is_dir():
        raise InputError(
            f"{key}={name} is a training checkpoint. Give {key}={folder / 'pretrained_model'}."
        )
    if folder.is_dir():
        return folder
    if folder.exists():
        raise InputError(f"{key}={name} is a file. Give the folder that holds it.")
    if not (hub := HUB_NAME.fullmatch(name)):
        raise InputError(f"{key}={name} is neither a folder nor a hub name such as owner/name.")
    if folder.parent.is_dir() and not hub["revision"]:
        # Most likely a typo, which must not fetch a stranger's model of that name.
        raise InputError(
            f"{key}={name}: {folder.parent} has no such folder. For the hub, give {name}@main."
        )

    from huggingface_hub import snapshot_download

    unwanted = TRAINING_FILES if with_weights else [*TRAINING_FILES, "model*.safetensors"]
    try:
        download = snapshot_download(
            hub["repo"], revision=hub["revision"], ignore_patterns=unwanted
        )
    except Exception as error:  # Those of the hub's client and of its HTTP library share no root.
        cause = " ".join(describe(error).split())
        raise InputError(
            f"{key}={name} is not a folder, and the hub did not give it: {cause}"
        ) from error
    return Path(download)


def hash_files(files: Iterable[Path]) -> str:
    """One hash of their contents, in order, that stays the same when they are moved."""
    hashes = [hash_file(file) for file in files]
    return hashes[0] if len(hashes) == 1 else hash_value(hashes)


def suite_in(name: object) -> str | None:
    """The suite that a name begins with, as libero_goal_no_noops and libero_goal_task do."""
    found = re.match(r"(libero_(?:spatial|object|goal|10|90))(?:_|$)", str(name))
    return found[1] if found else None


def check_suite(checkpoint_suite: str | None, suite: RunSuites) -> None:
    """`suite` is the run's. Where either is None, nothing is known against the run."""
    if suite is None or checkpoint_suite in (None, "any"):
        return
    suites = [suite] if isinstance(suite, str) else suite
    if all(suite_in(each) == checkpoint_suite for each in suites):
        return
    if len(suites) > 1:
        raise InputError(
            f"The checkpoint's weights or statistics are for {checkpoint_suite}, but the run has "
            f"{len(suites)} suites. Set task.suite={checkpoint_suite}. {sweep_advice(suites)} Each "
            "then needs its own checkpoint. To test this one on tasks that it wasn't made for, "
            "set policy.checkpoint_suite=any."
        )
    raise InputError(
        f"The checkpoint's weights or statistics are for {checkpoint_suite}, but task.suite is "
        f"{suite}. Set task.suite={checkpoint_suite}, or load those for {suite}. To test it on "
        "tasks that it wasn't made for, set policy.checkpoint_suite=any."
    )


def require_suite(checkpoint_suite: str | None, suite: RunSuites, why: str) -> None:
    """For a server that holds one suite's and doesn't say which. `why` is a sentence on that."""
    if checkpoint_suite is None and isinstance(suite, list):
        raise InputError(
            f"{why} This run has {len(suite)} suites. If one set serves them all, add "
            f"policy.checkpoint_suite=any. {sweep_advice(suite)} Each then needs its own server."
        )
    if checkpoint_suite is None and suite is not None:
        raise InputError(
            f"{why} If yours is for this run's suite, add "
            f"policy.checkpoint_suite={suite_in(suite) or 'any'}. If it is for another, name that "
            "one, there and in task.suite. If one set serves all suites, give any."
        )
