"""The one table of old names, through which released import paths and `_target_`s resolve."""

import importlib
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "galahad.alignment.revisions.UNSEEN": "galahad.tasks.sheets.UNSEEN",
    "galahad.alignment.sheets.DELIMITERS": "galahad.tasks.sheets.DELIMITERS",
    "galahad.alignment.sheets.HEADER_WITHIN": "galahad.tasks.sheets.HEADER_WITHIN",
    "galahad.alignment.sheets.MAX_MEGABYTES": "galahad.tasks.sheets.MAX_MEGABYTES",
    "galahad.alignment.sheets.Rows": "galahad.tasks.sheets.Rows",
    "galahad.alignment.sheets.WholeNumber": "galahad.tasks.sheets.WholeNumber",
    "galahad.alignment.sheets.parse_entry": "galahad.tasks.sheets.parse_entry",
    "galahad.alignment.sheets.read_text": "galahad.tasks.sheets.read_text",
    "galahad.alignment.wording": "galahad.tasks.mentions",
    "galahad.api.jobs.run_in_sweep": "galahad.api.launched.run_in_sweep",
    "galahad.audit.consistency.ID_HASH_LENGTH": "galahad.records.formats.ID_HASH_LENGTH",
    "galahad.audit.outcomes.DETECTORS": "galahad.audit.measures.DETECTORS",
    "galahad.chat": "galahad.policies.chat",
    "galahad.cli.amend": "galahad.config.amend",
    "galahad.cli.commands.reproduce.FOLDER_KEYS": "galahad.api.paths.FOLDER_KEYS",
    "galahad.cli.commands.reproduce.MAX_LISTED": "galahad.api.reproducing.MAX_LISTED",
    "galahad.cli.commands.log.MODES": "galahad.api.log.MODES",
    "galahad.cli.compose": "galahad.config.compose",
    "galahad.cli.conclude": "galahad.api.conclude",
    "galahad.cli.jobs": "galahad.api.jobs",
    "galahad.cli.overrides": "galahad.config.overrides",
    "galahad.cli.sweep_plan": "galahad.config.sweep_plan",
    "galahad.conf_files": "galahad.config.files",
    "galahad.credentials": "galahad.config.credentials",
    "galahad.experiment.config": "galahad.config.settings",
    "galahad.experiment.outside_code.WEIGHTS_KEY": "galahad.experiment.named_files.WEIGHTS_KEY",
    "galahad.experiment.outside_code.WEIGHTS_SUFFIXES": (
        "galahad.experiment.named_files.WEIGHTS_SUFFIXES"
    ),
    "galahad.goals": "galahad.tasks.goals",
    "galahad.hashing": "galahad.records.hashing",
    "galahad.libero_import": "galahad.tasks.libero_import",
    "galahad.options": "galahad.config.options",
    "galahad.phrases": "galahad.tasks.phrases",
    "galahad.reporting.arms": "galahad.analysis.arms",
    "galahad.reporting.bundle": "galahad.export.bundle",
    "galahad.reporting.caveats": "galahad.analysis.caveats",
    "galahad.reporting.clips": "galahad.analysis.clips",
    "galahad.reporting.episodes": "galahad.analysis.episodes",
    "galahad.reporting.lerobot_dataset": "galahad.export.lerobot_dataset",
    "galahad.reporting.outcomes": "galahad.analysis.outcomes",
    "galahad.reporting.pairing": "galahad.analysis.pairing",
    "galahad.reporting.paths": "galahad.analysis.paths",
    "galahad.reporting.provenance": "galahad.analysis.provenance",
    "galahad.reporting.results": "galahad.analysis.results",
    "galahad.reporting.settings": "galahad.analysis.settings",
    "galahad.reporting.spread": "galahad.analysis.spread",
    "galahad.reporting.stats": "galahad.analysis.stats",
    "galahad.reporting.table": "galahad.analysis.table",
    "galahad.reporting.tracking": "galahad.tracking.wandb_runs",
    "galahad.reporting.upload": "galahad.tracking.upload",
    "galahad.reporting.video": "galahad.video",
    "galahad.scoring.thresholds": "galahad.config.thresholds",
    "galahad.sim.bddl": "galahad.tasks.bddl",
    "galahad.sim.catalog": "galahad.tasks.catalog",
}
"""Where each package, module, or name within a module is now. Rows are never removed."""


def current_name(name: str) -> str:
    """A dotted name as it is today. The longest old name that it starts with decides."""
    parts = name.split(".")
    for end in range(len(parts), 0, -1):
        if (now := MOVED.get(".".join(parts[:end]))) is not None:
            return current_name(".".join([now, *parts[end:]]))
    return name


def names_moved_from(module: str) -> Callable[[str], Any]:
    """The `__getattr__` of a module that still exists, for the names that have left it."""

    def find(name: str) -> Any:
        if f"{module}.{name}" not in MOVED:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        import pkgutil

        return pkgutil.resolve_name(current_name(f"{module}.{name}"))

    return find


class OldModules:
    """An import finder that gives, for an old path, the very module that the new path gives."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not name.startswith("galahad.") or current_name(name) == name:
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(current_name(module.__name__))
