import threading
import tracemalloc
from multiprocessing import Pipe

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from galahad.workers import wire


def carried(message):
    ours, theirs = Pipe()
    with ours, theirs:
        sender = threading.Thread(target=wire.send, args=(theirs, message))
        sender.start()
        received = wire.receive(ours)
        sender.join()
    return received


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    sides=st.lists(st.sampled_from([0, 1, 73, 74, 400]), max_size=4),
    view=st.sampled_from([np.asarray, np.flipud, np.transpose]),
)
def test_arrays_of_any_size_and_layout_arrive_whole(sides, view):
    generator = np.random.default_rng(0)
    frames = [view(generator.integers(0, 256, (side, side, 3), np.uint8)) for side in sides]
    text, received = carried(("frames", frames))
    assert text == "frames" and len(received) == len(frames)
    for got, sent in zip(received, frames, strict=True):
        np.testing.assert_array_equal(got, sent, strict=True)
        assert got.flags.writeable


def test_a_frame_is_in_memory_only_once_more():
    frame = np.ones((1024, 1024, 3), np.uint8)
    tracemalloc.start()
    try:
        carried(frame)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert frame.nbytes < peak < 1.2 * frame.nbytes


def test_a_closed_socket_is_the_end_of_the_file():
    ours, theirs = Pipe()
    theirs.close()
    with ours, pytest.raises(EOFError):
        wire.receive(ours)
