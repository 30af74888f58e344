"""Alter a copy of a run, as a careless or a careful person would."""

import json
from contextlib import contextmanager

import numpy as np

from galahad.records.episode import checksum
from galahad.records.hashing import hash_value
from galahad.records.run import Run


def episode_of(folder):
    (episode,) = (folder / "episodes").iterdir()
    return episode


@contextmanager
def editing(path):
    """Gives the content of a JSON, one-line JSONL, .npy or .npz file, and saves it again."""
    if path.suffix == ".npy":
        yield (array := np.load(path))
        np.save(path, array)
    elif path.suffix == ".npz":
        yield (arrays := dict(np.load(path)))
        np.savez(path, **arrays)
    else:
        yield (value := json.loads(path.read_text()))
        path.write_text(json.dumps(value) + "\n")


def reseal(folder):
    """Make the checksum and the config's hash fit again, so that only the content can tell."""
    with editing(folder / "episodes.jsonl") as row:
        row["checksum"] = checksum(Run(folder).episode_files(row["episode_id"]))
    with editing(folder / "manifest.json") as manifest:
        manifest["config_hash"] = hash_value(manifest["config"])


def change_outcome(folder, **fields):
    """Change the row and meta.json alike."""
    with editing(folder / "episodes.jsonl") as row:
        row.update(fields)
    with editing(episode_of(folder) / "meta.json") as meta:
        meta.update({name: value for name, value in fields.items() if name in meta})
    reseal(folder)
