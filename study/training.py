"""Train each part of `tiny_vla` by itself: the eyes on true poses, and the head on actions."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from galahad.policies.tiny_vla.network import (
    STRIDE,
    KeypointDetector,
    Network,
    SceneEstimate,
    rotated,
)
from galahad.policies.tiny_vla.sentences import encode
from galahad.terminal import progress_bar
from study.demonstrator import NEAR
from study.lessons import Lessons
from study.wordings import trained_wordings

IMAGE_BATCH, STEP_BATCH = 32, 256
LEARNING_RATE = 4e-3
BORROWED = 2  # Sentences that a frame is taught with, besides its own.
SAME_PLACE = 0.015  # Metres: about a pixel of the fixed camera.
METRES_PER_ACTION = 0.012  # How far LIBERO's controller takes the hand for one action of 1.
HAND_NOISE, SCENE_NOISE = 0.01, 0.03  # Metres.
STATE_NOISE = (0, 0, 0, 0.02, 0.02, 0.02, 0.001, 0.001)  # Radians, then metres between fingers.
# About the errors of the eyes, which the head never meets in training.
TARGET_NOISE = (0.007, 0.006, 0.005, 0.08, 0.005)
LIFTED_NOISE = (0.025, 0.012, 0.015, 0.2, 0.01)
BASKET_NOISE, OFFSET_NOISE = 0.006, (0.003, 0.003, 0.008)


def train_agentview(network: Network, lessons: Lessons, steps: int) -> None:
    """Each frame is taught with its own sentence, and with some that were said in its scene.

    With its own alone, the eye learns to answer with whatever lies under the hand.
    """
    frames = lessons.agentview
    wordings = map(trained_wordings, lessons.sentences)
    sentences = torch.stack([torch.stack([encode(each) for each in same]) for same in wordings])
    lenders = lenders_of(lessons).float()
    weights = torch.tensor([1, 1, 1, 0.05, 1, 0.5, 0.5])  # The fourth is in radians.

    def loss() -> Tensor:
        rows = torch.randint(len(lenders), (IMAGE_BATCH,))
        borrowed = lenders[rows].multinomial(BORROWED, replacement=True)
        seen, said = rows.repeat(1 + BORROWED), torch.cat([rows, borrowed.T.flatten()])
        here, there = frames.steps[seen], frames.steps[said]
        truth = torch.cat([lessons.target[there], lessons.basket[here]], dim=1)
        body = lessons.target_body[there]
        truth[:, :3] += lessons.bodies[here, body] - lessons.bodies[there, body]
        spots = torch.stack([frames.spots[said, 0], frames.spots[seen, 1]], dim=1)
        heard = sentences[lessons.task[there], torch.randint_like(said, len(sentences[0]))]
        return _eye_loss(network.agentview, frames.images[rows], spots, truth, weights, heard)

    _fit(network.agentview, loss, steps, "the fixed camera's eye")


def lenders_of(lessons: Lessons) -> Tensor:
    """(frames, frames): whether the first shows the second's target where the second does."""
    steps = lessons.agentview.steps
    bodies, target, scene = lessons.bodies[steps], lessons.target_body[steps], lessons.scene[steps]
    apart = (bodies[:, target] - bodies[torch.arange(len(steps)), target]).norm(dim=2)
    return (scene[:, None] == scene) & (apart < SAME_PLACE)


def train_wrist(network: Network, lessons: Lessons, steps: int) -> None:
    frames = lessons.wrist
    state, target = lessons.state[frames.steps], lessons.target[frames.steps]
    truth = rotated(target[:, :3] - state[:, :3], -state[:, 3:6])  # In the hand's frame.
    images, weights = network.wrist.resized(frames.images.float()), torch.tensor([3, 3, 1])

    def loss() -> Tensor:
        rows = torch.randint(len(truth), (IMAGE_BATCH,))
        return _eye_loss(network.wrist, images[rows], frames.spots[rows], truth[rows], weights)

    _fit(network.wrist, loss, steps, "the wrist camera's eye")


