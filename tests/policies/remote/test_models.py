"""What is particular to the servers of GR00T, OpenVLA, OpenVLA-OFT and starVLA."""

import io
import json
import pickle

import msgpack
import numpy as np
import pytest
from PIL import Image

from galahad.config.compose import compose
from galahad.config.options import build
from galahad.errors import FatalError, GalahadError, InputError
from galahad.policies.remote import codec
from galahad.sim.transforms import jpeg_round_trip
from tests.policies.remote.spies import SPIES, GrootSpy, OftSpy, OpenVlaSpy, StarVlaSpy, mark
from tests.policies.remote.support import MadeUpObservation, option, prepared, started

pytestmark = pytest.mark.slow


def bilinear(image):
    return np.asarray(Image.fromarray(image).resize((224, 224), Image.Resampling.BILINEAR))


FACTS = {  # From the rotated frame to what is sent; actions a query; steps in libero_goal.
    "groot": (lambda image: image, 8, 720),
    "openvla": (option("env", "openvla", flip="none", jpeg_decoder="fast").image, 1, 300),
    "openvla_oft": (lambda image: image, 8, 300),
    "starvla": (bilinear, StarVlaSpy.chunk, 300),
}


@pytest.mark.parametrize("protocol", FACTS)
def test_the_option_chooses_the_contract_of_the_projects_own_evaluation(protocol):
    change, chunk_size, steps = FACTS[protocol]
    contract = build(compose([f"policy={protocol}"]).env, "env")
    frame = MadeUpObservation(size=contract.render_size).image("agentview")
    assert frame.shape == (256, 256, 3)
    assert np.array_equal(contract.image(frame), change(frame[::-1, ::-1]))
    with SPIES[protocol]() as spy:
        client, serving = prepared(protocol, spy.port, contract)
        client.reset(0)
        for spy.gripper, closes in (0.0, 1), (0.4, 1), (0.6, -1), (1.0, -1):
            actions = client.act(MadeUpObservation(chunk_size=chunk_size))
            assert contract.to_simulator(actions)[0, 6] == closes
        client.close()
    assert contract.for_policy(serving.chunk_size).chunk_size == chunk_size
    assert (contract.step_budget("libero_goal"), contract.language) == (steps, "auto")


@pytest.mark.parametrize(
    ("protocol", "greeting", "env", "changes", "cause"),
    [
        *(
            (each, {}, "resteer", {}, r"env\.gripper=one_is_open")
            for each in FACTS
            if each != "openvla"
        ),
        ("openvla", {}, "openvla", {}, r"env\.chunk_size=1"),
        ("openvla_oft", {}, "openvla", {}, "crop it again"),
        ("openvla_oft", {}, None, {"cameras": {"wrist": "hand"}}, "ignores"),
        ("starvla", {"action_chunk_size": None}, None, {}, "still normalized"),
        ("starvla", {"available_unnorm_keys": ["a", "b"]}, None, {}, "server's: a, b"),
        ("starvla", {"available_unnorm_keys": ["a"]}, None, {"unnorm_key": "b"}, "server's: a"),
        ("starvla", {"action_chunk_size": 4}, "groot", {}, r"env\.chunk_size=4"),
        ("groot", {"action": {"delta_indices": [0, 1]}}, None, {}, r"env\.chunk_size=2"),
        ("groot", {}, None, {"cameras": {"agentview": "image"}}, "wrist_image"),
        ("groot", {"video": {"delta_indices": [-15, 0]}}, None, {}, r"steps \[-15, 0\]"),
        ("groot", {"action": {"modality_keys": ["left_arm"]}}, None, {}, "left_arm"),
        ("groot", {"language": {"modality_keys": []}}, None, {}, r"N1\.6 or later"),
    ],
)
def test_a_server_that_does_not_fit_is_refused(protocol, greeting, env, changes, cause):
    with SPIES[protocol](greeting=greeting) as spy, pytest.raises(InputError, match=cause):
        prepared(protocol, spy.port, env and option("env", env), **changes)


@pytest.mark.parametrize("protocol", ["groot", "openvla_oft", "starvla"])
def test_a_chunk_that_is_too_short_is_an_error(protocol):
    with SPIES[protocol]() as spy:
        client = started(protocol, spy.port)
        with pytest.raises(GalahadError, match=r"Set env\.chunk_size=10"):
            client.act(MadeUpObservation(chunk_size=11))
        client.close()


