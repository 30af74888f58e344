import functools
import http.client
import re
import socket
import threading
from pathlib import Path

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from galahad.config.compose import compose
from galahad.config.options import build
from galahad.errors import FatalError, GalahadError, InputError
from galahad.policies.base import Finish, Refutation, Serving, Swap
from galahad.policies.remote import codec
from galahad.policies.remote.server import PolicyServer, open_listener
from galahad.policies.scripted.blind import Random
from galahad.policies.scripted.pickers import Obedient
from galahad.run.loading import prepare_policy
from tests.policies.remote.episodes import first_episode
from tests.policies.remote.served import serving as serving_under
from tests.policies.remote.stateful import Stateful
from tests.policies.remote.support import MadeUpObservation, option, prepared, started

pytestmark = pytest.mark.slow

serving = functools.partial(serving_under, env="openpi")  # The contract of the client.


def episode(policy, seed):
    """Yields after each call, so that episodes can be interleaved."""
    policy.reset(seed)
    events = [None, Swap(1, "b", flush=False), Swap(2, "cc", flush=True)]
    for step, event in enumerate([*events, Refutation(3, "cup", np.ones(3), 0.9), None]):
        if event is not None:
            policy.notify(event)
        queued = policy.queued_actions()
        yield queued, policy.act(MadeUpObservation("x" * step, step)).tolist()
    yield policy.end_episode()


def plain_request(observation):
    request = {
        "observation/image": observation.image("agentview"),
        "observation/wrist_image": observation.image("wrist"),
        "observation/state": observation.state,
        "prompt": observation.instruction,
    }
    return codec.pack(request, bytes_keys=True)


class Forking(Stateful):
    def fork(self):
        return Stateful()


@pytest.mark.parametrize(("kind", "loads"), [(Stateful, 2), (Forking, 1)])
def test_interleaved_connections_each_act_as_the_policy_does_in_process(kind, loads):
    made = []
    with serving(lambda: made.append(kind()) or made[-1]) as port:
        first, second = (prepared("openpi", port)[0] for _ in range(2))
        for seeds in (1, 2), (2, 1):
            served = zip(episode(first, seeds[0]), episode(second, seeds[1]), strict=True)
            direct = zip(*(episode(Stateful(), seed) for seed in seeds), strict=True)
            assert list(served) == list(direct)
    assert len(made) == loads


class Echo(Stateful):
    """It answers with what it read, and writes into all that it can reach."""

    def prepare(self, contract, normalizer):
        self.record = {"seen": []}
        return Serving(self.record)

    def act(self, observation):
        self.record["seen"].append(observation.step)
        observation.state[0] = -1
        read = [observation.seed, observation.slot, observation.step, observation.state[0]]
        return np.array([[*read, 0, 0, 0]])


def test_a_served_policy_reads_the_episodes_seed_and_slot_and_changes_no_record():
    with serving(Echo) as port:
        client, _ = prepared("openpi", port)
        for seed, slot in (2**31 - 1, 0), (5, 3):
            client.reset(seed)  # It would stop if the server now described itself otherwise.
            observation = MadeUpObservation(step=4)
            observation.slot = slot
            assert client.act(observation)[0, :4].tolist() == [seed, slot, 4, 1 / 8]
            client.end_episode()
        with connect(f"ws://127.0.0.1:{port}", proxy=None) as connection:
            connection.recv()
            connection.send(plain_request(MadeUpObservation()))
            assert codec.unpack(connection.recv())["actions"][0, :2].tolist() == [7, 0]


class Batched:
    """It has no `reset`, `act` or `notify`, and draws from the observation alone."""

    def act_batch(self, observations):
        draws = (np.random.default_rng([each.seed, each.step]) for each in observations)
        return [draw.uniform(-0.2, 0.2, (10, 7)) for draw in draws]


class ForkingBatched(Batched):
    def fork(self):
        return Batched()


@pytest.mark.parametrize("kind", ["Batched", "ForkingBatched"])
def test_a_class_with_act_batch_alone_gives_the_same_episode_served(kind, tmp_path):
    (tmp_path / "policy").mkdir()
    (tmp_path / "policy/own.yaml").write_text(f"_target_: {__name__}.{kind}")
    folders = [tmp_path, Path(__file__).parents[2] / "user_options"]
    cell = ["task.names=[milk]", "sim=fake", "env=galahad", "env.max_steps=30", "swap.step=7"]
    own = compose(["policy=own", *cell], folders)
    contract = build(own.env, "env")
    server = PolicyServer(
        lambda: prepare_policy(own, contract), name="own", contract=contract, seed=0, api_key=None
    )
    listener = open_listener("127.0.0.1", 0)
    with server.accepting(listener):
        port = f"policy.port={listener.getsockname()[1]}"
        served, _ = first_episode(compose(["policy=openpi", port, *cell], folders))
    direct, _ = first_episode(own)
    assert direct.trace.actions.shape == (30, 7) and direct.trace.actions.std() > 0
    assert served.trace.actions.tobytes() == direct.trace.actions.tobytes()


def test_the_client_records_the_serving_contract_and_can_require_its_values():
    require = {"zero_state": True, "server": {"serving": {"weights": "made up"}}}
    with serving() as port:
        client, served = prepared("openpi", port, require=require)
        with pytest.raises(InputError, match="made up"):
            prepared("openpi", port, require={"server.serving.weights": "other"})
    assert served.record["seeded"] and client.traits.reproducible
    assert (served.log, served.caveats) == (("loaded",), ())


