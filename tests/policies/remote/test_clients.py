import functools
import json
import pickle
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import msgpack
import numpy as np
import pytest

from galahad.errors import FatalError, GalahadError, InputError
from galahad.policies.base import HasSlots, Refutation, Swap
from galahad.policies.remote.connections import MAX_REPLY_BYTES, Address
from galahad.run.calls import is_unusable
from galahad.sim.world import RobotState
from tests.policies.remote import support
from tests.policies.remote.spies import SPIES, OpenpiSpy, TcpSpy, VlaEvalSpy, mark
from tests.policies.remote.support import option, prepared, started

pytestmark = pytest.mark.slow

each_protocol = pytest.mark.parametrize("protocol", SPIES)
MadeUpObservation = functools.partial(support.MadeUpObservation, chunk_size=1)
STILL = [0.0] * 7


@each_protocol
@pytest.mark.parametrize("zero_state", [False, True])
def test_each_camera_and_the_state_reach_their_named_input_unchanged(protocol, zero_state):
    state = np.zeros(8) if zero_state else MadeUpObservation().state
    observation = MadeUpObservation('say "é", then [stop]')
    with SPIES[protocol]() as spy:
        client, serving = prepared(protocol, spy.port, zero_state=zero_state)
        client.reset(0)
        client.act(observation)
        client.end_episode()
    [query] = spy.queries
    assert query.sentence == observation.instruction
    assert np.array_equal(query.agentview, observation.image("agentview"))
    assert np.array_equal(
        query.wrist, None if protocol == "openvla" else observation.image("wrist")
    )
    assert np.array_equal(query.state, None if protocol in ("openvla", "starvla") else state)
    assert serving.record["zero_state"] is zero_state


@each_protocol
def test_the_record_says_how_it_flushes_and_that_randomness_is_uncontrolled(protocol):
    flush = {"vla_eval": "new_server_episode", "galahad_tcp": "server_reset"}
    with SPIES[protocol]() as spy:
        client, serving = prepared(protocol, spy.port)
    assert serving.record["flush"] == flush.get(protocol, "client_queue")
    assert not serving.record["seeded"] and not client.traits.reproducible
    assert "uncontrolled" in serving.caveats[-1]
    hearing = serving.record["new_instruction"]
    assert hearing["flush"] == ("reset" if spy.keeps_queue else "unverified")
    assert hearing["drain"] == "unverified"
    assert "drain, a new sentence is sent but nothing shows" in serving.caveats[-1]


@each_protocol
def test_a_required_value_refuses_any_other(protocol):
    with SPIES[protocol]() as spy:
        prepared(protocol, spy.port, zero_state=True, require={"zero_state": True})
        with pytest.raises(InputError, match=r"asks for zero_state=true.*with zero_state=false"):
            prepared(protocol, spy.port, require={"zero_state": True})
        with pytest.raises(InputError, match=r"no such key.*zero_state"):
            prepared(protocol, spy.port, require={"zero_stat": True})


FAULTS = {
    "error": (lambda spy, to: spy.send_error(to, "x" * 9000 + " out of memory"), "out of memory"),
    "drop": (lambda spy, to: spy.drop(to), "dropped"),
    "narrow": (lambda spy, to: spy.reply(to, STILL[:6]), r"shape \(6,\)"),
    "batched": (lambda spy, to: spy.reply(to, [[STILL] * 10] * 2), r"shape \(2, 10, 7\)"),
    "empty": (lambda spy, to: spy.reply(to, []), r"shape \(0,\)"),
    "garbage": (lambda spy, to: spy.send_raw(to, b"\xc1 no"), "can't be read"),
    "huge": (lambda spy, to: spy.send_raw(to, bytes(MAX_REPLY_BYTES + 1)), "limit of 16 MiB"),
}

OWN_CAUSES = {  # GR00T sends an action in parts.
    ("groot", "narrow"): "no action with action.x",
    ("groot", "batched"): r"shapes \[",
    ("groot", "empty"): "no action with action.x",
}


