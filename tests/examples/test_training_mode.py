"""A torch model is evaluated in eval mode, and handed back as it was."""

import copy
import functools
import threading

import pytest

import galahad
from galahad.errors import InputError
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


class Functional(torch.nn.Module):
    """It calls no module, so torch never tells of it."""

    def predict(self, observation=None):
        return torch.nn.functional.dropout(torch.ones(10, 7), training=self.training)


class Wrapper:
    def __init__(self, model):
        self.model = model

    def act(self, observation):
        return self.model.predict()


class SlottedWrapper:
    __slots__ = ("model",)
    __init__, act = Wrapper.__init__, Wrapper.act


@pytest.mark.parametrize(
    "form",
    [
        Wrapper,
        SlottedWrapper,
        lambda model: Wrapper(model).act,
        lambda model: lambda seen: model.predict(),
        lambda model: eval("lambda seen: model.predict()", {"model": model}),
        lambda model: functools.partial(Functional.predict, model),
    ],
)
def test_a_model_that_the_policy_holds_is_switched_though_it_is_never_called(form):
    policy = form(model := Functional())
    with eval_mode(policy):
        assert getattr(policy, "act", policy)(None).eq(1).all()
    assert model.training


@pytest.mark.parametrize("layers_train", [True, False])
def test_a_model_out_of_reach_that_runs_in_training_mode_is_refused(tmp_path, layers_train):
    models = {"policy": Net()}
    models["policy"].layers.train(layers_train)
    with galahad.Evaluator(FAKE, tmp_path, **OPTIONS) as evaluator:
        with pytest.raises(InputError, match=r"(?s)Net\.forward.*model\.eval\(\)"):
            evaluator.run(lambda seen: models["policy"].act(seen))
        assert models["policy"].layers.training == layers_train
        models["policy"].eval()
        assert evaluator.run(lambda seen: models["policy"].act(seen)).complete


def test_a_module_in_training_may_itself_ask_for_an_evaluation():
    class Trainer(torch.nn.Module):
        def validate(self, net):
            with eval_mode(print):
                return net(torch.ones(2, 8)), net(torch.ones(2, 8)), self.training

    first, second, still_trains = Trainer().validate(Net())
    assert torch.equal(first, second) and still_trains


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