def test_a_policy_that_is_served_for_poses_is_never_run_as_deltas():
    with serving(env="xvla") as port, pytest.raises(InputError, match=r"env\.control=absolute"):
        prepared("openpi", port, check_contract=False)


def test_another_contract_than_the_served_policys_is_refused_with_the_keys_that_mend_it():
    with serving(env="lerobot") as port:
        with pytest.raises(InputError, match="served for env=lerobot") as raised:
            prepared("openpi", port)
        mend = re.search(r"or add (.*?)\. ", str(raised.value))[1].split()
        mended = build(compose(["policy=openpi", *mend]).env, "env")
        assert prepared("openpi", port, mended)[1].caveats == ()
        _, served = prepared("openpi", port, check_contract=False)
    assert mend == ["env.render_size=360", "env.resize=null", "env.chunk_size=2"]
    assert "=256 (not 360), resize=224 (not None), chunk_size=5 (not 2)" in served.caveats[0]
    assert served.chunk_size == 2


def test_a_server_that_greets_with_part_of_a_contract_is_refused(monkeypatch):
    monkeypatch.setattr("galahad.policies.remote.server.POLICY_FACING", ("flip", "chunk_size"))
    with serving() as port, pytest.raises(InputError, match="another version"):
        prepared("openpi", port)


def test_the_protocol_is_the_clients_own_whatever_the_policy_is_served_for():
    protocol = {"collisions": "native", "seed": 7, "settle_steps": 3, "max_steps": 9}
    with serving() as port:
        assert prepared("openpi", port, option("env", "openpi", **protocol))[1].caveats == ()


@pytest.mark.parametrize(("limits", "refused"), [((1, 4), 5), ((4, 4), 3)])
def test_a_chunk_size_that_the_served_policy_would_not_run_is_refused(limits, refused):
    class Limited(Stateful):
        def prepare(self, contract, normalizer):
            return Serving(chunk_size=4, chunk_limits=limits)

    with serving(Limited, env="lerobot") as port:
        for size in None, *limits:
            env = option("env", "lerobot", chunk_size=size)
            prepared("openpi", port, env, check_contract=False)
        with pytest.raises(InputError, match=f"chunk_size={refused} can't take effect.*chooses 4"):
            prepared("openpi", port, option("env", "lerobot", chunk_size=refused))


def test_a_finish_arrives_and_a_policys_fault_spoils_one_episode_only():
    with serving() as port:
        client = started("openpi", port)
        with pytest.raises(GalahadError, match=r"reads observation\.depth"):
            client.act(MadeUpObservation("look deep"))
        client.end_episode()
        client.reset(0)
        assert client.act(MadeUpObservation("give up")) == Finish(False, "unable")
        client.end_episode()


def test_a_client_without_our_commands_gets_no_stale_action_for_a_new_prompt():
    with serving() as port, connect(f"ws://127.0.0.1:{port}", proxy=None) as connection:
        connection.recv()
        for prompt in "a", "bb":
            connection.send(plain_request(MadeUpObservation(prompt)))
            assert codec.unpack(connection.recv())["actions"][0, 0] == len(prompt) / 100


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        ("hello", "binary frame"),
        (b"\xc1", "not valid msgpack"),
        (codec.pack({"prompt": "a"}, bytes_keys=True), "no 'observation/image'"),
        (codec.pack({"prompt": "a", "observation/image": np.ones(3)}, bytes_keys=True), "uint8"),
        (codec.pack({"galahad": {"command": "dance"}}, bytes_keys=True), "Unknown command"),
    ],
)
def test_a_bad_request_gets_a_text_frame_and_code_1011(frame, cause):
    with serving() as port, connect(f"ws://127.0.0.1:{port}", proxy=None) as connection:
        connection.recv()
        connection.send(frame)
        assert cause in connection.recv()
        with pytest.raises(ConnectionClosed, match="1011"):
            connection.recv()


def test_a_key_guards_all_but_the_health_check(monkeypatch):
    with serving(api_key="right") as port:
        health = http.client.HTTPConnection("127.0.0.1", port)
        health.request("GET", "/healthz")
        assert health.getresponse().status == 200
        monkeypatch.setenv("OPENPI_API_KEY", "wrong")
        with pytest.raises(FatalError, match="401"):
            prepared("openpi", port)
        monkeypatch.setenv("OPENPI_API_KEY", "right")
        assert prepared("openpi", port)[1].record["seeded"]


def test_a_stuck_policy_does_not_keep_the_server_from_stopping(monkeypatch):
    monkeypatch.setattr("galahad.policies.remote.server.SECONDS_TO_STOP", 0.1)
    stuck, released, returned = threading.Event(), threading.Event(), threading.Event()

    class Stuck(Stateful):
        def act(self, observation):
            stuck.set()
            released.wait(60)
            returned.set()
            return super().act(observation)

    with serving(Stuck) as port, connect(f"ws://127.0.0.1:{port}", proxy=None) as connection:
        connection.recv()
        connection.send(plain_request(MadeUpObservation()))
        assert stuck.wait(60)
    assert not returned.is_set()
    released.set()


def test_a_web_page_is_not_served():
    with (
        serving() as port,
        pytest.raises(InvalidStatus, match="403"),
        connect(f"ws://127.0.0.1:{port}", origin="http://localhost", proxy=None),
    ):
        pass


def test_a_policy_that_reads_object_poses_and_a_taken_port_are_refused():
    with serving(Random):
        pass
    with pytest.raises(InputError, match=r"reads observation\.things"), serving(Obedient):
        pass
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="in use"):
        open_listener(*taken.getsockname())