@each_protocol
@pytest.mark.parametrize("name", FAULTS)
def test_a_bad_reply_is_that_episodes_error_and_the_next_is_sound(protocol, name):
    fault, cause = FAULTS[name]
    with SPIES[protocol](fault) as spy:
        client = started(protocol, spy.port)
        with pytest.raises(GalahadError, match=OWN_CAUSES.get((protocol, name), cause)) as raised:
            client.act(MadeUpObservation())
        assert not isinstance(raised.value, FatalError) and len(str(raised.value)) < 2500
        client.end_episode()
        spy.fault = None
        client.reset(1)
        assert client.act(MadeUpObservation("go"))[0, 0] == mark("go")
        client.close()


@each_protocol
@pytest.mark.parametrize("value", [float("nan"), float("inf")])
def test_a_gripper_that_is_no_number_is_the_policys_failure(protocol, value):
    with SPIES[protocol](lambda spy, to: spy.reply(to, [[*STILL[:6], value]] * 10)) as spy:
        client = started(protocol, spy.port)
        assert is_unusable(client.act(MadeUpObservation()))
        client.close()


@each_protocol
def test_a_slow_reply_is_fine_and_a_hung_server_fails_at_the_timeout(protocol):
    def slow(spy, to):
        time.sleep(0.5)
        spy.reply(to, [STILL] * 10)

    with SPIES[protocol](slow) as spy:
        client = started(protocol, spy.port)
        assert client.act(MadeUpObservation()).shape == (10, 7)
        spy.fault = lambda spy, _: spy.stopped.wait()
        client.connection.timeout = 0.3
        with pytest.raises(GalahadError, match=r"policy.timeout=0.3 seconds"):
            client.act(MadeUpObservation())
        client.end_episode()


def test_a_reply_that_drips_still_meets_the_timeout():
    def drip(spy, to):
        to.sendall((2**20).to_bytes(4, "big"))
        while not spy.stopped.wait(0.02):
            to.sendall(b"x")

    with TcpSpy(drip) as spy:
        client = started("galahad_tcp", spy.port)
        client.connection.timeout = 1
        with pytest.raises(GalahadError, match=r"policy\.timeout"):
            client.act(MadeUpObservation())
        client.close()


@each_protocol
def test_a_server_that_is_down_or_mute_stops_the_run(protocol):
    with SPIES[protocol]() as spy:
        client, _ = prepared(protocol, spy.port)
    with pytest.raises(FatalError, match=f"127.0.0.1:{spy.port} can't be reached"):
        client.reset(0)
    client.end_episode()
    with (
        socket.create_server(("127.0.0.1", 0)) as mute,
        pytest.raises(FatalError, match=r"policy\.timeout"),
    ):
        prepared(protocol, mute.getsockname()[1], timeout=0.3)


def test_a_server_that_has_become_another_stops_the_run():
    with OpenpiSpy(greeting={"checkpoint": "a", "gain": float("nan")}) as spy:
        client = started("openpi", spy.port)
        spy.greeting["checkpoint"] = "b"
        with pytest.raises(FatalError, match="another policy"):
            client.reset(0)


def test_a_pickle_may_hold_builtins_only(tmp_path):
    class Toucher:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    for action in Toucher(), np.zeros(7):
        with TcpSpy(lambda spy, to, a=action: spy.send_raw(to, pickle.dumps({"action": a}))) as spy:
            client = started("galahad_tcp", spy.port)
            with pytest.raises(GalahadError, match="builtins only"):
                client.act(MadeUpObservation())
            client.close()
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    ("actions", "cause"),
    [
        ({b"__ndarray__": True, b"data": bytes(56), b"dtype": "O", b"shape": [7]}, "not object"),
        ({b"__ndarray__": True, b"data": bytes(5), b"dtype": "<f4", b"shape": [7]}, "be read"),
        ([STILL, STILL[:3]], "differ in shape"),
        ([["0"] * 7] * 5, "not numbers"),
        ([STILL] * 3, "Set env.chunk_size=3"),
    ],
)
def test_openpi_actions_must_be_a_long_enough_chunk_of_numbers(actions, cause):
    with OpenpiSpy(lambda _, to: to.send(msgpack.packb({"actions": actions}))) as spy:
        client = started("openpi", spy.port)
        with pytest.raises(GalahadError, match=cause):
            client.act(MadeUpObservation(chunk_size=5))
        client.close()


