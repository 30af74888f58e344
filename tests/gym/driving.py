"""Loops that drive an env to the end of an episode."""

import numpy as np

import galahad
from galahad.records.run import Run

CAMERAS = ("agentview", "wrist")


def play(env, choose):
    """What each step returned. `choose` gets the number of steps so far."""
    steps = []
    while not (steps and any(steps[-1][2:4])):
        steps.append(env.step(choose(steps[-1][-1]["step"] if steps else 0)))
    return steps


def follow_expert(env, index=0):
    _, info = env.reset(options={"index": index})
    steps = []
    while "verdict" not in info:
        steps.append(env.step(info["expert_action"]))
        info = steps[-1][-1]
    return steps


class Spy:
    """Notes what it sees, and answers with 14 actions that depend on all of it."""

    def __init__(self):
        self.seen = []

    def act(self, observation):
        images = {camera: observation.image(camera) for camera in CAMERAS}
        named = {"state": observation.state, "instruction": observation.instruction}
        return self.answer(named | images, observation.step)

    def answer(self, seen, step):
        self.seen.append((step, seen))
        pixels = [int(seen[camera].sum()) for camera in CAMERAS]
        generator = np.random.default_rng([step, len(seen["instruction"]), *pixels])
        return generator.uniform(-0.5, 0.5, (14, 7)) + seen["state"][0]


def assert_same_as_evaluate(keys, folder, for_the_run, config_dirs=()):
    """Every observation, and every byte of each trace and score. Gives the env's folder."""
    theirs, ours = Spy(), Spy()
    overrides = keys | for_the_run | {"audit": "none", "share_prefixes": False}
    with galahad.Evaluator(overrides, folder / "run", config_dirs=config_dirs, quiet=True) as runs:
        run = Run(runs.run(theirs).folder)
    verdicts, out = [], folder / "env"
    with galahad.make_env(keys, cameras=CAMERAS, record=out, config_dirs=config_dirs) as env:
        for index in range(len(env.episodes)):
            observation, info = env.reset(options={"index": index})
            while "verdict" not in info:
                observation, *_, info = env.step(ours.answer(observation, info["step"]))
            verdicts.append(info["verdict"])
    np.testing.assert_equal(ours.seen, theirs.seen[-len(ours.seen) :])  # A run first tries it.
    assert verdicts == [row.verdict for row in run.rows()] and None not in verdicts
    labels = {"episode_id", "arm", "policy", "reproducible", "checksum"}
    for expected, row in zip(run.rows(), Run(out).rows(), strict=True):
        assert row.model_dump(exclude=labels) == expected.model_dump(exclude=labels)
        files = Run(out).episode_files(row.episode_id), run.episode_files(expected.episode_id)
        for name in ("actions.npy", "eef.npy", "traj.npz"):
            assert files[0][name] == files[1][name], name
    return out
