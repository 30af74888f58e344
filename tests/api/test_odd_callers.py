"""Policies and callers that are less tidy than the manual's."""

import subprocess
import sys

import numpy as np
import pytest

import galahad
from galahad import terminal
from galahad.api.endings import RunStopped
from galahad.errors import FatalError, InputError
from galahad.policies.base import Serving
from galahad.policies.in_memory import with_identity
from galahad.records.schema import PolicyTraits
from tests.api.test_evaluate import FAKE, OPTIONS
from tests.command import environment
from tests.user_options.wanderer import Wanderer

pytestmark = pytest.mark.slow


@pytest.fixture
def run(tmp_path):
    with galahad.Evaluator(FAKE, tmp_path, **OPTIONS) as evaluator:
        yield evaluator.run


def weights_of(fingerprint):
    policy = Wanderer()
    policy.fingerprint = fingerprint
    return with_identity(Serving(), policy).record["weights"]


def test_a_fingerprint_of_none_pools_nothing():
    assert weights_of(None) != weights_of(None)


@pytest.mark.parametrize("fingerprint", ["", weights_of, np.zeros(2000)])
def test_a_fingerprint_that_is_no_text_is_refused(fingerprint):
    with pytest.raises(InputError, match="fingerprint must be text"):
        weights_of(fingerprint)


def test_traits_that_a_policy_learns_as_it_loads_are_recorded(run):
    class Loads(Wanderer):
        def prepare(self, contract, normalizer):
            self.traits = PolicyTraits(reproducible=False)
            return Serving()

    assert not run(Loads()).episodes.reproducible.any()


def test_a_deadline_excuses_only_the_stop_that_it_causes(run):
    def down(observation):
        raise FatalError("The server is down.")

    with pytest.raises(RunStopped, match="The server is down"):
        run(down, {"deadline": 3600})
    with pytest.warns(UserWarning, match="deadline passed"):
        assert not run(Wanderer(), {"deadline": 1e-6}).complete


def test_quiet_calls_that_overlap_leave_the_terminal_on():
    first, second = terminal.silenced(True), terminal.silenced(True)
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert terminal.stdout.quiet
    second.__exit__(None, None, None)
    assert not terminal.stdout.quiet and not terminal.stderr.quiet


def test_the_first_use_draws_nothing_from_pythons_generator():
    code = "import galahad, random as r; s = r.getstate(); galahad.load; assert s == r.getstate()"
    subprocess.run([sys.executable, "-c", code], env=environment(), check=True)
