from galahad.policies.slots import Gathering

PLAYING = ["a", "b", "c", "d"]


def test_batches_are_whole_again_after_one_pause_of_a_worker():
    gathering = Gathering(4)
    assert not gathering.is_due(["a", "b"], PLAYING)
    gathering.note_batch(["a", "b"], PLAYING)
    assert gathering.is_due(["a", "b"], PLAYING)
    gathering.note_batch(["a", "b", "c"], PLAYING)
    gathering.note_batch(["a", "b", "c", "d"], PLAYING)
    assert not gathering.is_due(["a", "b", "c"], PLAYING)


def test_an_episode_that_is_always_slow_is_waited_for_three_times_in_twenty_queries():
    gathering, waits = Gathering(4), 0
    for _ in range(20):
        waits += not gathering.is_due(PLAYING[:3], PLAYING)
        gathering.note_batch(PLAYING[:3], PLAYING)
        gathering.note_batch(PLAYING, PLAYING)
    assert waits == 3
