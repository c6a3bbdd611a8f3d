"""`emu run` does the next long variant on a second core."""

import multiprocessing

from emu.runner import lookahead
from emu.runner.runner import run_variant
from emu.runner.worker_process import WorkerProcess
from tests.support.common import printed


def test_long_variants_run_on_a_second_core_with_the_same_result(monkeypatch):
    monkeypatch.setattr(lookahead, "usable_cores", lambda: 2)
    short = ("--set", "duration=300us", "--set", "warmup=0us", "--seed", 5, "--seeds", 2, "--engine", "sim")
    on_one_core = printed("run", "incast-6to1", *short, status=1)["runs"]
    done_here = []
    monkeypatch.setattr(
        "emu.runner.runner.run_variant", lambda *args: done_here.append(args[0].name) or run_variant(*args)
    )
    monkeypatch.setattr(lookahead, "_MIN_PACKET_HOPS", 0)
    assert printed("run", "incast-6to1", *short, status=1)["runs"] == on_one_core
    assert done_here == ["ecn-pfc", "sliced"] * 2
    assert not multiprocessing.active_children()

    def interrupt_once_the_worker_is_done(*_):
        (future,) = futures
        future.result(60)
        raise KeyboardInterrupt

    futures, submit = [], WorkerProcess.submit
    monkeypatch.setattr(WorkerProcess, "submit", lambda *args: futures.append(submit(*args)) or futures[-1])
    monkeypatch.setattr("emu.runner.runner.run_variant", interrupt_once_the_worker_is_done)
    assert [run["variant"] for run in printed("run", "incast-6to1", *short, status=130)["runs"]] == ["pfc-only"]
