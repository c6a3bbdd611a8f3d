"""The latency and IOPS of storage traffic."""

import pytest
from pytest import approx

import emu
from tests.support.common import incast, refusal, run

UNCONTROLLED = {"nic": {"cc": "none"}}


def storage(**entry):
    return {
        "duration": "2ms",
        "warmup": "500us",
        "fabric": {"hosts_per_leaf": 3},
        "traffic": {"pattern": "storage", **entry},
    }


def test_one_command_at_a_time_takes_two_crossings_the_drive_and_its_data(engine):
    flow = run(storage(**{"from": "h1", "to": "h3"}, block="4KiB", queue_depth=1, service_time="80us"), engine).flows[0]
    late_us = 2 * 0.5 * (engine == "netns")  # what a valid run allows each crossing
    assert flow.latency_us == approx(2 * 2.2 + 80 + 5 * 0.0885, abs=0.3 + late_us)
    assert flow.iops == approx(1e6 / flow.latency_us, rel=0.06)


@pytest.mark.parametrize(
    ("operation", "ends"), [("read", {"from": "h1..h2", "to": "h3"}), ("write", {"from": "h3", "to": "h1..h2"})]
)
def test_deep_queues_fill_the_link_and_obey_littles_law(operation, ends):
    summary = run(storage(operation=operation, block="32KiB", queue_depth=4, **ends) | UNCONTROLLED).summary
    assert summary.iops * 32768 * 8 / 1e9 == approx(summary.goodput_gbps, rel=0.01) == approx(92.3, rel=0.01)
    assert summary.iops * summary.latency_us / 1e6 == approx(8, rel=0.01)


def test_what_probes_and_storage_cannot_do_is_refused_by_name():
    probe = {"pattern": "probe", "from": "h1", "to": "h2", "frames": 64}
    assert "use 64B to 9600B" in refusal(incast(traffic=probe | {"frames": 63}))
    assert "no meaning for the pattern probe" in refusal(incast(traffic=probe | {"qps": 2}))
    assert "whole blocks of 128KiB: use 1MiB" in refusal(storage(**{"from": "h1", "to": "h3"}, size="1MB"))
    with pytest.raises(emu.CannotRunError, match="cannot do the pattern probe"):
        emu.run("latency", engine="netns")
