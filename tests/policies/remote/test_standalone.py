"""The server in one file, as `galahad scaffold` writes it and a user fills it in."""

import ast
import contextlib
import os
import re
import subprocess
import sys

import numpy as np
import pytest

from galahad.cli.main import dispatch
from galahad.errors import FatalError, GalahadError, InputError
from galahad.policies.base import Swap
from tests.policies.remote.support import MadeUpObservation, prepared, started

pytestmark = pytest.mark.slow
ACT = """
    if observation.instruction == "fail":
        raise RuntimeError("no such thing")
    observation.memory["calls"] = observation.memory.get("calls", 0) + 1
    swaps = [event["step"] for event in observation.events if event["flush"]]
    pixels = observation.agentview[0, 0, 0] - 0.5 * observation.wrist[0, 0, 0]
    inputs = pixels + observation.state[0]
    told = [len(observation.instruction), sum(swaps), observation.seed, observation.memory["calls"]]
    return np.tile([*told, inputs, np.random.rand(), random.random()], (observation.chunk_size, 1))
"""


@contextlib.contextmanager
def scaffolded(folder, python=sys.executable, **variables):
    """Yields the port."""
    file = folder / "mine.py"
    assert dispatch(["scaffold", str(file)]) == 0
    file.write_text(re.sub(r"    raise NotImplementedError.*\n", ACT, file.read_text()))
    command, env = [python, "-I", file, "--port=0"], os.environ | variables
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        try:
            process.stdout.readline()
            yield int(re.search(r"policy\.port=(\d+)", process.stdout.readline())[1])
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    python = os.environ.get("STANDALONE_PYTHON", sys.executable)
    with scaffolded(tmp_path_factory.mktemp("server"), python) as port:
        yield port


def test_it_gets_the_inputs_the_seed_and_each_swap_once(port):
    seen = MadeUpObservation("first")
    client = started("openpi", port, seed=11)
    rows = [client.act(seen)[0]]
    client.notify(Swap(3, "the second", flush=True))
    rows += [client.act(MadeUpObservation("the second", step))[0] for step in (3, 8)]
    client.end_episode()
    assert np.array(rows)[:, :4].tolist() == [[5, 0, 11, 1], [10, 3, 11, 2], [10, 0, 11, 3]]
    pixels = [float(seen.image(camera)[0, 0, 0]) for camera in ("agentview", "wrist")]
    assert rows[0][4] == pixels[0] - 0.5 * pixels[1] + seen.state[0]
    assert len({row[5] for row in rows}) == 3


def test_an_episode_is_the_same_alone_and_among_others(port):
    client, serving = prepared("openpi", port)

    def play(*seeds):
        for slot, seed in enumerate(seeds):
            client.for_slot(slot).reset(seed)
        return np.array(
            [
                [
                    client.for_slot(slot).act(MadeUpObservation(step=step))
                    for slot in range(len(seeds))
                ]
                for step in (0, 5)
            ]
        )

    alone, together = play(1), play(2, 1)
    client.close()
    assert np.array_equal(alone[:, 0], together[:, 1])
    assert (together[:, 0, :, 5:] != together[:, 1, :, 5:]).all()
    assert serving.record["seeded"] and client.traits.reproducible and not serving.caveats


def test_an_exception_is_that_episodes_error(port):
    client = started("openpi", port)
    with pytest.raises(GalahadError, match="RuntimeError: no such thing"):
        client.act(MadeUpObservation("fail"))
    client.end_episode()
    client.reset(0)
    assert client.act(MadeUpObservation()).shape == (5, 7)
    client.end_episode()


def test_it_asks_for_the_key_that_it_was_started_with(tmp_path, monkeypatch):
    with scaffolded(tmp_path, OPENPI_API_KEY="hush") as port:
        with pytest.raises(FatalError, match="401"):
            prepared("openpi", port)
        monkeypatch.setenv("OPENPI_API_KEY", "hush")
        prepared("openpi", port)


def test_the_file_is_python_3_8_with_three_packages_and_replaces_nothing(tmp_path):
    file = tmp_path / "mine.py"
    dispatch(["scaffold", str(file)])
    nodes = list(ast.walk(ast.parse(file.read_text(), feature_version=(3, 8))))
    modules = [node.names[0].name for node in nodes if isinstance(node, ast.Import)]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    packages = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names
    assert packages == {"numpy", "msgpack", "websockets"}
    with pytest.raises(InputError, match="exists"):
        dispatch(["scaffold", str(file)])
