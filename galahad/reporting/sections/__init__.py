"""Tables for one kind of experiment: one module each, found by its file name.

A module defines `tables(results: Results) -> list[Table]`, which is empty where it doesn't apply.
Its tables reach the tally, the report's files, the page and W&B. It is imported at the end of
every run, so it imports anything slow only once it has something to show.
"""

import importlib
import pkgutil

from galahad.analysis.results import GroupedResults
from galahad.analysis.table import Table
from galahad.errors import describe


def section_tables(results: GroupedResults) -> list[Table]:
    """A section that fails says so in its place, and costs no other table."""
    tables = []
    for module in pkgutil.iter_modules(__path__):
        try:
            tables += importlib.import_module(f"{__name__}.{module.name}").tables(results)
        except Exception as error:  # This runs after hours of episodes, whose tally must survive.
            title = f"The {module.name} tables could not be computed"
            tables.append(Table(module.name, title, ["cause"], [[describe(error)]], keys=0))
    return tables
