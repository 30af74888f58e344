"""Find the folder that a user means, on disk or on the Hugging Face hub."""

import re
from collections.abc import Iterable
from pathlib import Path

from galahad.errors import InputError, describe
from galahad.records.hashing import hash_file, hash_value

HUB_NAME = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>\S+))?")
TRAINING_FILES = ["checkpoints/*", "training_state/*"]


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
