"""How a torch model in memory is recognised. `make test-extras` runs these."""

import pytest

import galahad
from galahad.policies.base import Serving
from galahad.policies.in_memory import with_identity
from tests.api.test_evaluate import FAKE, OPTIONS

torch = pytest.importorskip("torch")


class Net(torch.nn.Module):
    def __init__(self, noise=0.0):
        super().__init__()
        self.layer, self.noise = torch.nn.Linear(8, 7).to(torch.bfloat16), noise

    def act(self, observation):
        action = self.layer(torch.tensor(observation.state).to(torch.bfloat16))
        return action + self.noise * torch.randn(7) if self.noise else action


def test_equal_tensors_are_not_taken_for_one_policy():
    net = Net()
    first, second = (with_identity(Serving(), net).record["weights"] for _ in range(2))
    assert first != second and first.startswith("unknown:")


def test_torchs_generator_is_drawn_from_by_the_model_alone(tmp_path):
    plain, noisy = Net(), Net(noise=0.1)
    with galahad.Evaluator(FAKE, tmp_path, **OPTIONS) as evaluator:
        state = torch.get_rng_state()
        episodes = evaluator.run(plain).episodes
        assert set(episodes.status) == {"ok"} and episodes.reproducible.all()
        assert torch.equal(state, torch.get_rng_state())
        assert not evaluator.run(noisy).episodes.reproducible.any()
