from types import SimpleNamespace

import pytest

from galahad.policies import slots
from galahad.policies.slots import LEAST_PATIENCE, BatchQueue

IN_FLIGHT = "abcd"


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(slots, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def wait_after(queue, episodes):
    for each in episodes:
        queue.put(each, each.upper())
    return queue.seconds_to_wait(IN_FLIGHT)


def taken(queue):
    with queue.take(IN_FLIGHT) as batch:
        return "".join(batch)


@pytest.mark.parametrize(("enough", "last"), [(8, "bcd"), (2, "b")])
def test_a_batch_is_due_with_enough_queries_or_with_all_in_flight(clock, enough, last):
    queue = BatchQueue(enough)
    assert wait_after(queue, "") is None
    assert wait_after(queue, "a") == LEAST_PATIENCE
    assert wait_after(queue, last) == 0 and taken(queue) == "A" + last.upper()
    assert wait_after(queue, "a") == LEAST_PATIENCE


def test_a_batch_waits_as_long_as_the_last_call_took_after_its_last_query(clock):
    queue = BatchQueue(4)
    wait_after(queue, IN_FLIGHT)
    with queue.take(IN_FLIGHT):
        clock.now += 3
    assert wait_after(queue, "a") == 3
    clock.now += 2
    assert (wait_after(queue, ""), wait_after(queue, "b")) == (1, 3)
    clock.now += 4
    assert wait_after(queue, "") == 0


def test_a_late_episode_is_waited_for_again_only_once_its_query_has_come(clock):
    queue = BatchQueue(4)
    assert wait_after(queue, "ab") > 0 and taken(queue) == "AB"
    assert wait_after(queue, "ab") == 0 and taken(queue) == "AB"
    assert wait_after(queue, "c") > 0
    assert wait_after(queue, "ab") == 0 and taken(queue) == "CAB"
    assert wait_after(queue, "ab") > 0
    assert wait_after(queue, "dc") == 0 and taken(queue) == "ABDC"
    assert wait_after(queue, "abc") > 0
