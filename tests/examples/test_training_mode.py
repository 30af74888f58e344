"""A torch model is evaluated in eval mode, and handed back as it was."""

import copy
import threading

import pytest

import galahad
from galahad.policies.process_state import eval_mode
from tests.api.test_evaluate import FAKE, OPTIONS, traces

pytestmark = pytest.mark.extras

torch = pytest.importorskip("torch")


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        layers = torch.nn.Linear(8, 7), torch.nn.BatchNorm1d(7), torch.nn.Dropout(0.5)
        self.layers, self.frozen = torch.nn.Sequential(*layers), torch.nn.Dropout().eval()

    def forward(self, states):
        return torch.nn.functional.dropout(self.layers(states), training=self.training)

    def act(self, observation):
        states = torch.tensor(observation.state).float() * torch.arange(10)[:, None]
        return self.forward(states) / 10 + torch.randn(7) / 100


@pytest.mark.parametrize("form", [lambda net: net, lambda net: lambda seen: net.act(seen)])
def test_a_model_in_training_gives_the_episodes_of_eval_mode_and_is_unchanged(tmp_path, form):
    net = Net()
    before, state = copy.deepcopy(net), torch.get_rng_state()
    with galahad.Evaluator(FAKE, tmp_path, **OPTIONS) as evaluator:
        found = traces(evaluator.run(form(net)).folder)
        assert found == traces(evaluator.run(copy.deepcopy(before).eval()).folder)
    assert [each.training for each in net.modules()] == [m.training for m in before.modules()]
    assert all(map(torch.equal, net.state_dict().values(), before.state_dict().values()))
    assert torch.equal(state, torch.get_rng_state())


def test_a_model_that_another_thread_trains_is_left_alone():
    net, may_go = Net(), threading.Event()
    thread = threading.Thread(target=lambda: may_go.wait() and net(torch.ones(2, 8)))
    thread.start()
    with eval_mode(print):
        may_go.set()
        thread.join()
        assert net.training and net.layers[1].num_batches_tracked == 1


@pytest.mark.long
def test_a_compiled_model_runs_in_eval_mode():
    net = Net()
    compiled = torch.compile(net, backend="eager", fullgraph=True)
    with eval_mode(print):
        assert torch.equal(compiled(torch.ones(2, 8)), compiled(torch.ones(2, 8)))
    assert net.training and net.layers[1].num_batches_tracked == 0
