"""Memory stays level over resets and task changes. Each case has a process of its own."""

import subprocess
import sys

import pytest

from tests.command import environment

pytestmark = pytest.mark.simulator

LAPS = """
import sys
import numpy as np
from galahad.bench.loops import peak_megabytes
from galahad.sim import simulators
from galahad.tasks.catalog import find_task

simulator, laps, pixels = getattr(simulators, sys.argv[1])(), int(sys.argv[2]), int(sys.argv[3])
tasks = [find_task("libero_object", "milk"), find_task("libero_goal", "turn_on_the_stove")]
for lap in range(laps):
    for task in tasks:
        world = simulator.open(task)
        for trial in range(10):
            world.start(trial, lap, 2, np.zeros(7))
            if pixels:
                world.render("wrist", 256)
        world.close()
    print(peak_megabytes())
"""
FURTHER_WORLDS = """
import mmap, pathlib, sys
import numpy as np
from galahad.sim.simulators import FastSimulator
from galahad.tasks.catalog import find_task

worlds = []
for name in sys.argv[2:]:
    worlds.append(FastSimulator().open(find_task("libero_object", name)))
    worlds[-1].start(len(worlds), 0, 2, np.zeros(7))
    if int(sys.argv[1]):
        worlds[-1].render("agentview", 256)
        worlds[-1].render("wrist", 256)
    print(int(pathlib.Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 1e6)
"""


@pytest.mark.parametrize(
    ("pixels", "names", "megabytes"),
    [(False, ["milk", "milk", "ketchup", "milk"], 40), (True, ["milk"] * 4, 80)],
)
@pytest.mark.long
def test_a_further_world_takes_little_memory(pixels, names, megabytes):
    command = [sys.executable, "-c", FURTHER_WORLDS, str(int(pixels)), *names]
    sizes = [float(line) for line in subprocess.check_output(command, env=environment()).split()]
    assert (sizes[-1] - sizes[0]) / (len(names) - 1) < megabytes, sizes


@pytest.mark.parametrize(
    ("name", "pixels", "allowance"),
    [
        ("FastSimulator", False, 10),
        pytest.param("FastSimulator", True, 50, marks=pytest.mark.long),
        pytest.param("StockSimulator", False, 200, marks=pytest.mark.long),
    ],
)
@pytest.mark.long
def test_100_resets_and_10_task_changes_add_no_memory(name, pixels, allowance):
    # A shell forks, so that the peak that it hands on is its own and not this process's.
    command = ["sh", "-c", '"$@"; exit', "sh", sys.executable, "-c", LAPS, name]
    output = subprocess.check_output([*command, "7", str(int(pixels))], env=environment())
    peaks = [float(line) for line in output.splitlines()]
    assert peaks[-1] - peaks[1] < allowance, peaks
