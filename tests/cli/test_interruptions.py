"""A command that is killed, or whose output goes nowhere."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import emu
from tests.support.common import EMU, incast, invoke, printed, saved
from tests.support.processes import BackgroundCommand, wait_until


def test_a_killed_run_is_incomplete_everywhere():
    expect = ["drops == 0", "goodput_gbps > 2 * variants.second.goodput_gbps"]
    variants = {"first": {"expect": expect}, "second": {"duration": "10s"}}
    scenario = saved(incast(duration="20us", variants=variants))
    with BackgroundCommand("run", scenario, "--engine", "sim", "--out", "out", "--pcap", "--pcap-limit", "10KB"):
        wait_until(Path("out/result.json").exists)
    stored = json.loads(Path("out/result.json").read_text())
    for document in (stored, printed("report", "out")):
        assert (document["complete"], [run["passed"] for run in document["runs"]]) == (False, [False])
    assert [(run["complete"], run["passed"]) for run in printed("compare", "out")["runs"]] == [(False, False)]
    shown = [invoke(name, "out").stdout for name in ("report", "compare")]
    for text in (*shown, Path("out/report.html").read_text()):
        assert "INCOMPLETE" in text and "Not run: second" in text and "as expected" not in text
    assert Path("out/summary.csv").read_text().split()[1].endswith(",False")
    assert "incomplete" in invoke("export", "out", "--to", "eos").stderr

    stored["runs"][0]["passed"] = True  # as the first release stored it
    Path("out/result.json").write_text(json.dumps(stored))
    result = emu.load_result("out")
    assert not result.runs[0].passed and "incomplete" in repr(result)


def test_a_run_with_an_unchecked_expectation_is_not_called_as_expected():
    variants = {"first": {"expect": ["drops == 0", "drops < variants.second.drops"]}, "second": {"seed": 2}}
    scenario = saved(incast(duration="20us", variants=variants))
    invoke("run", scenario, "--engine", "sim", "--variant", "first", "--json", "--out", "out")
    assert "as expected" not in Path("out/report.html").read_text()


def test_a_reader_that_has_gone_costs_neither_the_files_nor_the_status():
    reading, writing = os.pipe()
    os.close(reading)
    scenario = saved(incast(duration="20us", expect=["drops > 0"]))
    done = subprocess.run([*EMU, "run", scenario, "--engine", "sim", "--out", "out"], stdout=writing, stderr=writing)
    os.close(writing)
    assert done.returncode == 1 and Path("out/report.html").exists() and emu.load_result("out").complete


@pytest.mark.parametrize("words", [["--help"], ["list"], ["run", "scenario.json", "--engine", "sim", "--json"]])
def test_a_full_disk_gets_a_message(words):
    saved(incast(duration="20us"))
    with open("/dev/full", "w") as full:
        done = subprocess.run([*EMU, *words], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1] == "emu: cannot write to standard output: No space left on device"


def test_a_sweep_says_how_many_of_its_points_it_holds():
    invoke(
        "sweep", saved(incast(duration="20us")), "--seeds", 3, "--shard", "1/3", "--jobs", 1, "--json", "--out", "out"
    )
    assert "incomplete: it holds 1 of 3 points" in invoke("report", "out").stdout
