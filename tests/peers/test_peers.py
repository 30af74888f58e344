"""Other projects' own code on loopback, each in its own environment. See benchmarks/peers.sh."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from galahad.errors import GalahadError
from galahad.sim.transforms import axis_angle
from tests.command import DEMO_CELL, ROOT, galahad, rows_of, run_into
from tests.policies.remote.served import serving
from tests.policies.remote.stateful import Stateful
from tests.policies.remote.support import MadeUpObservation, option, started

pytestmark = pytest.mark.long
HERE = Path(__file__).parent
CAMERAS = "agentview", "wrist"


def peer(environment, script, *arguments):
    python = Path(os.environ.get("PEERS", ROOT / ".venv-peers")) / environment / "bin/python"
    assert python.exists(), f"{python} is missing. Run: make measure NAME=peers"
    return [python, HERE / script, *map(str, arguments)]


@pytest.fixture(scope="module")
def vla_eval_port():
    command = peer("vla-eval", "vla_eval_server.py")
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield int(server.stdout.readline())
        finally:
            server.terminate()


def test_vla_evals_server_answers_our_client_as_it_does_its_own(vla_eval_port, tmp_path):
    quat, prompts = np.array([np.sin(2), 0, 0, np.cos(2)]), ["first"] * 3 + ["the second"] * 12
    state = np.concatenate([np.zeros(3), axis_angle(quat), np.zeros(2)])
    images = {camera: MadeUpObservation().image(camera) for camera in CAMERAS}
    files = tmp_path / "in.npz", tmp_path / "out.npy"
    np.savez(files[0], quat=quat, prompts=prompts, **images)
    subprocess.run(peer("vla-eval", "vla_eval_client.py", vla_eval_port, *files), check=True)

    client = started("vla_eval", vla_eval_port)
    ours = [client.act(MadeUpObservation(prompt, state=state))[0] for prompt in prompts]
    client.end_episode()
    np.testing.assert_allclose(ours, np.load(files[1]), rtol=1e-6)


def test_a_failed_start_on_vla_evals_server_is_an_error(vla_eval_port):
    client = started("vla_eval", vla_eval_port)
    with pytest.raises(GalahadError, match=r"episode_start_failed.*no such task"):
        client.act(MadeUpObservation("fail to start"))
    client.end_episode()


@pytest.mark.parametrize(("queue", "effective"), [("flush", 12), ("drain", 20)])
def test_a_swap_lands_on_vla_evals_server_when_the_row_says(
    vla_eval_port, tmp_path, queue, effective
):
    client = "policy=vla_eval", f"policy.port={vla_eval_port}", "policy.server_queue=10"
    run_into(tmp_path, *client, *DEMO_CELL, f"swap.queue={queue}", "env.max_steps=22")
    [row] = rows_of(tmp_path)
    lengths = np.load(tmp_path / "episodes" / row["episode_id"] / "actions.npy")[:, 0] * 1024
    first, second = len(row["instruction_A"]), len(row["instruction_B"])
    assert first != second and list(lengths) == [first] * effective + [second] * (22 - effective)
    assert row["swap_step_effective"] == effective


def test_openpis_client_gets_from_our_server_what_the_policy_gives_in_process(tmp_path):
    raw, prompts = MadeUpObservation(size=256), ["first", "first"]
    files = tmp_path / "in.npz", tmp_path / "out.npz"
    frames = {camera: raw.image(camera) for camera in CAMERAS}
    np.savez(files[0], state=raw.state, prompts=prompts, **frames)
    with serving(env="openpi", api_key="peer-key") as port:
        subprocess.run(peer("openpi-client", "openpi_client_run.py", port, *files), check=True)

    contract, policy, theirs = option("env", "openpi"), Stateful(), np.load(files[1])
    seen = MadeUpObservation("first")
    seen.image = lambda camera: contract.image(frames[camera])
    policy.reset(7)
    assert np.array_equal(theirs["image"], seen.image("agentview"))
    assert np.array_equal(theirs["actions"], [policy.act(seen) for _ in prompts])
    assert theirs["policy"] == "stateful" and "has no 'prompt'" in str(theirs["error"])


def test_openvlas_images_differ_from_tensorflows_by_its_jpeg_decoder_alone(tmp_path):
    galahad("doctor", *DEMO_CELL, "env.flip=none", "--no-queries", "--out", tmp_path)
    frames = [np.array(Image.open(tmp_path / f"{camera}.png")) for camera in CAMERAS]
    files = tmp_path / "in.npy", tmp_path / "out.npz"
    np.save(files[0], frames)
    subprocess.run(peer("tensorflow-cpu", "tensorflow_image.py", *files), check=True)

    ours = np.array([option("env", "openvla").image(frame) for frame in frames], int)
    gaps = {name: abs(ours - theirs) for name, theirs in np.load(files[1]).items()}
    print({name: (gap.mean(), gap.max()) for name, gap in gaps.items()})
    assert gaps["exact_decoder"].max() <= 1 and gaps["exact_decoder"].mean() < 0.002
    assert gaps["default"].mean() < 1.5
    fast = np.array([option("env", "openvla_base").image(frame) for frame in frames], int)
    gap = abs(fast - np.load(files[1])["default"])
    print("openvla_base", gap.mean(), gap.max())
    assert gap.max() <= 1 and gap.mean() < 0.002