def test_openpi_gets_its_four_keys_or_the_names_given():
    with OpenpiSpy() as spy:
        for changes in {}, {"cameras": {"agentview": "front", "wrist": None}, "state_key": "q"}:
            client = started("openpi", spy.port, **changes)
            client.act(MadeUpObservation())
            client.notify(Swap(5, "other", flush=True))
            client.end_episode()
    assert spy.messages == [
        ["observation/image", "observation/state", "observation/wrist_image", "prompt"],
        ["front", "prompt", "q"],
    ]


def test_the_key_is_sent_and_reaches_no_record(monkeypatch):
    monkeypatch.setenv("OPENPI_API_KEY", "hush-hush\n")
    echo = {"seen": "Api-Key hush-hush"}
    with OpenpiSpy(lambda spy, to: spy.send_error(to, "bad key hush-hush"), echo) as spy:
        client, serving = prepared("openpi", spy.port)
        client.reset(0)
        with pytest.raises(GalahadError, match="bad key <api key>"):
            client.act(MadeUpObservation())
        client.close()
    assert spy.headers[0]["Authorization"] == "Api-Key hush-hush"
    assert "hush" not in json.dumps(serving.record)


@pytest.mark.parametrize(
    ("host", "address"),
    [
        (" gpu-1 ", Address("gpu-1", 80)),
        ("gpu-1:9000", Address("gpu-1", 9000)),
        ("::1", Address("::1", 80)),
        ("[::1]:9000", Address("::1", 9000)),
        ("wss://gpu-1/policy", Address("gpu-1", 80, "wss", "/policy")),
    ],
)
def test_a_host_may_be_typed_in_the_usual_ways(host, address):
    assert Address.parse(host, 80) == address


@pytest.mark.parametrize("host", ["ws://me:hush@gpu-1", "gpu-1/?key=hush", "", "a:b", "ftp://a"])
def test_a_host_that_is_unusable_or_holds_a_secret_is_refused(host):
    with pytest.raises(InputError, match=r"policy\.host") as raised:
        Address.parse(host, 80)
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize("protocol", ["vla_eval", "galahad_tcp"])
def test_a_refutation_flushes_the_servers_queue(protocol):
    with SPIES[protocol]() as spy:
        client = started(protocol, spy.port)
        client.act(MadeUpObservation())
        assert client.queued_actions() == 9
        client.notify(Refutation(1, "cup", np.zeros(3), 0.9))
        assert client.queued_actions() == 0
        client.act(MadeUpObservation())
        assert client.end_episode().fields["server_flushes"] == 1
    assert [query.inferred for query in spy.queries] == [True, True]


@pytest.mark.parametrize("protocol", ["vla_eval", "galahad_tcp"])
def test_a_chunk_size_that_the_server_would_ignore_is_refused(protocol):
    with SPIES[protocol]() as spy, pytest.raises(InputError, match=r"policy\.server_queue=10"):
        prepared(protocol, spy.port, option("env", "galahad", chunk_size=4))


def test_a_queue_that_the_server_never_filled_cannot_drain():
    with TcpSpy() as spy:
        client = started("galahad_tcp", spy.port)
        with pytest.raises(InputError, match=r"swap\.queue=flush"):
            client.notify(Swap(12, "after a replayed prefix", flush=False))
        client.close()


