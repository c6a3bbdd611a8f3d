"""The keys that go with `transport: tcp`."""

import pytest

from tests.support.common import refusal, run
from tests.support.tcp import tcp_incast


def test_a_result_holds_a_scenario_that_runs_the_same():
    result = run(tcp_incast(2, "100KB", {"cc": "reno"}))
    assert run(result.scenario).flows == result.flows


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        (tcp_incast(1, 1, {"verb": "write"}), "verb: this key is RoCE's"),
        (tcp_incast(1, 1, {"message_size": 1}), "message_size: this key is RoCE's"),
        (tcp_incast(1, 1, {"first_psn": 0}), "first_psn: this key is RoCE's"),
        (tcp_incast(1, 1, {"vlan_priority": 3}), "TCP's frames carry no VLAN tag"),
        (tcp_incast(1, 1, {"pattern": "storage"}), "transport"),
        (tcp_incast(1, 1, {"cc": "dcqcn"}), "TCP takes cubic or reno, not 'dcqcn'"),
        (tcp_incast(1, 1, {"cc": {"g": 1}}), "TCP takes cubic or reno"),
        (tcp_incast(1, 1, {"cc": {"name": "reno", "beta": 1}}), "reno has no such parameter"),
        (tcp_incast(1, 1, {"transport": "roce", "cc": "reno"}), "reno is TCP's"),
        (tcp_incast(1, 1, {"transport": "tpc"}), "did you mean 'tcp'"),
        (tcp_incast(1, 1, nic={"cc": "cubic"}), "cubic is TCP's"),
        (tcp_incast(1, 1) | {"fabric": {"hosts_per_leaf": 2, "overlay": "vxlan"}}, "TCP is not carried under"),
    ],
)
def test_what_does_not_go_with_tcp_is_refused_by_name(scenario, words):
    assert words in refusal(scenario)
