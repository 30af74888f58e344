"""The user's own numbers: their means, and their way from a policy to the page and the clip."""

import json
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from scipy import stats

import galahad
from galahad.analysis.reported import clustered_mean
from galahad.analysis.results import load_results
from galahad.errors import InputError
from galahad.policies.base import EpisodeReport
from galahad.records.run import Run
from galahad.records.schema import PolicyTraits
from galahad.records.series import SERIES_FILE, checked_series, read_series
from galahad.sim.replay import Replayer
from galahad.video.layout import FrameLayout
from galahad.video.rendering import EpisodeFrames, render_frames
from galahad.video.selection import select
from galahad.video.text import write
from tests.command import FAKE, QUIET, SHORT, USER_OPTIONS
from tests.fake_world import FakeSimulator
from tests.manual import ROOT, Page
from tests.reporting.folders import in_turn, make_run, report_of, table_of


def test_repeats_of_a_scene_give_the_t_interval_of_the_scenes_means():
    values = np.random.default_rng(0).normal(size=(7, 3))
    mean, half = clustered_mean([(scene, v) for scene, own in enumerate(values) for v in own])
    expected = stats.ttest_1samp(values.mean(axis=1), 0).confidence_interval()
    assert (mean - half, mean + half) == pytest.approx(tuple(expected))
    assert clustered_mean([(0, 1.0), (0, 3.0)]) == (2.0, None)


def test_each_kind_of_field_is_averaged_or_said_not_to_be(tmp_path):
    specs = in_turn(
        ("COMPLETED_B", 1, {"loss": 1, "sure": True, "mixed": 1.0, "note": "a", "huge": 1e300}),
        ("KEPT_A", 1, {"loss": 3.0, "sure": False, "mixed": "n/a"}),
        ("KEPT_A", 1, {"loss": None, "sure": True}),
        ("KEPT_A", 1),
        ("error", 1, {"loss": 100.0}),
    )
    report = report_of(make_run(tmp_path / "run", specs))
    rows = {row["field"]: row for row in table_of(report, "reported")}
    assert [rows["loss"][key] for key in ("mean", "values", "lacking", "left out")] == [2, 2, 2, 1]
    assert rows["sure"]["mean"] == 2 / 3 and 0 < rows["sure"]["low"] < rows["sure"]["high"] < 1
    assert rows["mixed"]["mean"] is None and rows["huge"]["mean"] is None and "note" not in rows
    assert report.metrics["reported/loss/high"] == pytest.approx(2 + stats.t.ppf(0.975, 1))
    assert not any("mixed" in name or "note" in name for name in report.metrics)
    json.dumps(report.as_json(), allow_nan=False)


@pytest.mark.parametrize("values", [[0.1], {-1: 0.1}, {0.5: 1}, {0: "1"}, {0: np.ones(2)}])
def test_a_series_that_is_not_numbers_by_step_is_refused(values):
    with pytest.raises(InputError, match="'doubt' must map each step to one number"):
        checked_series({"doubt": values})


def test_gaps_and_steps_never_reached_are_not_drawn(tmp_path):
    given = {"a": {np.int64(4): np.float32(0.5), 0: 1, 2: np.nan, 9: 1}, "b": {0: np.inf}}
    (tmp_path / SERIES_FILE).write_text(json.dumps(checked_series(given), allow_nan=False))
    (series,) = read_series(tmp_path, 8)
    assert (series.name, series.steps, series.values) == ("a", [0, 4], [1, 0.5])


@pytest.mark.slow
def test_the_manuals_example_reaches_the_metrics_and_the_clip(tmp_path):
    for name, text in Page((ROOT / "docs/your-policy.md").read_text()).files().items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "my_options/policy/unsure.yaml").write_text("_target_: unsure.Unsure\n")
    overrides = [*FAKE, *SHORT, *QUIET, "policy=unsure", "task.names=[milk]", "task.trials=3"]
    folders = [USER_OPTIONS, tmp_path / "my_options"]
    with galahad.Evaluator(overrides, config_dirs=folders, quiet=True) as evaluator:
        results = evaluator.run(None, out=tmp_path / "run")
    run = Run(results.folder)
    peaks = [max(read_series(run.episode_dir(e.episode_id), 99)[0].values) for e in run.rows()]
    assert results.metrics["reported/peak_spread/mean"] == pytest.approx(np.mean(peaks))

    (take,) = select(load_results([run.path])).episodes
    side = EpisodeFrames.of(take, tmp_path / "frames")
    framing = render_frames(Replayer(FakeSimulator()), [side], 128, {0, 25})
    layout = FrameLayout([side], framing, "")
    left, _, right, under = layout.panels[0]
    chart = (left, under + 0.125 * (right - left), right, under + 0.21 * (right - left))
    ink = [(np.array(layout.frame(step).crop(chart)) < 90).sum() for step in (0, 25)]
    assert 0 < 2 * ink[0] < ink[1]

    for count, notes in ((4, []), (6, ["The first 4 of 6 series."])):
        series = [replace(side.series[0], name=f"value {n}") for n in range(count)]
        with mock.patch("galahad.video.rendering.read_series", return_value=series):
            side = EpisodeFrames.of(take, tmp_path / f"frames{count}")
        framing = render_frames(Replayer(FakeSimulator()), [side], 128, {0})
        with mock.patch("galahad.video.layout.write", wraps=write) as written:
            FrameLayout([side], framing, "").frame(0).save(tmp_path / f"{count}.png")
        texts = [call.args[1] for call in written.call_args_list]
        assert [text for text in texts if text.endswith("series.")] == notes


class Counting:
    """It claims to be stateless, as its actions are, so a shared prefix could skip its queries."""

    traits = PolicyTraits(stateless=True)

    def reset(self, seed):
        self.lengths = {}

    def act(self, observation):
        self.lengths[observation.step] = len(observation.instruction)
        return np.full((observation.chunk_size, 7), 0.1)

    def end_episode(self):
        return EpisodeReport(series={"length": self.lengths})


class InSlots:
    def __init__(self):
        self.slots = {}

    def for_slot(self, slot):
        return self.slots.setdefault(slot, Counting())

    def act_batch(self, observations):
        return [self.for_slot(each.slot).act(each) for each in observations]


@pytest.mark.slow
def test_series_are_the_same_in_a_batch_and_with_shared_prefixes(tmp_path):
    overrides = [*FAKE, *QUIET, "task.names=[milk]", "task.trials=2", "policy_seed=per_scene"]
    overrides += ["swap=at_steps", "swap.steps=[4,12]", "env.max_steps=16", "env.chunk_size=4"]
    ways = [
        (Counting(), {"share_prefixes": False}),
        (Counting(), {}),
        (InSlots(), {"executor.batch": 3}),
    ]
    with galahad.Evaluator(overrides, tmp_path, config_dirs=[USER_OPTIONS], quiet=True) as each:
        runs = [Run(each.run(policy, keys).folder) for policy, keys in ways]
    alone, *others = (
        [read_series(run.episode_dir(row.episode_id), 16) for row in run.rows()] for run in runs
    )
    assert all(series.steps == [0, 4, 8, 12] for (series,) in alone)
    assert len({tuple(series.values) for (series,) in alone}) > 1
    assert others == [alone, alone]