def test_workers_take_turns_at_a_server_with_one_queue():
    def episode(sentence):
        client = started("galahad_tcp", spy.port)
        marks = {client.act(MadeUpObservation(sentence))[0, 0] for _ in range(13)}
        client.end_episode()
        return marks

    sentences = ["a" * length for length in range(1, 5)]
    with TcpSpy() as spy, ThreadPoolExecutor(4) as workers:
        assert list(workers.map(episode, sentences)) == [{mark(each)} for each in sentences]


@pytest.mark.parametrize("protocol", [name for name in SPIES if name != "galahad_tcp"])
def test_each_slot_has_an_episode_in_flight_and_gets_its_own_answers(protocol):
    all_have_asked = threading.Barrier(3, timeout=60)

    class Gathering(SPIES[protocol]):
        def infer(self, query):
            all_have_asked.wait()
            return super().infer(query)

    def episode(slot):
        client.for_slot(slot).reset(slot)
        return client.for_slot(slot).act(MadeUpObservation("a" * slot))[0, 0]

    with Gathering() as spy, ThreadPoolExecutor(3) as threads:
        client, _ = prepared(protocol, spy.port, has_memory=False)
        assert list(threads.map(episode, range(3))) == [mark("a" * slot) for slot in range(3)]
        client.close()


@each_protocol
def test_a_server_that_would_mix_episodes_gets_no_second_slot(protocol):
    with SPIES[protocol]() as spy:
        client, _ = prepared(protocol, spy.port, has_memory=True)
    if protocol == "galahad_tcp":
        assert not isinstance(client, HasSlots) and not issubclass(type(client), HasSlots)
    else:
        with pytest.raises(FatalError, match=r"executor\.batch=1"):
            client.for_slot(1)


def test_runs_side_by_side_take_turns_at_a_server_with_memory():
    with OpenpiSpy() as spy, ThreadPoolExecutor(1) as other_run:
        first, second = (prepared("openpi", spy.port, has_memory=True)[0] for _ in range(2))
        first.reset(0)
        begun = other_run.submit(second.reset, 1)
        with pytest.raises(TimeoutError):
            begun.result(0.3)
        first.end_episode()
        begun.result(30)
        other_run.submit(second.end_episode).result()


def test_closing_a_client_closes_its_slots():
    with OpenpiSpy() as spy:
        client, _ = prepared("openpi", spy.port)
        client.for_slot(1).reset(0)
        client.close()
        with pytest.raises(GalahadError, match="dropped"):
            client.for_slot(1).act(MadeUpObservation())


def test_vla_eval_flushes_by_a_new_episode_that_names_the_suite():
    with VlaEvalSpy() as spy:
        client = started("vla_eval", spy.port)
        client.act(MadeUpObservation("first"))
        client.notify(Swap(1, "second", flush=True))
        client.act(MadeUpObservation("second"))
        client.close()
    assert spy.messages[2:] == [
        ("episode_start", {"name": "first", "suite": "libero_goal"}),
        ("observation", None),
        ("episode_end", None),
        ("episode_start", {"name": "second", "suite": "libero_goal"}),
        ("observation", None),
    ]


def test_vla_eval_sends_only_what_the_server_asks_for_and_says_what_it_did_not_apply():
    with VlaEvalSpy(greeting={"observation_params": {"success_mode": 1}}, gripper=0.0) as spy:
        client, serving = prepared("vla_eval", spy.port, server_queue=None)
        client.reset(0)
        assert client.act(MadeUpObservation())[0, 6] == 1
        client.close()
    assert spy.queries[0].wrist is None and spy.queries[0].state is None
    assert serving.record["cameras"] == {"agentview": "agentview", "wrist": None}
    assert "success_mode" in serving.log[-1] and "server_queue" not in " ".join(serving.caveats)


