"""Whether a run meets each form of expectation."""

import pytest

import emu
from tests.support.common import incast, run


@pytest.mark.parametrize(
    ("expectation", "met"),
    [
        ("drops == 0", True),
        ("flows.*.share == 50% +- 1%", True),
        ("flows.h1-*.share == 40% \N{PLUS-MINUS SIGN} 1%", False),
        ("10Gbps < flows.h1-h3.goodput_gbps < 50", True),
        ("ports.leaf1>h3.queue_max_bytes>50KB", True),
        ("ports.h*>leaf1.pause_fraction > 0", False),
        ("fct_p99_us < 1ms", True),
        ("goodput_gbps >= 1.9 * flows.h1-h3.goodput_gbps", True),
        ("ports.h1>leaf1.ingress_peak_bytes >= 0", False),
    ],
)
def test_expectations(expectation, met):
    result = run(incast(size="100KB", expect=[expectation]))
    assert (result.expectations[0].met, result.passed) == (met, met)


def test_an_expectation_compares_variants_and_is_not_checked_without_the_other():
    variants = {"a": {"expect": "fct_mean_us < variants.b.fct_mean_us"}, "b": {"fabric.rate": "10G"}}
    scenario = incast(size="100KB", variants=variants)
    assert emu.run(scenario).runs[0].expectations[0].met is True
    assert run(scenario, variants="a").expectations[0].met is None
