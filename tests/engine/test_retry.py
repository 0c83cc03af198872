"""The retry policy."""

from custom_components.magpie.engine.model.retry import RetryPolicy


def test_the_last_pause_repeats():
    policy = RetryPolicy((1, 5))

    assert [policy.pause(failures) for failures in range(5)] == [0, 1, 5, 5, 5]
    assert policy.allows_retry(1_000)


def test_the_first_try_counts_towards_the_limit():
    policy = RetryPolicy((1,), max_tries=3)

    assert [policy.allows_retry(failures) for failures in (1, 2, 3)] == [True, True, False]
    assert policy.schedule == [0, 1, 1]


def test_a_pause_ends_on_time_or_when_the_clock_is_set_back():
    policy = RetryPolicy((60,))

    assert [policy.is_waiting(1, 100, now) for now in (99, 100, 159, 160)] == [0, 1, 1, 0]
    assert not policy.is_waiting(0, 100, 100)
