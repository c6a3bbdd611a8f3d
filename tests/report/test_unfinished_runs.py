"""No table or plot gives a time for a run that left flows unfinished."""

import csv
import json
from pathlib import Path

from emu.report.studies import sweep_plots
from emu.studies.schema.sweep import SweepResult
from tests.support.common import invoke, saved

SHORT_RUN = {
    "duration": "400us",
    "fabric": {"hosts_per_leaf": 5},
    "nic": {"mtu": 4096},
    "traffic": [
        {"pattern": "incast", "from": "h1..h3", "to": "h5", "size": "1MB"},
        {"from": "h4", "to": "h5", "size": "10KB"},
    ],
}
LATE_MARKS, EARLY_MARKS = "{kmin: 2MB, kmax: 4MB}", "{kmin: 5KB, kmax: 20KB}"


def test_a_sweep_gives_no_time_for_a_point_that_left_flows_unfinished():
    text = invoke("sweep", saved(SHORT_RUN), "--over", f"switch.ecn={LATE_MARKS},{EARLY_MARKS}", "--out", "out").stdout
    assert "unfinished" in next(line for line in text.splitlines() if "5KB" in line)
    with Path("out/sweep.csv").open() as file:
        rows = [(bool(row["fct_p99_us"]), bool(row["fct_mean_us"]), row["unfinished"]) for row in csv.DictReader(file)]
    assert rows == [(True, True, "0"), (False, False, "3")]
    assert ">unfinished<" in Path("out/sweep.html").read_text()


def test_a_heat_map_blanks_a_cell_if_any_of_its_seeds_was_unfinished():
    rows = [
        {"key": key, "engine": "sim", "error": None, "fct_p99_us": time_us, "unfinished": unfinished}
        for key, time_us, unfinished in (("a", 300, 0), ("b", 5, 3), ("b", 280, 0))
    ]
    sweep = SweepResult(name="", created="", versions={}, fingerprint="", variant="", keys=["key"], rows=rows)
    axes = sweep_plots.plot_heat_maps(sweep, ["key"])
    assert axes.images[0].get_array().tolist() == [[300, None]]
    assert "unfinished" in [text.get_text() for text in axes.texts]


def test_variants_and_compared_results_give_no_time_where_flows_were_unfinished():
    variants = {"late": {"switch.ecn": {"kmin": "2MB", "kmax": "4MB"}}, "early": {"switch.ecn": {"kmin": 0, "kmax": 0}}}
    ran = invoke("run", saved(SHORT_RUN | {"variants": variants}), "--engine", "sim", "--out", "out", status=1)
    for text in (ran.stdout, invoke("compare", "out").stdout):
        line = next(line for line in text.splitlines() if "Mean completion time" in line)
        assert line.split()[-2:] == ["us", "unfinished"]
    late, early = (each["summary"] for each in json.loads(Path("out/result.json").read_text())["runs"])
    assert late["fct_p99_us"] and late["fct_mean_us"]
    assert (early["fct_p99_us"], early["fct_mean_us"], early["slowdown_p50"]) == (None, None, None)
