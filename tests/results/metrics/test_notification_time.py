"""The time from a queue passing Kmin to the first rate cut."""

from pytest import approx

from tests.support.common import incast, run


def test_the_time_to_the_first_cut_is_the_same_on_both_engines(engine):
    switch = {"ecn": {"kmin": "20KB", "kmax": "20KB", "mark_at": "dequeue", "notify": "switch"}}
    scenario = incast(duration="60us", switch=switch)
    scenario["fabric"]["delay"] = "5us"
    assert run(scenario, engine).summary.notification_us == approx(5, abs=0.6)
