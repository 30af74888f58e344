"""Score a run folder again."""

from galahad.config.thresholds import Thresholds
from galahad.records.run import Run
from galahad.records.schema import Row
from galahad.scoring.detectors import Detector
from galahad.scoring.score import make_row, score


def rescore(run: Run, detector: Detector, thresholds: Thresholds) -> list[Row]:
    for episode in run.manifest.plan:
        detector.check(episode)
    rows = []
    for row in run.rows():
        run.check_files(row)
        meta = run.meta(row.episode_id)
        trace = run.trace(row.episode_id) if meta.status == "ok" else None
        rows.append(make_row(meta, score(meta, trace, detector, thresholds), row.checksum))
    return rows