def train_head(network: Network, lessons: Lessons, steps: int, mean: Tensor, std: Tensor) -> None:
    """`mean` and `std` are the action's. The network must have those of the state already."""
    size = network.head.out.out_features // len(mean)
    chunks, valid = chunks_of(lessons, size)
    weights = valid * torch.where(torch.arange(size) < size // 2, 1.0, 0.3)
    draw = partial(_draw_steps, lessons, chunks, valid[:, 0].nonzero()[:, 0])

    def loss() -> Tensor:
        rows, state, percept, actions = draw()
        normalized = (state - network.state_mean) / network.state_std
        chosen = network.head(normalized, state[:, :3], percept) * std + mean
        return ((chosen - actions).abs().mean(dim=2) * weights[rows]).sum() / weights[rows].sum()

    _fit(network.head, loss, steps, "the action head")


def chunks_of(lessons: Lessons, size: int) -> tuple[Tensor, Tensor]:
    """(n, size, 7) actions from each step on, and whether each is to be imitated.

    A chunk stops counting at its episode's end, and at the first action that was disturbed.
    """
    count = len(lessons.action)
    ahead = torch.arange(count)[:, None] + torch.arange(size)
    inside = ahead.clamp(max=count - 1)
    same_episode = (ahead < count) & (lessons.episode[inside] == lessons.episode[:, None])
    return lessons.action[inside], (same_episode & ~lessons.disturbed[inside]).cummin(dim=1).values


def _fit(part: nn.Module, loss: Callable[[], Tensor], steps: int, name: str) -> None:
    optimizer = torch.optim.AdamW(part.parameters(), LEARNING_RATE, weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, steps, pct_start=0.1)
    part.train()
    with progress_bar() as progress:
        for _ in progress.track(range(steps), description=f"Training {name}"):
            optimizer.zero_grad()
            loss().backward()
            optimizer.step()
            schedule.step()
    part.eval()


def _eye_loss(
    eye: KeypointDetector,
    images: Tensor,
    spots: Tensor,
    truth: Tensor,
    weights: Tensor,
    sentences: Tensor | None = None,
) -> Tensor:
    """`images` are from 0 to 255. They are repeated if there are more of the rest."""
    right, down = torch.randint(-STRIDE // 2, STRIDE // 2 + 1, (2,)).tolist()
    brightness = 1 + 0.03 * torch.randn(len(images), 1, 1, 1)
    features = eye.features(images.roll((right, down), dims=(3, 2)) * (brightness / 255))
    spots = spots.clamp(-1, 1)
    features = features.repeat(len(spots) // len(images), 1, 1)
    seen = eye.find(features, sentences, spots, (right, down))
    squares_away = (eye.centres_after((right, down)) - spots[:, :, None]).norm(dim=3) / eye.square
    wanted = (-2 * squares_away**2).softmax(dim=2)
    heatmap = -(wanted * seen.heatmaps.log_softmax(dim=2)).sum(dim=2).mean()
    spot = (seen.spots - spots).abs().mean() / eye.square
    return heatmap + 2 * spot + 20 * ((seen.values - truth).abs() * weights).sum(dim=1).mean()


def _draw_steps(
    lessons: Lessons, chunks: Tensor, usable: Tensor
) -> tuple[Tensor, Tensor, SceneEstimate, Tensor]:
    """Rows, with their states, what the eyes might say there, and their chunks.

    The hand is displaced, with the way back added to the chunk, and the whole scene is moved.
    """
    rows = usable[torch.randint(len(usable), (STEP_BATCH,))]
    state, target, actions = lessons.state[rows], lessons.target[rows], chunks[rows]
    lifted = lessons.lifted[rows, None]

    def noise(size: float | tuple[float, ...], count: int) -> Tensor:
        """Small in some rows and large in others."""
        return torch.tensor(size) * torch.randn(STEP_BATCH, count) * 2 * torch.rand(STEP_BATCH, 1)

    stray, moved = noise(HAND_NOISE, 3), noise((SCENE_NOISE, SCENE_NOISE, 0), 3)
    state += noise(STATE_NOISE, 8)
    state[:, :3] += stray + moved
    target[:, :3] += stray * lifted + moved
    shares = 0.7 ** torch.arange(actions.shape[1])
    actions[..., :3] -= stray[:, None] / METRES_PER_ACTION * (shares / shares.sum())[:, None]

    offset = target[:, :3] - state[:, :3]
    near = offset[:, :2].norm(dim=1) < NEAR
    # Far from the target, the wrist camera tells of some other object, or of nothing.
    others = offset[near][torch.randint(int(near.sum()), (STEP_BATCH,))]
    offset = torch.where(near[:, None], offset, others)
    percept = SceneEstimate(
        target + torch.where(lifted, noise(LIFTED_NOISE, 5), noise(TARGET_NOISE, 5)),
        lessons.basket[rows] + moved[:, :2] + noise(BASKET_NOISE, 2),
        offset + noise(OFFSET_NOISE, 3) * (1 + 10 * offset[:, 2:].abs()),
    )
    return rows, state, percept, actions.clamp(-1, 1)
