from whyqueued.slack.pace import Pace


def test_the_limit_is_per_person_over_a_sliding_minute():
    now = 0
    pace = Pace(per_minute=2, clock=lambda: now)
    assert pace.wait("U1") == 0
    now = 45
    assert [pace.wait("U1"), pace.wait("U1"), pace.wait("U2")] == [0, 15, 0]
    now = 61
    assert [pace.wait("U1"), pace.wait("U1")] == [0, 44]
