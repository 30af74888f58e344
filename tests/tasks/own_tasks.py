"""Small task files of the tests' own."""

import numpy as np

from galahad.tasks.init_states import as_torch_archive

PLACES = {"milk_1": (-0.1, -0.2), "butter_1": (0.1, -0.1), "basket_1": (0.0, 0.25)}
IN_BASKET = "(In {} basket_1_contain_region)"


def bddl(thing="milk", sentence=None, goal=None, milk="milk"):
    """Two groceries and a basket on the floor. `milk` is the category of milk_1."""
    regions = "\n".join(
        f"({name}_spot (:target floor) (:ranges (({x} {y} {x + 0.02:.2f} {y + 0.02:.2f}))))"
        for name, (x, y) in PLACES.items()
    )
    return f"""(define (problem LIBERO_Floor_Manipulation) (:domain robosuite)
    (:language {sentence or f"Put the {thing} in the basket"})
    (:regions {regions} (contain_region (:target basket_1)))
    (:fixtures floor - floor)
    (:objects milk_1 - {milk} butter_1 - butter basket_1 - basket)
    (:obj_of_interest {thing}_1)
    (:init {" ".join(f"(On {name} floor_{name}_spot)" for name in PLACES)})
    (:goal (And {goal or IN_BASKET.format(f"{thing}_1")})))
    """


def states(rows=2, shift=0.0):
    arm = [0, -0.16, 0, -2.44, 0, 2.23, 0.79, 0.02, -0.02]
    poses = [value for x, y in PLACES.values() for value in (x + shift, y, 0.08, 1, 0, 0, 0)]
    table = np.tile([0.0, *arm, *poses, *[0] * 27], (rows, 1))
    table[:, 11] += np.arange(rows) / 300
    return table


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_task(folder, name, text=None, rows=2):
    """With its init states beside it, unless `rows` is 0."""
    write(folder / f"{name}.bddl", text or bddl())
    if rows:
        write(folder / f"{name}.pruned_init", as_torch_archive(states(rows)))
    return folder
