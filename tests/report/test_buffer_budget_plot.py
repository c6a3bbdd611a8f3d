"""The diagram of a switch's buffer budget."""

from tests.support.common import incast, run


def test_the_buffer_budget_has_headroom_xoff_and_kmax_on_one_scale():
    from emu.report.plots.diagrams import plot_buffer_budget

    switch = {"ecn": {"kmax": "300KB"}, "pfc": {"xoff": "80KB", "headroom": "40KB"}}
    axes = plot_buffer_budget(run(incast(size="1MB", switch=switch)))
    bars = {label.get_text(): bar.get_width() for label, bar in zip(axes.get_yticklabels(), axes.patches, strict=True)}
    assert [next(kb for name, kb in bars.items() if word in name) for word in ("alone", "above XOFF", "Kmax")] == [
        80,
        40,
        300,
    ]
