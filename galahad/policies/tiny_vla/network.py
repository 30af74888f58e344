"""The network: a keypoint detector for each camera, and a head that turns their output to actions.

Lengths are in metres. A spot is a place in an image, from -1 to 1 rightwards and downwards.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from galahad.policies.base import ACTION_SIZE
from galahad.policies.tiny_vla.sentences import SENTENCE_SIZE

STATE_SIZE = 8
STRIDE = 8  # Pixels to a square of the heatmap.
CHANNELS, KEY_SIZE = 48, 32
OUTPUT_UNIT = 0.1


class Keypoints(NamedTuple):
    heatmaps: Tensor  # (batch, points, squares) logits
    spots: Tensor  # (batch, points, 2)
    values: Tensor  # (batch, values) of all points, one after the other


@dataclass(frozen=True)
class SceneEstimate:
    """All that the head learns of the images and the sentence. Each is in the world frame."""

    target: Tensor  # (batch, 5): where to grasp it, the hand's yaw there, and its reach below that
    basket: Tensor  # (batch, 2): x and y
    offset: Tensor  # (batch, 3): from the hand to the grasp of whatever lies under it


def _convolution(inputs: int, outputs: int, kernel: int, stride: int, padding: int) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _mlp(inputs: int, width: int, outputs: int) -> nn.Module:
    hidden = (nn.Linear(inputs, width), nn.GELU(), nn.Linear(width, width), nn.GELU())
    return nn.Sequential(*hidden, nn.Linear(width, outputs))


class KeypointDetector(nn.Module):
    """Finds points in an image by a heatmap each, and reads some values off each point.

    A heatmap may go by the words, by the whole scene, by looks or by place. So nothing but the
    data decides whether it is the words that choose the target.
    """

    def __init__(self, size: int, values: tuple[int, ...], reads: bool) -> None:
        """`values` has the number of values of each point. One that `reads` gets a sentence."""
        super().__init__()
        self.size, side, points = size, size // STRIDE, len(values)
        self.stem = nn.Sequential(_convolution(3, 24, 4, 4, 0), _convolution(24, CHANNELS, 4, 2, 1))
        self.blocks = nn.ModuleList(_convolution(CHANNELS, CHANNELS, 3, 1, 1) for _ in range(2))
        self.keys = nn.Linear(CHANNELS, KEY_SIZE)
        self.places = nn.Parameter(0.5 * torch.randn(side * side, KEY_SIZE))
        self.scene = nn.Sequential(nn.BatchNorm1d(CHANNELS), nn.Linear(CHANNELS, points * KEY_SIZE))
        self.words = None
        if reads:
            self.words = nn.Sequential(
                nn.BatchNorm1d(SENTENCE_SIZE, affine=False),
                nn.Dropout(0.3),
                nn.Linear(SENTENCE_SIZE, points * KEY_SIZE),
            )
        self.nudges = nn.Linear(CHANNELS, 2)
        self.readers = nn.ModuleList(_mlp(2 + CHANNELS, 96, count) for count in values)
        self.square = 2 / side
        centres = (torch.arange(side) + 0.5) * self.square - 1
        self.register_buffer("centres", torch.cartesian_prod(centres, centres).flip(1))

    def forward(self, images: Tensor, sentences: Tensor | None = None) -> Keypoints:
        """`images` are (batch, 3, H, W) from 0 to 1, and `sentences` (batch, 384)."""
        return self.find(self.features(self.resized(images)), sentences)

    def features(self, images: Tensor) -> Tensor:
        """(batch, squares, channels)"""
        features = self.stem((images - 0.5).contiguous(memory_format=torch.channels_last))
        for block in self.blocks:
            features = features + block(features)
        return features.flatten(2).mT

    def find(
        self,
        features: Tensor,
        sentences: Tensor | None,
        true_spots: Tensor | None = None,
        shift: tuple[int, int] = (0, 0),
    ) -> Keypoints:
        """Training has it read at the `true_spots` and not at its heatmaps' peaks.

        It also moves the images by a `shift` in pixels, which is taken off the spots again.
        """
        queries = self.scene(features.mean(dim=1))
        if self.words is not None:
            queries = queries + self.words(sentences)
        keys = self.keys(features) + self.places
        heatmaps = queries.unflatten(1, (-1, KEY_SIZE)) @ keys.mT / KEY_SIZE**0.5

        centres = self.centres_after(shift)
        peaks = centres[heatmaps.argmax(dim=2)] if true_spots is None else true_spots
        # Only the peak's neighbours count: the mean of two objects is a place with neither.
        far = (centres - peaks[:, :, None]).abs().amax(dim=3) > 1.5 * self.square
        weights = heatmaps.masked_fill(far, -torch.inf).softmax(dim=2)
        spots = weights @ (centres + 0.2 * self.square * self.nudges(features))
        seen = torch.cat([8 * spots, 0.3 * weights @ features], dim=2)
        values = [read(seen[:, point]) for point, read in enumerate(self.readers)]
        return Keypoints(heatmaps, spots, OUTPUT_UNIT * torch.cat(values, dim=1))

    def resized(self, images: Tensor) -> Tensor:
        if images.shape[2:] == (self.size, self.size):
            return images
        return nn.functional.interpolate(images, self.size, mode="bilinear", antialias=True)

    def centres_after(self, shift: tuple[int, int]) -> Tensor:
        """(squares, 2): the spot of the unshifted image that each square of a heatmap shows."""
        return self.centres - self.centres.new_tensor(shift) * 2 / self.size


class Head(nn.Module):
    def __init__(self, chunk_size: int, width: int = 192, depth: int = 4) -> None:
        super().__init__()
        self.stem = nn.Linear(STATE_SIZE + 3 + 2 * 8, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU())
            for _ in range(depth)
        )
        self.out = nn.Linear(width, chunk_size * ACTION_SIZE)

    def forward(self, state: Tensor, hand: Tensor, scene: SceneEstimate) -> Tensor:
        """(batch, chunk_size, 7). It and `state` are normalized; `hand` is (batch, 3) metres."""
        ways = [scene.target[:, :3] - hand, scene.basket - hand[:, :2], scene.offset]
        way = torch.cat(ways, dim=1)
        shape = scene.target[:, 2:] * state.new_tensor([10, 1, 20])
        # Each way is given at two scales, for travel and for the last centimetres.
        hidden = self.stem(torch.cat([state, shape, 8 * way, (40 * way).tanh()], dim=1))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return self.out(hidden).unflatten(1, (-1, ACTION_SIZE))


class Network(nn.Module):
    def __init__(self, chunk_size: int) -> None:
        super().__init__()
        self.agentview = KeypointDetector(128, values=(5, 2), reads=True)
        self.wrist = KeypointDetector(64, values=(3,), reads=False)
        self.head = Head(chunk_size)
        # Of the training data. They bring the state back to the units that the detectors answer in.
        self.register_buffer("state_mean", torch.zeros(STATE_SIZE))
        self.register_buffer("state_std", torch.ones(STATE_SIZE))

    def forward(self, agentview: Tensor, wrist: Tensor, state: Tensor, sentences: Tensor) -> Tensor:
        pose = state * self.state_std + self.state_mean
        target, basket = self.agentview(agentview, sentences).values.split([5, 2], dim=1)
        offset = rotated(self.wrist(wrist).values, pose[:, 3:6])
        return self.head(state, pose[:, :3], SceneEstimate(target, basket, offset))


def rotated(vectors: Tensor, axis_angles: Tensor) -> Tensor:
    """Rodrigues' formula, for (batch, 3) of each."""
    angle = axis_angles.norm(dim=1, keepdim=True)
    axis = nn.functional.normalize(axis_angles, dim=1)
    along = axis * (axis * vectors).sum(dim=1, keepdim=True)
    return along + (vectors - along) * angle.cos() + axis.cross(vectors, dim=1) * angle.sin()
