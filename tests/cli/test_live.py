"""`emu run --live`, through a real terminal."""

import re

from pytest import approx

from tests.support.common import incast, invoke, printed, saved
from tests.support.repeats import retry_if_late
from tests.support.terminal import Terminal, row

PAUSED = incast(duration="600us", switch={"ecn": "off", "pfc": {"xoff": "100KB"}}, nic={"mtu": 4096})


@retry_if_late
def test_live_shows_rates_queues_and_pauses_moving_and_then_the_same_result(engine):
    with Terminal("run", saved(PAUSED), "--engine", engine, "--dilation", "4000", "--live", "--out", "out") as terminal:
        frames = ["\n".join(lines) for lines in terminal.frames()]
        assert terminal.exit_status() == 0, frames[-1]
        assert terminal.commands() == []
    assert len({time for frame in frames for time in re.findall(r"(\d+) us of fabric time", frame)}) >= 5
    settled = [frame for frame in frames if re.search(r"[3-5]\d\d us of fabric", frame) and row(frame, "leaf1>h3")]
    assert any(float(row(frame, "h1-h3")[2]) == approx(49, abs=6) for frame in settled)
    assert any(re.search(r"leaf1>h3 .* [12]\d\d KB", frame) for frame in settled)
    assert any(re.search(r"h1>leaf1 .* [45]\d%$", frame, re.M) for frame in settled)
    assert "Report: out/report.html" in frames[-1] and "of fabric time" not in frames[-1]
    assert not terminal.screen.cursor.hidden
    if engine == "sim":
        assert printed("report", "out")["runs"][0]["summary"] == approx(
            printed("run", saved(PAUSED), "--engine", "sim")["runs"][0]["summary"]
        )


def test_live_fits_a_small_terminal_and_gives_it_back_at_ctrl_c():
    with Terminal("run", "incast-6to1", "--engine", "sim", "--live", rows=14, columns=60) as terminal:
        frames = terminal.frames()
        assert "ecn-pfc" in next(lines for lines in frames if any("Paused" in line for line in lines))[0]
        terminal.child.sendintr()
        assert "Interrupted" in "".join(list(frames)[-1])
        assert terminal.exit_status() == 130
        assert not terminal.screen.cursor.hidden


def test_without_a_terminal_live_says_so_and_runs():
    assert "needs a terminal" in invoke("run", saved(PAUSED), "--engine", "sim", "--live", "--json").stderr
