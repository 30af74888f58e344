"""What a verifier keeps, what it serves again, and what it hands out."""

import hashlib
import json

import numpy as np
import pytest

from galahad.config.compose import compose
from galahad.config.options import build
from galahad.experiment.plan import make_plan
from galahad.policies.chat import NoAnswer, Reply
from galahad.records.hashing import hash_value
from galahad.run.rollout import Rollout, RolloutParts
from galahad.run.verifier import NoVerifier, StepView
from galahad.tasks.catalog import load_task
from galahad.verifiers.backends import Endpoint, LocalModel
from galahad.verifiers.cache import CachedModel
from galahad.verifiers.checks import Crop, VerifierSettings
from galahad.verifiers.live import Anchored, settings_of
from galahad.verifiers.prompts import judge
from tests.chat_server import NO_ANSWERS, ChatServer
from tests.fake_world import FakeWorld
from tests.verifiers.defaults import CROP, GATES

PNG = b"a crop"


def cached(url, **parameters):
    backend = Endpoint(url, "scripted", retries=0, parameters=parameters)
    backend.open()
    return CachedModel(backend, max_calls=10)


@pytest.mark.parametrize("style", ["anchored", "blind"])
@pytest.mark.parametrize("cause", NO_ANSWERS)
def test_a_reply_that_is_no_answer_is_an_error_and_is_not_kept(tmp_path, style, cause):
    with ChatServer([NO_ANSWERS[cause]]) as server:
        model = cached(server.url)
        judgment = judge(style, lambda *call: model.ask(tmp_path, *call), "stated", PNG, "milk")
    assert judgment.answer is None and cause in judgment.error
    assert list(tmp_path.iterdir()) == []


def test_a_back_end_of_ones_own_is_held_to_the_same_rule(tmp_path):
    class CutOff(LocalModel):
        def ask(self, prompt, png):
            return Reply("No 0.8", finish_reason="length")

    assert "token limit" in judge("anchored", CutOff("m").ask, "stated", PNG, "milk").error
    with pytest.raises(NoAnswer):
        CachedModel(CutOff("m"), 1).ask(tmp_path, "Is it?", PNG)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("text", "tokens", "served"),
    [("Old", 2, "Old"), ("Old", None, "Old"), ("Old", 3, "New"), ("", 1, "New")],
)
def test_a_cache_of_the_first_release_serves_its_answers_alone(tmp_path, text, tokens, served):
    with ChatServer(["New"]) as server:  # "New" ends by itself, though with the last token allowed.
        model = cached(server.url, max_tokens=3)
        identity = {"model": "scripted", "base_url": server.url, "confidence": "stated"}
        request = {
            "model": identity | {"parameters": {"max_tokens": 3}},
            "prompt": "Is it?",
            "image_sha256": hashlib.sha256(PNG).hexdigest(),
        }
        counts = {"first_token_logprobs": None, "prompt_tokens": 9, "completion_tokens": tokens}
        file = tmp_path / f"{hash_value(request)[:32]}.json"
        file.write_text(json.dumps(request | counts | {"text": text}))
        assert [model.ask(tmp_path, "Is it?", PNG).text for _ in range(2)] == [served] * 2
    assert len(server.requests) == (served == "New")


def test_settings_keep_the_key_of_the_first_release_when_fields_are_added():
    class LaterCrop(Crop):
        margin: float = 0.0

    class LaterSettings(VerifierSettings):
        crop: LaterCrop
        votes: int = 1

    settings = settings_of(LocalModel("m"), 0.7, GATES, CROP)
    assert settings.key == LaterSettings(**settings.model_dump()).key == "09607db190a8"
    assert LaterSettings(**settings.model_dump(), votes=3).key != settings.key


def test_a_back_end_cannot_change_the_recorded_settings():
    backend = Endpoint("http://127.0.0.1/v1", "m", parameters={"seed": 1})
    settings = settings_of(backend, 0.7, GATES, CROP)
    backend.parameters["seed"] = 2
    assert settings.model["parameters"] == {"seed": 1}


class Meddler(NoVerifier):
    def observe(self, view):
        for array in view.action, view.belief.position, view.snapshot.robot.eef_pos:
            array += 1


def test_a_verifier_is_shown_copies():
    config = compose(["policy=misled", "swap=none", "task.names=[milk]", "env.max_steps=3"])
    episode = make_plan(config)[0]

    def play(verifier):
        policy = build(config.policy, "policy")
        parts = RolloutParts.of(config, policy.traits, verifier=verifier)
        world = FakeWorld(load_task(episode.suite, episode.task))
        return Rollout(parts, episode).run(policy, lambda: world)

    plain, meddled = play(NoVerifier()), play(Meddler())
    assert meddled.meta.status == "ok", meddled.meta.error
    for track in ("actions", "belief_position", "eef"):
        np.testing.assert_array_equal(getattr(meddled.trace, track), getattr(plain.trace, track))


def test_a_refutation_shares_no_array_with_the_scene():
    class Refuting(LocalModel):
        def open(self):
            pass

        def ask(self, prompt, png):
            return Reply("No 1")

    world = FakeWorld(load_task("libero_object", "pick_up_the_milk_and_place_it_in_the_basket"))
    world.start(0, 0, 0, [0] * 7)
    snapshot = world.snapshot()
    snapshot.finger_contact[world.body_names.index("butter_1")] = True
    goal = (("in", "milk_1", "basket_1_contain_region"),)
    view = StepView(0, "go", goal, None, None, snapshot, world)
    crop = CROP.model_copy(update={"render_size": 64})
    refutation = Anchored(Refuting("m", confidence="stated"), 0.7, 1, GATES, crop).observe(view)
    assert not np.shares_memory(refutation.position, view.snapshot.body_pos)
