"""Hold galahad's LIBERO-Plus against LIBERO-Plus's own code, and measure its planning and memory.

    python benchmarks/libero_plus.py COPY peer RECORDS    # from benchmarks/libero_plus_peer.py
    python benchmarks/libero_plus.py COPY planning
    python benchmarks/libero_plus.py COPY memory

Each ends with an error if its check fails.
"""

import json
import resource
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from galahad.config.compose import compose
from galahad.config.options import build
from galahad.config.settings import RunConfig
from galahad.experiment.plan import make_plan
from galahad.experiment.suites import suites_of
from galahad.records.schema import Episode
from galahad.run.world_cache import KEPT_WORLDS, WorldCache
from galahad.sim.noise import with_noise
from galahad.sim.world import perturb, start_episode
from galahad.tasks.libero_plus import KIND, VARIANT
from galahad.tasks.plus_assets import objects_of, plus_root, scenes_of

SEED, SIZE, DRAWS, VARIANTS = 7, 256, 48, 500
ALL_VARIANTS, TOLERANCE = 10_030, 0.15


def config_of(copy: str, *more: str) -> RunConfig:
    return compose(["experiment=libero_plus", f"task.folder={copy}", "policy=idle", *more])


def statistics(frames: np.ndarray, clean: np.ndarray) -> np.ndarray:
    """Over all frames: the mean, the spread, the distance from `clean`, and the mean gradient."""
    frames = frames.astype(float)
    gradient = np.mean([np.abs(np.diff(frames, axis=axis)).mean() for axis in (1, 2)])
    spread = frames.std(axis=(1, 2, 3)).mean()
    return np.array([frames.mean(), spread, np.abs(frames - clean).mean(), gradient])


def against_peer(copy: str, records: str) -> bool:
    config = config_of(copy, "env=libero", "task.prompts=published")
    plan, suites = make_plan(config), suites_of(config)
    prompts = json.loads(Path(records, "prompts.json").read_text())
    same = sum(each.instruction_A == prompts[each.tags[VARIANT]] for each in plan)
    print(f"Published prompts: {same} of {len(plan)} are equal.")
    worlds, counts, worst = WorldCache(build(config.sim, "sim"), 1), Counter[tuple[str, str]](), 0.0
    for episode in sorted(plan, key=lambda each: (each.tags[KIND] == "moved", each.task)):
        if not (path := Path(records, f"{episode.tags[VARIANT]}.npz")).is_file():
            continue
        assert episode.perturbation
        theirs, noise, kind = np.load(path), episode.perturbation.noise, episode.tags[KIND]
        with worlds.lend(suites[episode.suite].load(episode.task)) as open_world:
            world, states = open_world(), []
            world.use_collisions("native")  # As LIBERO-Plus has them on this MuJoCo.
            perturb(world, episode.perturbation.model_copy(update={"noise": None}))
            world.start(episode.trial, SEED, 0, episode.settle_action)
            for action in theirs["actions"]:
                world.step(action)
                states.append(world.state())
            frame = world.render("agentview", SIZE)
        counts[kind, "compared"] += 1
        counts[kind, "states"] += np.array_equal(states, theirs["states"])
        counts[kind, "pixels"] += np.array_equal(frame, theirs["frame"])
        gaps = np.abs(states - theirs["states"]).max(), (frame != theirs["frame"]).sum()
        print(f"{kind}: states differ by {gaps[0]}, and {gaps[1]} values of the frame. {path.stem}")
        if noise:
            steps = range(DRAWS if len(theirs["noisy"]) > 1 else 1)
            noisy = np.array([with_noise(frame, noise, "agentview", step) for step in steps])
            ours, peers = (statistics(each, frame) for each in (noisy, theirs["noisy"]))
            worst = max(worst, np.abs(ours / peers - 1).max())
            print(noise.kind, noise.strength, ours.round(2), "against", peers.round(2))
    kinds = sorted({kind for kind, _ in counts})
    for kind in kinds:
        print(kind, {what: counts[kind, what] for what in ("compared", "states", "pixels")})
    print(f"The statistics of noise differ by at most {worst:.1%}.")
    are_equal = all(count == counts[kind, "compared"] for (kind, _), count in counts.items())
    return bool(kinds) and are_equal and same == len(plan) and worst < TOLERANCE


def with_stand_ins(copy: str, folder: Path) -> str:
    """The copy with an empty model for each of its assets: enough to plan, and not to play."""
    root = plus_root(copy) or Path(copy)
    for name in ("benchmark", "bddl_files", "init_files", "envs"):
        (folder / name).symlink_to((root / name).resolve())
    for path in (*objects_of(root).values(), *(each.xml for each in scenes_of(root).values())):
        stand_in = folder / path.relative_to(root)
        stand_in.parent.mkdir(parents=True, exist_ok=True)
        stand_in.write_text("<mujoco/>")
    return str(folder)


def planning(copy: str) -> bool:
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        whole = config_of(with_stand_ins(copy, Path(folder)))
        for config in (compose(["experiment=steerability", "policy=idle"]), whole):
            began = time.process_time()
            count = len(make_plan(config))
            seconds.append(time.process_time() - began)
            print(f"{count:,} episodes in {seconds[-1]:.2f} s.")
    print(f"Ratio: {seconds[1] / seconds[0]:.2f}")
    return count == ALL_VARIANTS and seconds[1] <= 2 * seconds[0]


def memory(copy: str) -> bool:
    """Starts 500 variants of four base tasks in the plan's order, and draws every tenth."""
    config = config_of(copy, "task.suite=libero_goal", "env.settle_steps=1")
    plan, suites = make_plan(config), suites_of(config)
    tasks = dict(Counter(each.task for each in plan).most_common(4))
    chosen: list[Episode] = [each for each in plan if each.task in tasks][:VARIANTS]
    worlds, opened, peaks = WorldCache(build(config.sim, "sim"), KEPT_WORLDS), set(), []
    for episode in chosen:
        with worlds.lend(suites[episode.suite].load(episode.task)) as open_world:
            opened.add(world := open_world())
            start_episode(world, episode)
            if len(peaks) % 10 == 0:
                world.render("agentview", SIZE)
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
    print(f"{len(chosen)} variants on {len(opened)} worlds. Peak MB at each 100: {peaks[99::100]}")
    return len(opened) == len(tasks) and peaks[-1] < 1.1 * peaks[99]


if __name__ == "__main__":
    copy, check, *rest = sys.argv[1:]
    is_met = {"peer": against_peer, "planning": planning, "memory": memory}[check](copy, *rest)
    sys.exit(0 if is_met else "The check failed.")
