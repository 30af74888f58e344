"""Does a robot policy do what it is told? Change its instruction mid-episode and find out."""

import sys
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from galahad import errors as errors
from galahad.records.moved import OldModules

if TYPE_CHECKING:
    import pandas

__version__ = "0.1.0"

# First, or a module of a package that has moved would be loaded a second time under its old name.
sys.meta_path.insert(0, OldModules())


def load_episodes(*folders: str | PathLike[str], scores: str | None = None) -> "pandas.DataFrame":
    """One row for each planned episode of these run and sweep folders.

    Group by `label`, which tells apart arms of one name, and keep the rows where `rated` is true:
    the others are errors, missing or NOT_SWAPPED. `scores` names a folder of `rescored/`.
    """
    import pandas

    from galahad.analysis.episodes import episodes_table
    from galahad.analysis.results import load_results

    table = episodes_table(load_results([Path(each).expanduser() for each in folders], scores))
    frame = pandas.DataFrame(table.rows, columns=table.columns)
    # Nullable booleans, so that a mean leaves out a null `rerouted`.
    is_boolean = frame.apply(pandas.api.types.infer_dtype) == "boolean"
    return frame.astype(dict.fromkeys(frame.columns[is_boolean], "boolean"))
