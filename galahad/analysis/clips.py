"""The clips that `galahad video` has left in runs and sweeps."""

from dataclasses import dataclass
from pathlib import Path

from galahad.analysis.results import Results
from galahad.records.run import MANIFEST, Run


@dataclass(frozen=True)
class Clip:
    path: Path
    episode: tuple[Run, str] | None
    """The run and the id of the one episode that it shows; None for two side by side."""


def find_clips(results: Results) -> list[Clip]:
    """Those side by side come first. A sweep's own belong to a report on the sweep's folder."""
    sweeps = [folder for folder in results.folders if not (folder / MANIFEST).is_file()]
    clips = [Clip(path, None) for folder in sweeps for path in sorted(folder.glob("clips/*.mp4"))]
    for run in results.runs:
        planned = {episode.episode_id for episode in run.manifest.plan}
        for path in sorted(run.path.glob("clips/*.mp4")):
            clips.append(Clip(path, (run, path.stem) if path.stem in planned else None))
    return sorted(clips, key=lambda clip: clip.episode is not None)
