"""galahad beside lerobot's own evaluation loop.

Every type is shown made-up observations. SmolVLA also plays on lerobot's LIBERO env.
"""

import numpy as np
import pytest

pytest.importorskip("lerobot.policies")  # On collection: its triton crashes after a GL context.

import gymnasium
import torch
from lerobot.configs import FeatureType, PolicyFeature, PreTrainedConfig
from lerobot.envs.configs import LiberoEnvConfig
from lerobot.envs.factory import make_env, make_env_pre_post_processors
from lerobot.policies import get_policy_class, make_policy, make_pre_post_processors
from lerobot.scripts.lerobot_eval import descriptor_features, rollout

import galahad
from galahad.errors import InputError
from galahad.records.hashing import derive_seed
from galahad.records.run import Run
from galahad.tasks.installation import import_libero_envs
from tests.policies.lerobot import checkpoints, other_types, serving

pytestmark = [pytest.mark.long, pytest.mark.slow, pytest.mark.extras]

STEPS, MILK_TASK_ID = 13, 7
NUMBERED = [f"observation.images.camera{number}" for number in (1, 2, 3)]
ROUNDING = 1e-4
"""lerobot turns the quaternion into an axis-angle in float32, and galahad in float64."""

CASES = {
    "act": checkpoints.save_act,
    "act_ensembled": lambda folder: checkpoints.save_act(
        folder, n_action_steps=1, temporal_ensemble_coeff=0.01
    ),
    "diffusion": checkpoints.save_diffusion,
    "vqbet": checkpoints.save_vqbet,
    "smolvla": checkpoints.save_smolvla,
    "smolvla_empty_camera": lambda folder: checkpoints.save_smolvla(
        folder, cameras=NUMBERED, empty_cameras=1
    ),
    "smolvla_lora": lambda folder: checkpoints.save_adapter(
        checkpoints.save_smolvla(folder / "base"), folder / "lora", ["action_out_proj"]
    ),
    "pi0": lambda folder: checkpoints.save_pi("pi0", folder),
    "pi05": lambda folder: checkpoints.save_pi("pi05", folder),
    "xvla": lambda folder: checkpoints.drop_image_steps(checkpoints.save_xvla(folder)),
    "multi_task_dit": other_types.save_multi_task_dit,
    "evo1": other_types.save_evo1,
    "cosmos3_nano": lambda folder: other_types.save_cosmos3("cosmos3_nano", folder),
    "cosmos3_edge": lambda folder: other_types.save_cosmos3("cosmos3_edge", folder),
    "longwam": other_types.save_longwam,
    "fastwam": other_types.save_fastwam,
    "vla_jepa": other_types.save_vla_jepa,
    "lingbot_va": other_types.save_lingbot_va,
}
UNBATCHED = ("act_ensembled", "fastwam", "lingbot_va", "longwam", "multi_task_dit")


class MadeUpEnv(gymnasium.Env):
    """Shows `serving.observe(step)`, whatever the actions."""

    task = task_description = serving.MILK
    _max_episode_steps = STEPS
    action_space = gymnasium.spaces.Box(-np.inf, np.inf, (7,))

    def __init__(self, names):
        self.names = [name.rpartition(".")[2] for name in names]
        image = gymnasium.spaces.Box(0, 255, (64, 64, 3), np.uint8)
        self.observation_space = gymnasium.spaces.Dict(
            pixels=gymnasium.spaces.Dict(dict.fromkeys(self.names, image)),
            agent_pos=gymnasium.spaces.Box(-np.inf, np.inf, (8,), np.float64),
        )

    def reset(self, seed=None, options=None):
        self.steps = -1
        return self.step(None)[0], {}

    def step(self, action):
        self.steps += 1
        seen = serving.observe(self.steps)
        pixels = dict(zip(self.names, map(seen.image, ("agentview", "wrist")), strict=True))
        return {"pixels": pixels, "agent_pos": seen.state}, 0.0, False, False, {}


def in_lerobot(folder, env, env_config, policy_seed=0, env_seed=0):
    """As `lerobot-eval` sets it up. Its one stream of noise is seeded at each step, as ours is."""
    config = PreTrainedConfig.from_pretrained(folder)
    config.pretrained_path = folder
    policy = make_policy(config, env_cfg=env_config).eval()
    seeds = (derive_seed(policy_seed, step) for step in range(STEPS + 1))
    played = rollout(
        env,
        policy,
        *make_env_pre_post_processors(env_config, config),
        *make_pre_post_processors(config, folder),
        seeds=[env_seed],
        render_callback=lambda env: torch.manual_seed(next(seeds)),
    )
    env.close()
    return played["action"][0].numpy()


