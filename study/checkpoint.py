"""Train a network on one set of demonstrations, and save it as a lerobot checkpoint."""

import json
import tempfile
from pathlib import Path

import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.policies import make_pre_post_processors

from galahad.policies.tiny_vla.configuration_tiny_vla import AGENTVIEW, STATE, WRIST, TinyVLAConfig
from galahad.policies.tiny_vla.modeling_tiny_vla import TinyVLAPolicy
from study.design import TrainingSteps
from study.lessons import load_lessons
from study.training import train_agentview, train_head, train_wrist

ACTION = "action"


def train(runs: Path, data: Path, out: Path, steps: TrainingSteps) -> None:
    """`data` is the export of `runs`. `out` appears only when it is whole."""
    torch.set_num_threads(1)  # The weights would otherwise depend on the number of cores.
    torch.manual_seed(0)
    lessons = load_lessons(runs, data)
    exported = json.loads((data / "meta/stats.json").read_text())
    stats = {
        name: {each: torch.tensor(exported[name][each]) for each in ("mean", "std")}
        for name in (STATE, ACTION)
    }
    image = PolicyFeature(FeatureType.VISUAL, tuple(lessons.agentview.images.shape[1:]))
    state = PolicyFeature(FeatureType.STATE, tuple(lessons.state.shape[1:]))
    config = TinyVLAConfig(
        input_features={AGENTVIEW: image, WRIST: image, STATE: state},
        output_features={ACTION: PolicyFeature(FeatureType.ACTION, (lessons.action.shape[1],))},
        device="cpu",
        push_to_hub=False,
    )
    policy = TinyVLAPolicy(config)
    network = policy.network
    network.state_mean.copy_(stats[STATE]["mean"])
    network.state_std.copy_(stats[STATE]["std"])
    train_agentview(network, lessons, steps.agentview)
    train_wrist(network, lessons, steps.wrist)
    train_head(network, lessons, steps.head, stats[ACTION]["mean"], stats[ACTION]["std"])

    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        for part in (policy, *make_pre_post_processors(config, dataset_stats=stats)):
            part.save_pretrained(Path(scratch, out.name))
        Path(scratch, out.name).replace(out)
