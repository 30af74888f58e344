"""Train `word_mlp` on an exported data set, held in memory, and save it with its processors."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import datasets
import torch
from lerobot.configs import FeatureType
from lerobot.datasets import LeRobotDataset
from lerobot.policies import make_pre_post_processors
from lerobot.utils.feature_utils import dataset_to_policy_features
from torch import Tensor

from galahad.terminal import progress_bar
from study.network import WordMLPConfig
from study.network.modeling_word_mlp import WordMLPPolicy, words_of

STATE, OBJECTS, ACTION = "observation.state", "observation.environment_state", "action"
BATCH_SIZE = 256
HAND_NOISE = 0.015  # Metres.
OBJECT_NOISE = 0.005
STATE_NOISE = (0, 0, 0, 0.02, 0.02, 0.02, 0.001, 0.001)  # Radians, then metres between fingers.
METRES_PER_ACTION = 0.012  # How far LIBERO's controller takes the hand for one action of 1.


@dataclass(frozen=True)
class Frames:
    """Each frame with the chunk of actions that follows it."""

    state: Tensor  # (n, 8)
    objects: Tensor  # (n, slots, 4)
    carried: Tensor  # (n, slots) bool: off the floor
    actions: Tensor  # (n, chunk, 7)
    is_pad: Tensor  # (n, chunk) bool: past the episode's end, or under another instruction
    tasks: list[str]


def train(data: Path, out: Path, seed: int, steps: int) -> None:
    """`out` appears only when it is whole."""
    torch.set_num_threads(1)  # The weights would otherwise depend on the number of cores.
    torch.manual_seed(seed)
    datasets.disable_progress_bars()
    dataset = LeRobotDataset("galahad/export", root=data, video_backend="pyav")
    config = _config(dataset.meta)
    frames = load_frames(dataset, config.chunk_size)
    policy = WordMLPPolicy(config)
    pre, post = make_pre_post_processors(config, dataset_stats=dataset.meta.stats)
    preset = config.get_optimizer_preset()
    optimizer = preset.build(policy.get_optim_params())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, preset.lr, steps, pct_start=0.1)
    with progress_bar() as progress:
        for _ in progress.track(range(steps), description=f"Training {out.name}"):
            optimizer.zero_grad()
            policy(pre(_draw_batch(frames)))[0].backward()
            optimizer.step()
            schedule.step()

    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        for part in (policy, pre, post):
            part.save_pretrained(Path(scratch, out.name))
        Path(scratch, out.name).replace(out)


def _config(meta: Any) -> WordMLPConfig:
    features = dataset_to_policy_features(meta.features)
    return WordMLPConfig(
        input_features={
            name: each for name, each in features.items() if each.type is not FeatureType.ACTION
        },
        output_features={ACTION: features[ACTION]},
        vocabulary=sorted({word for task in meta.tasks.index for word in words_of(task)}),
        device="cpu",
        push_to_hub=False,
    )


def load_frames(dataset: Any, chunk_size: int) -> Frames:
    table = dataset.hf_dataset.with_format("torch")[:]
    index = torch.arange(len(table[ACTION]))
    ahead = index[:, None] + torch.arange(chunk_size)
    is_pad = ahead > index[-1]
    ahead = ahead.clamp(max=index[-1])
    for column in (table["episode_index"], table["task_index"]):
        is_pad |= column[ahead] != column[:, None]
    objects = table[OBJECTS].unflatten(1, (-1, 4))
    rise = objects[..., 2] - objects[index - table["frame_index"], :, 2]
    tasks = dataset.meta.tasks.index[table["task_index"].numpy()].tolist()
    return Frames(table[STATE], objects, rise > 0.01, table[ACTION][ahead], is_pad, tasks)


def _draw_batch(frames: Frames) -> dict[str, Any]:
    """The demonstrator never strays, so the hand is displaced here, and the way back is added.

    Objects are jittered, or the basket's exact place would tell which demonstration this is.
    """
    rows = torch.randint(len(frames.state), (BATCH_SIZE,))
    state, objects, actions = frames.state[rows], frames.objects[rows], frames.actions[rows]
    offset = HAND_NOISE * torch.randn(BATCH_SIZE, 1, 3) * 2 * torch.rand(BATCH_SIZE, 1, 1)
    state += torch.tensor(STATE_NOISE) * torch.randn_like(state)
    state[:, :3] += offset[:, 0]
    objects[..., :3] += offset * frames.carried[rows, :, None]
    objects[..., :3] += OBJECT_NOISE * torch.randn_like(objects[..., :3]) * objects[..., 3:]
    shares = 0.75 ** torch.arange(actions.shape[1])
    actions[..., :3] -= offset / METRES_PER_ACTION * (shares / shares.sum())[:, None]
    return {
        STATE: state,
        OBJECTS: objects.flatten(1),
        ACTION: actions,
        "action_is_pad": frames.is_pad[rows],
        "task": [frames.tasks[row] for row in rows.tolist()],
    }
