"""A value given in Python reaches the config unchanged, by strings that can be pasted."""

import math
import random
from pathlib import Path

import numpy as np
import pytest
from omegaconf import OmegaConf

from galahad.config.compose import amend, compose, compose_values
from galahad.config.overrides import as_arguments
from galahad.errors import InputError

PIECES = [*"\\\\'\"${}[](),:= \n\t#~*é😀a1?", "${", "${seed}", "null", "true", "1e3", "inf", "010"]


def texts(count):
    draw = random.Random(0)
    return ["", "???", *PIECES, *("".join(draw.choices(PIECES, k=5)) for _ in range(count))]


def test_any_text_arrives_unchanged_and_so_does_its_pasted_override():
    given = {"+policy.words": texts(150), "swap.instruction": 'it\'s ${not} a \\${key}, "b"'}
    values, launch = compose_values(given)
    amended = amend(compose_values({})[0], given)
    for each in (values, compose_values(launch.overrides)[0], amended):
        assert each["policy"]["words"] == given["+policy.words"]
        assert each["swap"]["instruction"] == given["swap.instruction"]


def test_pythons_types_arrive_as_their_plain_equals():
    app = OmegaConf.create({"food": "milk", "names": ["${food}"], "task": {"trials": [0, 2]}})
    plain = {"a.b c": [1e-7, -math.inf, 1e22, True, None], 3: {}}
    given = [np.float32(0.5), np.int64(3), np.bool_(True), np.eye(1), range(2), ("a",), Path("a,b")]
    values, _ = compose_values(
        {
            "policy": "stubborn",
            "task": app.task,
            "task.names": app.names,
            "swap": {"step": np.int64(20), "to": None},
            "+policy.given": given,
            "+policy.plain": plain,
        }
    )
    assert values["choices"]["policy"] == "stubborn"
    assert (values["task"]["names"], values["task"]["trials"]) == (["milk"], [0, 2])
    assert values["swap"]["step"] == 20
    assert repr(values["policy"]["given"]) == repr([0.5, 3, True, [[1.0]], [0, 1], ["a"], "a,b"])
    assert repr(values["policy"]["plain"]) == repr(plain)


def test_the_strings_are_those_that_one_would_type():
    typed = ["task.names=[milk]", "swap.step=20", "policy=stubborn", "arm='007'"]
    given = {"task.names": ["milk"], "swap.step": 20, "policy": "stubborn", "arm": "007"}
    assert as_arguments(given) == as_arguments(typed) == typed
    assert as_arguments(OmegaConf.create(given)) == as_arguments(OmegaConf.create(typed)) == typed


def test_amending_with_a_dict_keeps_the_keys_that_it_does_not_name():
    values, _ = compose_values({"+policy.limits": {"arm": {"low": 0, "high": 1}}})
    amended = amend(values, {"policy": {"limits": {"arm": {"high": 2}}}})
    assert amended["policy"]["limits"] == {"arm": {"low": 0, "high": 2}}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("swap.step=20", "a list of strings, .* not one string"),
        ([("swap.step", 20)], "a list of strings"),
        (["swap.step=12,20"], "swap.step=12,20 is a sweep, which only `galahad -m` runs"),
        (["seed=range(3)"], "is a sweep"),
        ({"policy": ["obedient", "stubborn"]}, "one option of policy, .* be a list"),
        ({"policy": object()}, "policy can't be a object"),
        ({"task.names": {"milk"}}, "task.names can't be a set"),
        ({"swap.instruction": ["a", "b"]}, "takes one text"),
        ({"swap step": 20}, "'swap step' is not a key"),
        ({"+policy.names": {"1": 2}}, "can't hold the key '1'"),
        ({"swap.stpe": 20}, "Did you mean swap.step"),
        (OmegaConf.create({"seed": "${nothing}"}), "can't be resolved"),
    ],
)
def test_what_cannot_be_meant_is_refused_with_its_cause(overrides, message):
    with pytest.raises(InputError, match=message):
        compose(overrides)


def test_config_dirs_must_be_a_list_of_folders(tmp_path):
    with pytest.raises(InputError, match="a list of folders"):
        compose({}, tmp_path)
    with pytest.raises(InputError, match="is not a folder"):
        compose({}, [tmp_path / "none"])