def record_inputs(folder, monkeypatch):
    """The tensors and the sentence of each later call on the model."""
    owner = get_policy_class(PreTrainedConfig.from_pretrained(folder).type)
    calls, select = [], owner.select_action

    def recorded(self, batch):
        tensors = {key: each.clone() for key, each in batch.items() if torch.is_tensor(each)}
        calls.append(tensors | {"task": batch["task"]})
        return select(self, batch)

    monkeypatch.setattr(owner, "select_action", recorded)
    return calls


def holds_only(ours, theirs):
    """lerobot also hands over a camera that the checkpoint doesn't read."""
    return ours["task"] == theirs["task"] and all(
        torch.allclose(value.double(), theirs[key].double(), atol=ROUNDING, rtol=0)
        for key, value in ours.items()
        if key != "task"
    )


def assert_same(case, ours, theirs):
    print(f"{case}: largest difference {np.abs(ours - theirs).max():.1e}")
    assert ours.shape == (STEPS, 7) and np.ptp(ours, axis=0).max() > 100 * ROUNDING
    np.testing.assert_allclose(ours, theirs, atol=ROUNDING, rtol=0)


def control_of(case):
    return "absolute" if case == "xvla" else "delta"


@pytest.mark.parametrize("case", CASES)
def test_the_same_seed_and_observations_give_the_same_actions(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if case.startswith("pi0"):
        checkpoints.shrink_paligemma(case, monkeypatch)
    if case == "fastwam":
        other_types.shrink_wan_vae(tmp_path / "wan", monkeypatch)
    folder = CASES[case](tmp_path / "checkpoint")
    names, settings = checkpoints.CAMERAS, {}
    if case == "smolvla_empty_camera":
        names = NUMBERED[:2]
        settings = {"cameras": {"agentview": names[0], "wrist": names[1]}}

    policy, served = serving.prepare(folder, env={"control": control_of(case)}, **settings)
    calls, ours = record_inputs(folder, monkeypatch), []
    while len(ours) < STEPS:
        ours.extend(policy.act(serving.observe(len(ours))))
    our_calls = len(calls)

    env_config = LiberoEnvConfig()
    env_config.features = dict.fromkeys(names, PolicyFeature(FeatureType.VISUAL, (64, 64, 3)))
    env = gymnasium.vector.SyncVectorEnv([lambda: MadeUpEnv(names)])
    assert_same(case, np.array(ours[:STEPS]), in_lerobot(folder, env, env_config))
    # Random weights may hardly react to an image, so the first inputs are compared too.
    assert holds_only(calls[0], calls[our_calls])
    assert ("one episode at a time" in "".join(served.log)) == (case in UNBATCHED)


def test_lawam_is_refused_on_a_cpu_before_any_episode(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="can't act on LIBERO's inputs"):
        serving.prepare(other_types.save_lawam(tmp_path / "checkpoint"))


@pytest.fixture(scope="module")
def evaluator():
    scene = {"task.names": ["milk"], "env.max_steps": STEPS, "env.render_size": 64}
    run = {"env": "lerobot", "normalizer": "saved_processors", "swap": "none", "audit": "none"}
    with galahad.Evaluator(run | scene) as warm:
        yield warm


def first_init_state(path):
    """Our LIBERO package keeps each file as .npz."""
    (states,) = np.load(f"{path}.npz").values()
    return states[:1]


@pytest.mark.simulator
def test_the_same_seed_and_scene_give_the_same_actions(evaluator, tmp_path, monkeypatch):
    folder = checkpoints.save_smolvla(tmp_path / "checkpoint")
    run = Run(evaluator.run(serving.make_policy(folder), out=tmp_path / "run").folder)
    (episode,) = run.manifest.plan

    import_libero_envs()
    monkeypatch.setattr("lerobot.sim.integrations.libero._load_initial_states", first_init_state)
    env_config = LiberoEnvConfig(
        task="libero_object",
        task_ids=[MILK_TASK_ID],
        episode_length=STEPS,
        observation_height=64,
        observation_width=64,
    )
    env = make_env(env_config)["libero_object"][MILK_TASK_ID]
    env_config.features = descriptor_features(env.descriptor)
    theirs = in_lerobot(folder, env, env_config, episode.policy_seed, episode.env_seed)
    assert_same("smolvla in LIBERO", run.trace(episode.episode_id).actions, theirs)
