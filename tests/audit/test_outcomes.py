"""The audit's scores against the scoring's, on made-up traces that reach every branch."""

from dataclasses import asdict

import numpy as np
import pytest

from galahad.audit.consistency import differences
from galahad.audit.outcomes import ScoringRules, recompute_scores
from galahad.config.options import build
from galahad.config.settings import Thresholds
from galahad.records.episode import Trace
from galahad.records.run import Run
from galahad.scoring.score import score

BODIES = ["milk_1", "orange_juice_1", "butter_1", "basket_1"]
DETECTORS = {
    "Predicate": {},
    "Settled": {"window": 2},
    "Geometric": {"radius": 0.03, "below": 0.01},
}


def random_episode(rng, meta, template):
    """Everything lies within a few centimetres, so that each threshold is often crossed."""
    rows = rng.integers(1, 9)
    positions = rng.uniform(0, [0.12, 0.12, 0.07], (rows, len(BODIES), 3))
    positions[0, -1] = 1  # No goal may hold at the start, by any detector.
    old_goal, new_goal = (rng.random((2, rows)) < rng.choice([0, 0.5], (2, 1))) & (np.r_[:rows] > 0)
    changes = [{}, {}, {}, {"B": meta.A}, {"A": None}, {"B": None}, {"B": None, "new_goal": None}]
    meta = meta.model_copy(
        update={
            "swap_step": int(rng.integers(rows)) if rng.random() < 0.9 else None,
            "sends": str(rng.choice(["new", "new", "nothing"])),
            "end_reason": str(rng.choice(["old_goal", "max_steps"])),
            **rng.choice(changes),
        }
    )
    arrays = {
        "actions": rng.uniform(-1, 1, (rows - 1, 7)),
        "eef": rng.uniform(0, 0.12, (rows, 3)),
        "body_names": np.array(BODIES),
        "body_movable": np.ones(len(BODIES), bool),
        "body_pos": positions,
        "finger_contact": rng.random((rows, len(BODIES), 2)) < 0.5,
        "old_goal": old_goal,
        "new_goal": new_goal & (meta.new_goal is not None),
    }
    return meta, Trace(**asdict(template) | arrays)


@pytest.mark.parametrize("name", DETECTORS)
def test_two_implementations_give_the_same_row(name, demo_sweep):
    run = Run(demo_sweep / "0")
    episode_id, config = run.rows()[0].episode_id, run.manifest.config
    template = run.meta(episode_id), run.trace(episode_id)
    option = {"_target_": f"galahad.scoring.detectors.{name}", **DETECTORS[name]}
    detector, thresholds = build(option, "detector"), Thresholds(**config["thresholds"])
    rules = ScoringRules(option, config["swap"], **config["thresholds"])
    rng, verdicts = np.random.default_rng(0), set()
    for _ in range(1000):
        meta, trace = random_episode(rng, *template)
        theirs = score(meta, trace, detector, thresholds).model_dump(exclude={"detector"})
        ours = recompute_scores(meta, trace, rules, claimed=(None, None))
        assert ours.keys() == theirs.keys()
        assert not list(differences(("the scoring", "the audit"), theirs, ours, 1e-12))
        verdicts.add(ours["verdict"])
    assert len(verdicts) == 7
