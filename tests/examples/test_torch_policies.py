"""How a torch model in memory is recognised. `make test-extras` runs these."""

import pytest

from galahad.policies.base import Serving
from galahad.policies.in_memory import with_identity

pytestmark = pytest.mark.extras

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