@pytest.mark.parametrize("wrapped", [True, False])
@pytest.mark.parametrize("as_npy", [True, False])
def test_groot_speaks_each_versions_arrays_and_both_layouts(as_npy, wrapped, monkeypatch):
    monkeypatch.setenv("TOKEN", "hush")
    with GrootSpy() as spy:
        spy.as_npy, spy.wrapped = as_npy, wrapped
        client = started("groot", spy.port, sim_wrapper=wrapped, api_key_env="TOKEN")
        assert client.act(MadeUpObservation("go"))[0, 0] == mark("go")
        spy.wrapped = not wrapped
        with pytest.raises(FatalError, match=r"policy\.sim_wrapper"):
            client.act(MadeUpObservation())
        client.close()
    assert np.array_equal(spy.queries[0].state, MadeUpObservation().state)
    assert spy.messages[2:4] == [("reset", "hush"), ("get_action", "hush")]


def test_a_pickle_inside_an_array_is_never_loaded(tmp_path):
    class Toucher:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    np.save(file := io.BytesIO(), np.array([Toucher()]))
    for array in (
        {"__ndarray_class__": True, "as_npy": file.getvalue()},
        {b"nd": True, b"kind": b"O", b"type": "|O", b"shape": [], b"data": pickle.dumps(Toucher())},
    ):
        with pytest.raises(GalahadError, match=r"(?i)object"):
            codec.unpack_from_groot(msgpack.packb(array))
    with pytest.raises(GalahadError, match="not object"):
        codec.from_json(json.dumps({"__numpy__": "AAAAAAAAAAA=", "dtype": "|O", "shape": [1]}))
    assert not (tmp_path / "touched").exists()


def test_the_word_error_with_http_200_is_an_error():
    with OpenVlaSpy(lambda spy, to: spy.send_raw(to, b'"error"')) as spy:
        client = started("openvla", spy.port, unnorm_key="libero_goal")
        with pytest.raises(GalahadError, match="its own log"):
            client.act(MadeUpObservation())
    assert spy.messages[0]["unnorm_key"] == "libero_goal"


@pytest.mark.parametrize("protocol", ["openvla", "openvla_oft"])
@pytest.mark.parametrize("has_answered", [False, True])
def test_a_server_that_only_ever_says_error_stops_the_run(protocol, has_answered):
    stops = []
    with SPIES[protocol]() as spy:
        client = started(protocol, spy.port)
        if has_answered:
            client.act(MadeUpObservation(chunk_size=1))
        spy.fault = lambda spy, to: spy.send_raw(to, b'"error"')
        for seed in range(3):
            client.reset(seed)
            with pytest.raises(GalahadError, match="its own log") as raised:
                client.act(MadeUpObservation(chunk_size=1))
            stops.append(isinstance(raised.value, FatalError))
    assert stops == [False, False, not has_answered]


def test_the_fast_jpeg_decoder_changes_pixels_a_little():
    image = bilinear(MadeUpObservation().image("wrist"))
    accurate, fast = (jpeg_round_trip(image, 95, each) for each in ("accurate", "fast"))
    assert fast.dtype == np.uint8 and 0.1 < abs(fast.astype(int) - accurate).mean() < 3


def test_an_http_reply_that_drips_still_meets_the_timeout():
    def drip(spy, to):
        to.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        while not spy.stopped.wait(0.02):
            to.wfile.write(b" ")

    with OftSpy(drip) as spy:
        client = started("openvla_oft", spy.port)
        client.connection.timeout = 0.3
        with pytest.raises(GalahadError, match=r"policy\.timeout"):
            client.act(MadeUpObservation())


def test_the_url_of_the_endpoint_may_be_given_whole():
    with OftSpy() as spy:
        prepared("openvla_oft", spy.port, host=f"http://127.0.0.1:{spy.port}/act")
        with pytest.raises(FatalError, match=r"/other \(HTTP 404\)"):
            prepared("openvla_oft", spy.port, host=f"http://127.0.0.1:{spy.port}/other")


def test_starvla_is_asked_as_its_evaluation_asks_and_closes_at_one_half():
    with StarVlaSpy(greeting={"training_obs_image_size": [224, 224]}, gripper=0.5) as spy:
        client = started("starvla", spy.port)
        assert option("env", "starvla").to_simulator(client.act(MadeUpObservation()))[0, 6] == 1
        client.close()
    assert spy.messages == [
        {"unnorm_key": None, "do_sample": False, "use_ddim": True, "num_ddim_steps": 10}
    ]
