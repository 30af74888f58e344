"""What a server, or a run against one, refuses, and what reaches the client unchanged."""

import sys

import numpy as np
import pytest

import galahad
from galahad.cli.main import dispatch
from galahad.errors import InputError
from galahad.policies.adapting import as_policy
from galahad.policies.remote import server, standalone
from galahad.records.schema import UNUSABLE_OUTPUT
from tests.api.test_evaluate import FAKE, OPTIONS, Noisy, traces
from tests.policies.remote.served import serving
from tests.policies.remote.spies import OpenpiSpy
from tests.user_options.wanderer import Herd, Queued

pytestmark = pytest.mark.slow
CELLS = FAKE | {"env": "libero", "env.render_size": 16}


@pytest.fixture
def run(tmp_path):
    with galahad.Evaluator(CELLS, tmp_path, **OPTIONS) as evaluator:
        yield evaluator.run


def test_a_server_with_memory_is_refused_several_workers(run):
    keys = {"policy.has_memory": True, "executor.workers": 4}
    with OpenpiSpy() as spy, pytest.raises(InputError, match=r"Set executor\.workers=1"):
        run("openpi", keys | {"policy.port": spy.port})


class Resetting(Herd):
    def reset(self, seed):
        self.memory = {}


@pytest.mark.parametrize(
    ("policy", "batch", "line"), [(Queued, 1, "def notify"), (Resetting, 2, "state_by_slot")]
)
def test_state_that_could_not_be_cleared_is_not_served(policy, batch, line):
    with pytest.raises(InputError, match=line), serving(lambda: as_policy(policy()), batch=batch):
        pass


def test_nan_from_a_served_policy_is_its_failure(run):
    with serving(lambda: as_policy(lambda seen: np.full((10, 7), np.nan)), render_size=16) as port:
        episodes = run("openpi", {"policy.port": port}).episodes
    assert set(episodes.end_reason) == {UNUSABLE_OUTPUT} and set(episodes.status) == {"ok"}


def test_episodes_that_take_turns_keep_their_own_global_generators():
    def start(seed):
        session = server.EpisodeHandler(as_policy(Noisy()), seed, chunk_size=2)
        return lambda: session.answer({"prompt": "go"})["actions"][0, 0]

    alone = start(1)
    expected, first, second = [alone(), alone()], start(1), start(2)
    assert [first(), second(), first()][::2] == expected


def test_a_served_policy_draws_the_noise_that_it_would_without_a_server(run, monkeypatch):
    for module in ("calls", "rollout", "worker"):
        monkeypatch.setattr(f"galahad.run.{module}.seed_generators", lambda seed: None)
    with serving(lambda: as_policy(Noisy()), render_size=16) as port:
        served = run("openpi", {"policy.port": port}).folder
    monkeypatch.undo()
    assert traces(served) == traces(run(Noisy()).folder)


class WouldListen(BaseException):
    """Raised in place of opening a port."""


def stop_before_listening(*arguments, **options):
    raise WouldListen


@pytest.mark.parametrize("program", ["serve", "standalone"])
def test_another_host_than_loopback_needs_a_key_or_no_key(program, monkeypatch, capsys):
    monkeypatch.setattr(server.socket, "create_server", stop_before_listening)
    monkeypatch.setattr(standalone, "listen", stop_before_listening)
    monkeypatch.delenv("OPENPI_API_KEY", raising=False)

    def start(*flags):
        monkeypatch.setattr(sys, "argv", ["mine.py", "--host=0.0.0.0", *flags])
        if program == "standalone":
            standalone.main()
        dispatch(["serve", "policy=idle", *sys.argv[1:]])

    with pytest.raises((InputError, SystemExit)) as refusal:
        start()
    assert "add --no-key" in str(refusal.value) + capsys.readouterr().err
    with pytest.raises(WouldListen):
        start("--no-key")
    monkeypatch.setenv("OPENPI_API_KEY", "a key")
    with pytest.raises(WouldListen):
        start()
