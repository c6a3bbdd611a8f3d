"""Recovery from loss by selective repeat."""

import random

import pytest

from tests.datapath.back_to_back import VERBS, BackToBack, losing

SELECTIVE = {"recovery": "selective-repeat"}


def test_selective_repeat_reports_each_gap_and_resends_only_that():
    link = BackToBack(losing(data=[3, 4, 8]), nic=SELECTIVE, size=10 * 1024)
    assert [(nak.psn, nak.msn) for nak in link.labelled("nak")] == [(2, 2), (7, 1)]
    assert [packet.psn for packet in link.labelled("data")] == [*range(10), 2, 3, 7]
    assert (link.flow.resent_bytes, link.flow.timeouts, link.flow.unfinished_connections) == (3072, 0, 0)


def test_a_resend_that_is_lost_again_is_noticed_at_the_next_one():
    link = BackToBack(losing(data=[3, 8, 11]), nic=SELECTIVE, size=10 * 1024)
    assert [packet.psn for packet in link.labelled("data")] == [*range(10), 2, 7, 2]
    assert link.flow.timeouts == 0


def test_a_lost_tail_is_found_by_one_timeout():
    link = BackToBack(losing(data=[7, 8, 9, 10]), nic=SELECTIVE, size=10 * 1024)
    assert (link.flow.timeouts, link.flow.unfinished_connections) == (1, 0)


@pytest.mark.parametrize("seed", range(30))
def test_under_random_loss_selective_repeat_delivers_all_and_resends_less(seed):
    def resent(nic):
        rng = random.Random(seed)
        keys = {"verb": VERBS[seed % 2], "size": 300_000, "message_size": rng.randint(200, 90_000)}
        link = BackToBack(lambda *_: rng.random() < 0.05, nic=nic | {"retries": 100}, first_psn=0xFFFFA0, **keys)
        assert (link.flow.delivered_bytes, link.flow.unfinished_connections) == (300_000, 0)
        return link.flow.retransmits

    assert resent(SELECTIVE) < resent({}) / 2
