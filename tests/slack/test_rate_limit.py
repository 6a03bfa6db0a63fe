from whyqueued.slack.rate_limit import RateLimiter


def test_the_limit_is_per_person_over_a_sliding_minute():
    now = 0
    rate_limiter = RateLimiter(per_minute=2, clock=lambda: now)
    assert rate_limiter.wait("U1") == 0
    now = 45
    assert [rate_limiter.wait("U1"), rate_limiter.wait("U1"), rate_limiter.wait("U2")] == [0, 15, 0]
    now = 61
    assert [rate_limiter.wait("U1"), rate_limiter.wait("U1")] == [0, 44]
