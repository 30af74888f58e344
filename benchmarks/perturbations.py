"""Draw a contact sheet of every kind and level, and time perturbed episodes against plain ones.

python benchmarks/perturbations.py SHEET.webp [SUITE TASK]
"""

import sys
from contextlib import closing

import numpy as np
from PIL import Image, ImageDraw

from galahad.bench.comparison import workload
from galahad.bench.loops import OurLoop
from galahad.experiment.plan import make_plan
from galahad.records.schema import Episode
from galahad.sim.simulators import FastSimulator
from galahad.sim.world import start_episode
from galahad.tasks.catalog import find_task

KINDS = ("camera", "light", "texture", "noise", "robot")
SIZE, TRIALS, STEPS = 128, 3, 150


def episodes(suite: str, task: str, kind: str, level: int) -> list[Episode]:
    options = f"perturb={kind}", f"perturb.level={level}"
    return make_plan(workload(suite, task, TRIALS, STEPS, *options))


def contact_sheet(suite: str, task: str) -> Image.Image:
    sheet = Image.new("RGB", (6 * SIZE, len(KINDS) * SIZE))
    with closing(FastSimulator().open(find_task(suite, task))) as world:
        for row, kind in enumerate(KINDS):
            for level in range(6):
                start_episode(world, episodes(suite, task, kind, level)[0])
                tile = Image.fromarray(world.render("agentview", 2 * SIZE)[::-1]).reduce(2)
                label = f"{kind} {level}"
                ImageDraw.Draw(tile).text((4, SIZE - 16), label, stroke_width=2, stroke_fill=0)
                sheet.paste(tile, (level * SIZE, row * SIZE))
    return sheet


def print_ratios(suite: str, task: str) -> None:
    """CPU time at level 5, for the same actions, with both cameras read at each query."""
    loop = OurLoop(workload(suite, task, TRIALS, STEPS), "cpu")
    plans = {"none": episodes(suite, task, "camera", 0)}
    plans |= {kind: episodes(suite, task, kind, 5) for kind in KINDS}
    actions = [loop.choose_actions(each) for each in plans["none"]]
    loop.play(plans["none"][0], actions[0][:10], pixels=True)  # It opens the renderer.
    seconds = np.zeros(len(plans))
    for trial in range(TRIALS):
        seconds += [loop.play(plan[trial], actions[trial], True).seconds for plan in plans.values()]
    for kind, total in zip(plans, seconds, strict=True):
        print(f"{kind:8} {total / TRIALS:.2f} s  x{total / seconds[0]:.2f}")


if __name__ == "__main__":
    suite, task = sys.argv[2:] or ("libero_goal", "put_the_bowl_on_the_plate")
    contact_sheet(suite, task).save(sys.argv[1], quality=70)
    print_ratios(suite, task)
