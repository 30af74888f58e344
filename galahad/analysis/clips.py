"""The clips that `galahad video` has left in runs and sweeps, and the episodes that each shows."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from galahad.analysis.results import GroupedResults
from galahad.records.run import MANIFEST, Run

type EpisodeKey = tuple[str, str]
"""A run's id and an episode's. Unlike a path, it also holds for a copy of the run."""
_TAG = "comment"
_KEYS: TypeAdapter[tuple[EpisodeKey, ...]] = TypeAdapter(tuple[EpisodeKey, ...])


@dataclass(frozen=True)
class SavedClip:
    path: Path
    episode: tuple[Run, str] | None
    """The run and the id of the episode that the file is named after; None for two side by side."""

    def shows(self) -> tuple[EpisodeKey, ...]:
        """From left to right. Empty for a pair of format 1, and for a file of the user's."""
        if self.episode:
            run, episode_id = self.episode
            return ((run.manifest.run_id, episode_id),)
        import av  # Slow to import, and most reports have no clip.

        try:
            with av.open(self.path, format="mp4") as container:
                return _KEYS.validate_json(container.metadata.get(_TAG, "[]"))
        except (av.FFmpegError, UnicodeDecodeError, ValidationError):
            return ()


def tags_for(shown: Iterable[EpisodeKey]) -> dict[str, str]:
    """An mp4's own note of its episodes, which stays with it when it is renamed."""
    return {_TAG: _KEYS.dump_json(tuple(shown)).decode()}


def find_clips(results: GroupedResults) -> list[SavedClip]:
    """Those side by side come first. A sweep's own belong to a report on the sweep's folder."""
    sweeps = [folder for folder in results.folders if not (folder / MANIFEST).is_file()]
    clips = [
        SavedClip(path, None) for folder in sweeps for path in sorted(folder.glob("clips/*.mp4"))
    ]
    for run in results.runs:
        planned = {episode.episode_id for episode in run.manifest.plan}
        for path in sorted(run.path.glob("clips/*.mp4")):
            clips.append(SavedClip(path, (run, path.stem) if path.stem in planned else None))
    return sorted(clips, key=lambda clip: clip.episode is not None)
