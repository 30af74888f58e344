"""How a torch model in memory is recognised. `make test-extras` runs these."""

import functools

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


class Wrapper:
    def __init__(self, net):
        self.parts = {"net": net}

    def act(self, observation):
        return self.parts["net"].act(observation)


def weights(policy):
    return with_identity(Serving(), policy).record["weights"]


def test_the_fingerprint_follows_the_weights_however_they_are_held():
    net = Net()
    forms = [net, net.act, Wrapper(net), lambda o: net.act(o), functools.partial(Net.act, net)]
    (before,) = set(map(weights, forms))
    with torch.no_grad():
        net.layer.bias[0] += 1
    (after,) = set(map(weights, forms))
    assert before != after and after.startswith("sha256:")
    assert weights(lambda observation: None).startswith("unknown:")


HEAD = torch.nn.Linear(2, 2)


class UsesAGlobal(Net):
    def act(self, observation):
        return sum(HEAD(each) for each in observation)


def test_the_fingerprint_covers_weights_that_no_module_has_registered():
    class Inherits(UsesAGlobal):
        pass

    listed, prompted = Net(), Wrapper(Net())
    listed.heads = [HEAD]
    prompted.prompt = HEAD.bias
    policies = [listed, prompted, Inherits()]
    before = [weights(each) for each in policies]
    with torch.no_grad():
        HEAD.bias[0] += 1
    assert [weights(each) == old for each, old in zip(policies, before, strict=True)] == [False] * 3


def test_arrays_that_the_fingerprint_leaves_out_get_a_caveat():
    policy = Wrapper(torch.nn.Sequential(torch.nn.LSTM(2, 2), torch.nn.BatchNorm1d(2)).eval())
    assert with_identity(Serving(), policy).caveats == ()
    policy.head = torch.zeros(7).numpy()
    assert "arrays outside" in with_identity(Serving(), policy).caveats[0]


def test_a_closure_may_name_what_is_not_assigned_yet():
    net = Net()
    found = weights(lambda observation: found or net.act(observation))
    assert found == weights(net)


def test_a_model_left_in_training_mode_gets_a_caveat():
    net = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Dropout())
    assert "model.eval()" in with_identity(Serving(), net).caveats[0]
    assert with_identity(Serving(), net.eval()).caveats == ()


def test_torchs_generator_is_drawn_from_by_the_model_alone(tmp_path):
    plain, noisy = Net(), Net(noise=0.1)
    with galahad.Evaluator(FAKE, tmp_path, **OPTIONS) as evaluator:
        state = torch.get_rng_state()
        episodes = evaluator.run(plain).episodes
        assert set(episodes.status) == {"ok"} and episodes.reproducible.all()
        assert torch.equal(state, torch.get_rng_state())
        assert not evaluator.run(noisy).episodes.reproducible.any()
