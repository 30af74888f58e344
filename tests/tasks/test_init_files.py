import io
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

from galahad.errors import InputError
from galahad.tasks import init_states
from galahad.tasks.init_states import as_npy, as_torch_archive, read_init_states
from tests.tasks.own_tasks import states, write

STATES = states(3)


def npz(**arrays):
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


def archive(pickled):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as packed:
        packed.writestr("some name/data.pkl", pickled)
    return file.getvalue()


FORMS = {
    "torch archive": as_torch_archive(STATES),
    "npy": as_npy(STATES),
    "npz": npz(anything=STATES),
    "npz with more": npz(seeds=np.arange(3), states=STATES),
    "list of rows": archive(pickle.dumps(list(STATES), 2)),
    "plain lists": pickle.dumps(STATES.tolist()),
    "dict": pickle.dumps({"init_states": STATES, "note": "mine"}),
    "fortran order": pickle.dumps(np.asfortranarray(STATES), 2),
    "big-endian": pickle.dumps(STATES.astype(">f8"), 4),
    **{f"protocol {number}": pickle.dumps(STATES, number) for number in (2, 3, 4, 5)},
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_numbers(tmp_path, form):
    assert np.array_equal(read_init_states(write(tmp_path / "a.init", FORMS[form])), STATES)


@pytest.mark.parametrize("zipped", [True, False])
def test_it_agrees_with_torch_both_ways(tmp_path, zipped):
    torch, path = pytest.importorskip("torch"), tmp_path / "a.init"
    tensor = torch.from_numpy(np.vstack([STATES[:1] + 1, STATES]))[1:]
    for value in (STATES, tensor, list(tensor), tensor.T.contiguous().T):
        torch.save(value, path, _use_new_zipfile_serialization=zipped)
        assert np.array_equal(read_init_states(path), STATES)
    write(path, as_torch_archive(STATES))
    assert np.array_equal(torch.load(path, weights_only=False), STATES)


class MakesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def as_objects(value):
    np.save(file := io.BytesIO(), np.array([value]), allow_pickle=True)
    return file.getvalue()


@pytest.mark.parametrize("pack", [pickle.dumps, lambda v: archive(pickle.dumps(v)), as_objects])
def test_code_in_a_file_is_refused_and_not_run(tmp_path, pack):
    path = write(tmp_path / "a.init", pack(MakesAFile(tmp_path / "ran")))
    with pytest.raises(InputError, match=r"a\.init can't be read.*(run code|Object arrays)"):
        read_init_states(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no torch archive"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (FORMS["torch archive"][:300], "BadZipFile"),
        (npz(a=STATES, b=STATES), "2 arrays"),
        (pickle.dumps([STATES[0], STATES[1, 1:]]), "not all of one length"),
        (pickle.dumps(np.array([None, 1])), "not of numbers"),
        (pickle.dumps("text"), "other than an array"),
        (npz(states=np.zeros(9000)), "limit"),
        (pickle.dumps([STATES[0]] * 200), "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(init_states, "MAX_BYTES", 50_000)
    with pytest.raises(InputError, match=rf"a\.init.*{cause}"):
        read_init_states(write(tmp_path / "a.init", content))
