"""Exported configuration, read back by `emu import` and `emu check`."""

import json
from pathlib import Path

import pytest
from pytest import approx

import emu
from tests.support.common import incast, invoke, printed, saved
from tests.support.configs import junos, sonic

SMALL_INCAST = incast(3, duration="4ms", warmup="2ms", nic={"mtu": 4096})
SYSTEMS = ["sonic", "cumulus", "eos", "nxos", "junos", "os10", "tc"]


def result_with(ecn):
    Path("out").mkdir()
    Path("out/result.json").write_text(emu.run(incast(size=1, switch={"ecn": ecn})).model_dump_json())
    return "out"


@pytest.mark.parametrize("system", SYSTEMS)
def test_export_followed_by_import_gives_the_same_values_within_the_rounding(system):
    folder = result_with({"kmin": 123_456, "kmax": 987_654, "pmax": "7%"})
    saved(invoke("export", folder, "--to", system, "--queue-buffer", "2MB").stdout, "lines")
    (ecn,) = printed("import", "lines")["ecn"]
    step_bytes = {"junos": 20_000, "os10": 1024}.get(system, 0)
    assert [ecn["kmin_bytes"], ecn["kmax_bytes"]] == approx([123_456, 987_654], abs=step_bytes / 2)
    assert (ecn["pmax"], ecn["queues"]) == (0.07, [3])
    run = printed("run", saved(incast(size=1)), "--engine", "sim", "--switch-config", "lines")["runs"][0]
    assert run["ports"][1]["kmin_bytes"] == ecn["kmin_bytes"]


def export_with_rollback(file, system, *arguments):
    changes = ("--switch-config", file, "--set", "switch.ecn={kmin: 50KB, kmax: 200KB, pmax: 10%}", *arguments)
    invoke("run", saved(incast(size=1)), *changes, "--engine", "sim", "--json", "--out", "out")
    return [invoke("export", "out", "--to", system, *more).stdout for more in ((), ("--rollback",))]


def test_export_turns_on_the_flags_that_were_off_and_the_rollback_turns_them_off_again():
    forward, back = (
        json.loads(text)["WRED_PROFILE"]["LOSSLESS"]
        for text in export_with_rollback(sonic(wred={"ecn": "ecn_none"}), "sonic")
    )
    assert (forward["ecn"], forward["wred_green_enable"], forward["green_min_threshold"]) == (
        "ecn_all",
        "true",
        "50000",
    )
    assert (back["ecn"], back["green_min_threshold"]) == ("ecn_none", "1048576")


def test_export_addresses_the_imported_profile_in_its_own_unit():
    forward, back = export_with_rollback(junos(), "junos", "--queue-buffer", "1MB")
    assert "drop-profiles ramp interpolate fill-level [ 5 20 ]" in forward
    assert "drop-profiles ramp interpolate fill-level [ 10 40 ]" in back


def test_the_rollback_of_a_proposal_is_todays_values_even_without_todays_file():
    invoke("check", saved(SMALL_INCAST), "--proposed", sonic(), "--formulas-only", "--json", "--out", "out")
    assert printed("export", "out", "--to", "sonic")["ecn"]["kmin_bytes"] == 2**20
    assert printed("export", "out", "--to", "sonic", "--rollback")["ecn"]["kmin_bytes"] == 100_000


@pytest.mark.parametrize("system", SYSTEMS)
def test_exported_lines_can_be_checked_as_a_change_to_the_file_that_they_came_from(system):
    saved(
        invoke(
            "export", result_with({"kmin": "400KB", "kmax": "800KB"}), "--to", system, "--queue-buffer", "2MB"
        ).stdout,
        "today",
    )
    files = ("--switch-config", "today", "--formulas-only", "--set", "switch.pfc=on")
    invoke("check", saved(SMALL_INCAST), *files, "--set", "switch.ecn.kmin=20KB", "--json", "--out", "next")
    saved(invoke("export", "next", "--to", system).stdout, "change")
    proposed = printed("check", saved(SMALL_INCAST), *files, "--proposed", "change")["proposed"]
    assert proposed["thresholds"]["leaf1"]["kmin_bytes"] == approx(20_000, abs=512)


def test_what_cannot_be_exported_says_why():
    assert "ECN is off" in invoke("export", result_with("off"), "--to", "eos", status=2).stderr
    assert "values to go back to" in invoke("export", "out", "--to", "eos", "--rollback", status=2).stderr
    assert "name a folder that emu wrote" in invoke("export", "nowhere", "--to", "eos", status=2).stderr
