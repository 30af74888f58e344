"""What a policy gets under each contract: from galahad, and from unmodified LIBERO alone."""

import io
import re
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image
from scipy import ndimage

TASK = "pick_up_the_milk_and_place_it_in_the_basket"
REPLY = [0.25, -0.5, 0.125, 0.0, 0.25, 0.0, 0.25]
OPEN = [0.0] * 6 + [-1.0]


def as_openpi(image):
    return np.array(Image.fromarray(image).resize((224, 224), Image.Resampling.BILINEAR))


def as_openvla(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=95)
    offsets = (np.arange(256) + 0.5) * 224 / 256 - (np.arange(224)[:, None] + 0.5)
    weights = np.sinc(offsets) * np.sinc(offsets / 3) * (abs(offsets) < 3)
    weights /= weights.sum(axis=1, keepdims=True)
    channels = np.array(Image.open(file), float).transpose(2, 0, 1)
    resized = (weights @ channels @ weights.T).round().clip(0, 255)
    points = 223 * (0.5 + 0.9**0.5 * np.linspace(-0.5, 0.5, 224))
    grid = np.meshgrid(points, points, indexing="ij")
    cropped = np.dstack([ndimage.map_coordinates(each, grid, order=1) for each in resized])
    return (cropped / 255 * 255.5).astype(np.uint8)


# Overrides; then the render size, what follows the half turn, settling, chunk, gripper, language.
CASES = {
    "galahad": ([], 256, np.array, [[0.0] * 7] * 50, 10, 0.25, "bddl"),
    "openpi": ([], 256, as_openpi, [OPEN] * 10, 5, 0.25, "file"),
    "openvla": ([], 256, as_openvla, [OPEN] * 10, 8, 1.0, "file"),
    "lerobot": (["env.chunk_size=3"], 360, np.array, [OPEN] * 10, 3, 0.25, "file"),
    "vla_eval": (
        ["env.chunk_size=2", "env.render_size=48", "env.flip=vertical", "env.settle_steps=4"],
        *(48, np.fliplr, [OPEN] * 4, 2, 0.25, "file"),
    ),
}


def from_galahad():
    """Each case's second query, which follows the settling and one chunk; and the env seed."""
    from galahad.config.compose import compose
    from tests.policies.remote.episodes import first_episode
    from tests.policies.remote.spies import OpenpiSpy

    queries = {}
    for name, (overrides, _, _, _, chunk, _, _) in CASES.items():
        with OpenpiSpy(lambda spy, to: spy.reply(to, [REPLY] * 10)) as spy:
            run = [f"env={name}", *overrides, f"env.max_steps={chunk + 1}", "swap=none"]
            config = compose([*run, "policy=openpi", f"policy.port={spy.port}", "task.names=milk"])
            record, _ = first_episode(config, real=True)
        _, query = spy.queries
        queries[name] = query.agentview, query.wrist, query.state, query.sentence
    return queries, record.meta.env_seed


def from_libero(env_seed):
    from galahad.tasks.installation import import_libero_envs

    envs = import_libero_envs()
    from libero.libero import benchmark
    from robosuite.utils.binding_utils import MjSim
    from robosuite.utils.transform_utils import quat2axisangle

    suite = benchmark.get_benchmark_dict()["libero_object"]()
    index = suite.get_task_names().index(TASK)
    bddl = suite.get_task_bddl_file_path(index)
    sentences = {"file": suite.get_task(index).language, "bddl": bddl_sentence(bddl)}

    # One env serves every size, and LIBERO renders only the last step, which saves a minute.
    real_render, size = MjSim.render, None
    frames = {}

    def render(sim, camera_name, width, height, **options):
        if size is not None:
            frames[camera_name] = real_render(sim, size, size, camera_name=camera_name, **options)
        return np.zeros((height, width, 3), np.uint8)

    queries = {}
    with mock.patch.object(MjSim, "render", render):
        env = envs.OffScreenRenderEnv(bddl_file_name=bddl)
        for name, (_, pixels, finish, settling, chunk, gripper, language) in CASES.items():
            size = None
            env.seed(env_seed)
            env.reset()
            env.set_init_state(suite.get_task_init_states(index)[0])
            *actions, last = [*settling, *[[*REPLY[:6], gripper]] * chunk]
            for action in actions:
                env.step(action)
            size = pixels
            seen = env.step(last)[0]
            rotation = quat2axisangle(seen["robot0_eef_quat"])
            state = np.concatenate([seen["robot0_eef_pos"], rotation, seen["robot0_gripper_qpos"]])
            cameras = "agentview", "robot0_eye_in_hand"
            images = [finish(frames[camera][::-1, ::-1]) for camera in cameras]
            queries[name] = *images, state, sentences[language]
        env.close()
    return queries


def bddl_sentence(path):
    return " ".join(re.search(r"\(:language([^)]*)\)", Path(path).read_text())[1].split())
