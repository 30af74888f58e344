"""Score runs again, and save the new scores beside the first."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from galahad import terminal
from galahad.analysis.results import RESCORED, SCORING
from galahad.config.compose import amend
from galahad.config.options import build
from galahad.config.settings import Thresholds
from galahad.config.trust import is_allowed, is_shipped, leaves
from galahad.errors import InputError, explain
from galahad.records.bundle import enclosing_bundle
from galahad.records.files import write_atomically
from galahad.records.run import ROWS, Run, find_runs
from galahad.records.schema import REWORDED, Row
from galahad.records.words import outcome_words
from galahad.records.writer import as_lines
from galahad.reporting.tally import write_tally
from galahad.scoring.score import DAMAGED, rescore


@dataclass(frozen=True)
class NewScores:
    """Of one run."""

    folder: Path
    tally: str
    changes: str
    """Which verdicts changed, as a sentence."""


def scores_name(overrides: Sequence[str]) -> str:
    """The folder of `rescored/` that these overrides write."""
    return re.sub(r"[^\w.-]+", "-", "_".join(overrides).replace("detector=", ""))


def rescore_folders(
    folders: Sequence[Path], overrides: Sequence[str], config_dirs: Sequence[str]
) -> Iterator[NewScores]:
    """Yield each run's scores as they are saved."""
    if not overrides:
        raise InputError("Name a detector or a threshold to score with, such as detector=settled.")
    sys.path.extend(config_dirs)
    for run in [run for folder in folders for run in find_runs(folder)]:
        yield _rescore(run, overrides, config_dirs)


def _rescore(run: Run, overrides: Sequence[str], config_dirs: Sequence[str]) -> NewScores:
    values = amend(run.manifest.config, overrides, config_dirs, only=("detector", "thresholds"))
    try:
        thresholds = Thresholds.model_validate(values["thresholds"])
    except ValidationError as error:
        raise InputError(explain(error, "thresholds")) from error
    for key, value in leaves(run.manifest.config["detector"], "detector"):
        is_used = (key, value) in leaves(values["detector"], "detector")
        if is_used and not (is_allowed(key, value) or is_shipped(key, value, config_dirs)):
            raise InputError(
                f"{run.path} was scored with {key}={value}, which isn't galahad's. To use it, "
                "give --config-dir with the folder that has detector/NAME.yaml for it."
            )
    rows = rescore(run, build(values["detector"], "detector"), thresholds)
    damaged = [row.episode_id for row in rows if row.error == DAMAGED]
    if damaged and enclosing_bundle(run.path):
        raise InputError(
            f"{run.path} is in a bundle that lacks the files of {len(damaged)} episode(s), and "
            "the others are no random sample. Rescore the run that it came from."
        )
    for episode_id in damaged:
        warning = f"{run.episode_dir(episode_id)} is damaged, so it is left out as an error."
        terminal.stderr.print(warning, style="yellow")
    out = run.path / RESCORED / scores_name(overrides)
    settings = {key: values[key] for key in ("detector", "thresholds")}
    write_atomically(out / ROWS, as_lines(rows))
    write_atomically(out / SCORING, json.dumps(settings, indent=2) + "\n")
    return NewScores(out, write_tally(run, rows, out), _changes(run.rows(), rows))


def _outcome(row: Row) -> str:
    told = row.schedule not in ("hold", "placebo") and row.probe != REWORDED
    return outcome_words(row.verdict, row.new_goal, told=told) if row.verdict else "error"


def _changes(before: list[Row], after: list[Row]) -> str:
    pairs = zip(before, after, strict=True)
    moves = Counter((_outcome(a), _outcome(b)) for a, b in pairs if a.verdict != b.verdict)
    listed = ", ".join(f'{n} from "{old}" to "{new}"' for (old, new), n in moves.items())
    of_whom = " of our replays" if any(row.reported_success is not None for row in after) else ""
    return f"Outcomes{of_whom} that changed: {listed or 'none'}."
