"""Score a run folder again."""

from galahad.config.thresholds import Thresholds
from galahad.errors import InputError
from galahad.records.run import Run
from galahad.records.schema import Identity, Outcome, Row
from galahad.scoring.detectors import Detector
from galahad.scoring.score import make_row, score

DAMAGED = "Its files were damaged when it was scored again. Resume the run, then rescore it."


def rescore(run: Run, detector: Detector, thresholds: Thresholds) -> list[Row]:
    """An episode whose files are damaged gets an error row, so that it is shown as left out."""
    for episode in run.manifest.plan:
        detector.check(episode)
    rows = []
    for row in run.rows():
        try:
            run.check_files(row)
        except InputError:
            rows.append(_left_out(row, detector))
            continue
        meta = run.meta(row.episode_id)
        trace = run.trace(row.episode_id) if meta.has_trace else None
        rows.append(make_row(meta, score(meta, trace, detector, thresholds), row.checksum))
    return rows


def _left_out(row: Row, detector: Detector) -> Row:
    known = row.model_dump(include={*Identity.model_fields, *Outcome.model_fields, "checksum"})
    failed = {"status": "error", "error": DAMAGED, "end_reason": "error", "claimed_complete": None}
    return Row.model_validate(known | failed | {"detector": detector.name})