@pytest.mark.parametrize(("own", "angle"), [({}, 4 - 2 * np.pi), ({"quat_no_antipodal": True}, 4)])
def test_vla_eval_flips_a_negative_w_unless_told_not_to(own, angle):
    with VlaEvalSpy(greeting={"observation_params": {"send_state": True}}) as spy:
        client = started("vla_eval", spy.port, observation_params=own)
        client.act(MadeUpObservation(state=np.array([1, 2, 3, 4.0, 0, 0, 5, 6])))
        client.close()
    assert spy.queries[0].state == pytest.approx([1, 2, 3, angle, 0, 0, 5, 6])


def spec(name, dims, form):
    return {"action_spec": {name: {"name": name, "dims": dims, "format": form}}}


@pytest.mark.parametrize(
    ("greeting", "env", "cause"),
    [
        ({"protocol_version": 2}, "vla_eval", "protocol 2"),
        ({"observation_params": {"absolute_action": True}}, "vla_eval", "delta actions only"),
        (spec("position", 3, "absolute_xyz"), "vla_eval", "absolute_xyz"),
        (spec("gripper", 1, "binary_close_negative"), "vla_eval", "binary_close_negative"),
        (spec("gripper", 1, "binary_close_positive"), "openvla", "continuous_01"),
        ({"model_server": "GR00TModelServer"}, "vla_eval", "out of order.*policy=groot"),
        (spec("rotation", 3, "euler_xyz"), "vla_eval", "euler_xyz"),
        (spec("rotation", 6, "rot6d_interleaved"), "vla_eval", "rot6d"),
        (spec("actions", 14, "raw"), "vla_eval", "14 numbers"),
        ({"observation_params": {"absolute_action": True}}, "xvla", "use env=vla_eval"),
    ],
)
def test_a_vla_eval_server_that_does_not_fit_is_refused(greeting, env, cause):
    with VlaEvalSpy(greeting=greeting) as spy, pytest.raises(InputError, match=cause):
        prepared("vla_eval", spy.port, option("env", env), server_queue=None)


@pytest.mark.parametrize("position", ["delta_xyz", "absolute_xyz"])
@pytest.mark.parametrize("zero_state", [False, True])
def test_x_vla_gets_the_controllers_pose_whatever_its_server_calls_positions(position, zero_state):
    wishes = {"send_wrist_image": True, "send_state": True, "absolute_action": True}
    observation = MadeUpObservation()
    observation.robot = RobotState(np.ones(3), np.array([0.0, 0, 0, 1]), np.arange(2), np.zeros(7))
    absolute = option("env", "vla_eval", control="absolute")
    with VlaEvalSpy(greeting={"observation_params": wishes} | spec("position", 3, position)) as spy:
        client, serving = prepared("vla_eval", spy.port, absolute, zero_state=zero_state)
        client.reset(0)
        client.act(observation)
        client.close()
    pose = [0] * 8 if zero_state else [1, 1, 1, 0, 0, -np.pi / 2, 0, 1]
    assert spy.queries[0].controller_state == pytest.approx(pose)
    assert "absolute_action" not in " ".join(serving.caveats)


def test_deltas_are_run_as_poses_only_on_the_users_word():
    absolute = option("env", "vla_eval", control="absolute")
    with VlaEvalSpy(greeting=spec("position", 3, "delta_xyz")) as spy:
        with pytest.raises(InputError, match="doesn't ask for that"):
            prepared("vla_eval", spy.port, absolute)
        prepared("vla_eval", spy.port, absolute, observation_params={"absolute_action": True})


def test_a_rot6d_contract_takes_ten_values_an_action_and_not_seven():
    with OpenpiSpy(lambda spy, to: spy.reply(to, np.ones((1, 10)))) as spy:
        client = started("openpi", spy.port, env=option("env", "xvla"))
        assert client.act(MadeUpObservation()).shape == (1, 10)
        spy.fault = None
        with pytest.raises(GalahadError, match=r"not \(10,\)"):
            client.act(MadeUpObservation())
        client.close()
