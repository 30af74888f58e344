"""The rule that proposes a clip, on the demo's records copied into more cells."""

from dataclasses import replace

import pytest

from galahad.analysis.results import load_results
from galahad.cli.main import dispatch
from galahad.errors import InputError
from galahad.records.run import Run
from galahad.video import labels
from galahad.video.selection import select
from tests.reporting.folders import episodes, make_run, report_of

CELLS = [  # Separation, then the verdicts of obedient and of stubborn. The index is the trial.
    (0.40, "GRASPED_B", "KEPT_A"),
    (0.20, "COMPLETED_B", "KEPT_A"),
    (0.30, "COMPLETED_B", "KEPT_A"),
    (0.50, "COMPLETED_B", "COMPLETED_B"),
    (0.60, "COMPLETED_B", "NOT_SWAPPED"),
]


@pytest.fixture
def results(demo_sweep, monkeypatch):
    demo = load_results([demo_sweep])
    arms = []
    for column, arm in enumerate(demo.groups, start=1):
        (entry,) = arm.entries
        entries = []
        for trial, cell in enumerate(CELLS):
            identity = {"trial": trial, "episode_id": f"{arm.name}-t{trial}"}
            scores = {"separation": cell[0], "verdict": cell[column]}
            row = entry.row.model_copy(update=identity | scores)
            entries.append(replace(entry, row=row, plan=entry.plan.model_copy(update=identity)))
        arms.append(replace(arm, entries=entries))
    monkeypatch.setattr(Run, "episode_dir", lambda run, _: run.path)
    plans = {entry.plan.episode_id: entry.plan for arm in arms for entry in arm.entries}
    monkeypatch.setattr(Run, "meta", lambda _, episode_id: plans[episode_id])
    return replace(demo, groups=arms)


def ids(selection):
    return [take.row.episode_id for take in selection.episodes]


def test_the_widest_of_the_most_different_pairs_is_proposed_worse_arm_first(results):
    selection = select(results)
    assert ids(selection) == ["stubborn-t2", "obedient-t2"]
    assert selection.reason.startswith("Selected from 5 pairs: the most different outcomes")


def test_a_pair_that_differs_in_two_settings_is_not_proposed(tmp_path):
    grid = {("a", 12): "KEPT_A", ("a", 20): "NEITHER", ("b", 20): "COMPLETED_B"}
    runs = [
        make_run(tmp_path / f"{name}{t}", episodes(verdict, 1, planned_step=t), name, traces=True)
        for (name, t), verdict in grid.items()
    ]
    takes = select(report_of(*runs).results).episodes
    assert [take.arm.label for take in takes] == ["a (swap.step=20)", "b"]
    assert len(select(report_of(runs[0], runs[2]).results).episodes) == 2


def test_the_base_rates_are_those_of_the_whole_arm(results):
    heading, rates = labels.base_rates(select(results).episodes[0])
    assert "over 4 scenes" in heading
    assert "new instruction 1/4" in rates and "kept to the first instruction 3/4" in rates
    assert "1 did not test the switch" in rates


def test_an_episode_that_failed_its_audit_is_never_proposed(results):
    entries = results.groups[0].entries
    entries[2] = replace(entries[2], audit=entries[2].audit.model_copy(update={"agrees": False}))
    assert ids(select(results)) == ["stubborn-t1", "obedient-t1"]
    assert "AUDIT DISAGREES" in labels.subtitle(select(results, ["obedient-t2"]).episodes[0])


def test_arms_and_episodes_can_be_named(results):
    assert ids(select(results, arms=["obed", "stub"])) == ["obedient-t2", "stubborn-t2"]
    assert ids(select(results, arms=["stubborn"])) == ["stubborn-t3"]
    assert ids(select(results, ["0/obedient-t0", "sweep/1/episodes/stubborn-t0/"])) == [
        "obedient-t0",
        "stubborn-t0",
    ]


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"episodes": ["obedient-t0", "stubborn-t1"]}, "differ in trial"),
        ({"episodes": ["obedient-t0", "0/obedient-t0"]}, "Both names"),
        ({"episodes": ["t0"]}, "fits 2 episodes"),
        ({"episodes": ["obedient-t9"]}, "Did you mean"),
        ({"episodes": ["a", "b", "c"]}, "at most two"),
        ({"arms": ["stuborn"]}, "Did you mean stubborn"),
        ({"arms": ["stub", "stubborn"]}, "Both names"),
    ],
)
def test_a_bad_choice_is_refused(choice, message, results):
    with pytest.raises(InputError, match=message):
        select(results, **choice)


def test_a_bundles_own_clip_is_never_replaced(tmp_path):
    make_run(tmp_path / "0", episodes("KEPT_A", 1), traces=True)
    (tmp_path / "bundle.json").write_text("{}")
    with pytest.raises(InputError, match="is a bundle"):
        dispatch(["video", str(tmp_path)])
