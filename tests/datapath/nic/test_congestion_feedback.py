"""The CNPs and ECN echoes with which a receiver answers marks."""

import pytest

from tests.datapath.back_to_back import BackToBack, label_of
from tests.support.common import US


@pytest.mark.parametrize(
    ("profile", "cnps", "gap_us"), [("hpcc-ns3", 100, 0.0885), ("connectx", 3, 4.07), ("paper", 1, None)]
)
def test_cnps_are_paced_as_the_profile_says(profile, cnps, gap_us):
    cc = {"profile": profile, "min_rate": "100Gbps"}
    sent = BackToBack(mark=lambda packet: label_of(packet) == "data", size=102_400, cc=cc).labelled("cnp")
    assert len(sent) == cnps
    assert gap_us is None or (sent[1].due_ps - sent[0].due_ps) / US == pytest.approx(gap_us, abs=0.005)


def test_the_papers_receiver_reports_a_mark_at_the_end_of_its_quiet_time():
    first, second = BackToBack(
        mark=lambda packet: label_of(packet) == "data" and packet.psn < 2, size="2MB", cc={"profile": "paper"}
    ).labelled("cnp")
    assert second.due_ps - first.due_ps == 50 * US


def test_dctcps_receiver_acknowledges_at_each_change_of_ce():
    acks = BackToBack(
        mark=lambda packet: label_of(packet) == "data" and packet.psn in (3, 4), size=7168, cc="dctcp"
    ).labelled("ack")
    assert [(ack.psn, ack.becn) for ack in acks] == [(2, False), (4, True), (6, False)]
