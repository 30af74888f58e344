"""What an evaluation gives back: a view of its run folders, and all that can be done with them."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from galahad.analysis.flat import episodes_frame
from galahad.analysis.results import load_results
from galahad.api.arguments import AnyPath, absolute, as_guest
from galahad.api.auditing import AuditFindings, audit_folders
from galahad.api.products import (
    check_report_folder,
    rescore_folders,
    scores_name,
    with_rows,
    write_pin,
    write_report,
)
from galahad.api.reports import make_report
from galahad.config.overrides import Overrides, as_arguments
from galahad.errors import InputError
from galahad.records.schema import Status
from galahad.reporting.notebook import report_html
from galahad.reporting.report import Report
from galahad.video import DEFAULT_SIZE

if TYPE_CHECKING:
    import pandas


class Results:
    """The results in some run and sweep folders. The records are read once, at first use.

    `scores` names a folder of each run's `rescored/`, whose rows then stand in for the first.
    """

    def __init__(self, *folders: AnyPath, scores: str | None = None) -> None:
        if not folders:
            raise InputError("Name at least one run or sweep folder.")
        self.folders = tuple(dict.fromkeys(map(absolute, folders)))
        self.scores = scores

    @property
    def folder(self) -> Path:
        """The run or sweep folder. Results of several have only `folders`."""
        if len(self.folders) > 1:
            raise InputError(
                f"These results are of {len(self.folders)} folders, and this needs one. "
                "Load one of `.folders` alone."
            )
        return self.folders[0]

    @property
    def episodes(self) -> "pandas.DataFrame":
        """A new frame with one row for each planned episode, as `load_episodes` gives."""
        with as_guest(False):
            return episodes_frame(self._report.results)

    @property
    def summary(self) -> dict[str, Any]:
        """What summary.json holds, computed from the records."""
        with as_guest(False):
            summary = self._report.as_json()
        plain: dict[str, Any] = json.loads(json.dumps(summary))
        return plain

    @property
    def metrics(self) -> dict[str, float]:
        """The rates, with the counts of what they leave out, as flat names for any logger."""
        with as_guest(False):
            return self._report.metrics

    @property
    def status(self) -> Status:
        """How it ended: `state`, `cause` and `exit_code`. Of several runs, the worst."""
        results = self._report.results
        statuses = [run.status() for run in results.runs]
        statuses += [job.status for job in results.jobs_without_run]
        if len(statuses) == 1:
            return statuses[0]
        return Status(
            state="complete" if all(s.state == "complete" for s in statuses) else "incomplete",
            cause=" ".join(sorted({each.cause for each in statuses if each.cause})) or None,
            exit_code=int(any(each.exit_code != 0 for each in statuses)),
        )

    @property
    def complete(self) -> bool:
        """Whether every planned episode has ended without an error, and no audit disagrees."""
        results = self._report.results
        return not results.jobs_without_run and all(
            entry.status == "ok" and (entry.audit is None or entry.audit.agrees)
            for entry in results.entries
        )

    def audit(self, workers: int = 1, *, quiet: bool = False) -> AuditFindings:
        """Replay every episode in unmodified LIBERO, in workers, and check its first scores.

        A disagreement raises nothing: see `.agrees` of what is returned.
        """
        with as_guest(quiet):
            vars(self).pop("_report", None)  # Its audits are about to change.
            return audit_folders(self.folders, workers)

    def rescore(
        self, overrides: Overrides, *, config_dirs: Sequence[AnyPath] = (), quiet: bool = False
    ) -> "Results":
        """Score the traces again with other `detector` and `thresholds` keys.

        The overrides apply to the run's own config. Its first scores stay as they are.
        """
        with as_guest(quiet):
            arguments = as_arguments(overrides)
            folders = [str(absolute(each)) for each in config_dirs]
            list(rescore_folders(self.folders, arguments, folders))
        return Results(*self.folders, scores=scores_name(arguments))

    def report(
        self,
        out: AnyPath,
        *,
        labels: Mapping[str, str] | Sequence[str] = (),
        methods: Mapping[str, str | Sequence[str]] | None = None,
        cited: AnyPath | None = None,
        cell: str | None = None,
        quiet: bool = False,
    ) -> Path:
        """Write the page, tables and plots into the folder `out`. Gives the page's path.

        `labels` maps the names of policies and conditions, as the report shows them, to your own
        text, and puts them first in that order. A list of names sets only the order.
        `methods` maps a method's name to the pattern, or patterns, of its training seeds' names or
        paths, as in `{"Ours": "ours_*"}`. `cited` is a CSV file of rows from papers.
        """
        patterns = [
            (name, pattern)
            for name, given in (methods or {}).items()
            for pattern in (given if isinstance(given, list | tuple) else [str(given)])
        ]
        names = [labels] if isinstance(labels, str) else labels
        texts = labels if isinstance(labels, Mapping) else {name: name for name in names}
        with as_guest(quiet):
            check_report_folder(absolute(out), self.folders, rescored=bool(self.scores))
            file = None if cited is None else absolute(cited)
            results = with_rows(self._report.results, patterns, file)
            return write_report(make_report(results.labelled(texts), cell), absolute(out))

    def video(
        self,
        out: AnyPath | None = None,
        *,
        episodes: str | Sequence[str] = (),
        arms: str | Sequence[str] = (),
        outcomes: str | Sequence[str] = "all",
        size: int = DEFAULT_SIZE,
        stills_only: bool = False,
        policy_view: bool = False,
        quiet: bool = False,
    ) -> list[Path]:
        """Render a clip in a worker, as `galahad video` does. Gives its path, then its stills'.

        `episodes` are one or two parts of ids, and `arms` of labels. `outcomes` narrows the choice
        to a kind, such as "failed", or to an outcome as the report's list of episodes words it.
        `size` is in pixels. `policy_view` adds the two images that the policy got, and its actions.
        """
        from galahad.video.clip import make_video  # Its libraries take a second to import.

        ids, labels = ([each] if isinstance(each, str) else each for each in (episodes, arms))
        with as_guest(quiet):
            folder = None if out is None else absolute(out)
            results = self._report.results
            return make_video(
                results, ids, labels, outcomes, size, folder, stills_only, policy_view
            )

    def pin(self, file: AnyPath, *, quiet: bool = False) -> Path:
        """Write one YAML file of all its folders for `reproduce`. It holds the first scores."""
        with as_guest(quiet):
            write_pin(self.folders, absolute(file))
        return absolute(file)

    def __repr__(self) -> str:
        counts = self._report.results.counts
        rated = f"{counts.n} of {counts.planned} episodes scored"
        parts = [
            str(self.folder) if len(self.folders) == 1 else f"{len(self.folders)} folders",
            f"scores={self.scores}" if self.scores else "",
            f"{rated} ({counts.left_out()})" if counts.left_out() else rated,
            self.status.state,
        ]
        return f"<Results: {', '.join(filter(None, parts))}. {self._report.headline}>"

    def _repr_html_(self) -> str:
        with as_guest(False):
            return report_html(self._report)

    @cached_property
    def _report(self) -> Report:
        return make_report(load_results(self.folders, self.scores))


def load(*folders: AnyPath, scores: str | None = None) -> Results:
    """Read run folders, sweep folders and bundles. `scores` names a folder of `rescored/`."""
    results = Results(*folders, scores=scores)
    with as_guest(False):
        _ = results._report  # So that a wrong folder is refused here, and not at a later use.
    return results


def load_episodes(*folders: AnyPath, scores: str | None = None) -> "pandas.DataFrame":
    """One row for each planned episode of these run and sweep folders.

    Group by `label`, which tells apart conditions of one name, and keep the rows where `rated` is
    true: the others are errors, did not run, or were no test. `scores` names a folder of
    `rescored/`.
    """
    return load(*folders, scores=scores).episodes
