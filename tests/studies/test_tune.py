"""`emu tune`, `emu export`, the stored studies, and the guide that joins them."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from pytest import approx

import emu
from tests.support.common import DATA, ROOT, incast, invoke, printed, saved, within
from tests.support.configs import junos, sonic

SMALL = incast(3, duration="4ms", warmup="2ms", nic={"mtu": 4096})
SYSTEMS = ["sonic", "cumulus", "eos", "nxos", "junos", "os10", "tc"]


@pytest.mark.netns
def test_the_guides_commands_run_and_its_change_is_an_improvement():
    guide = (ROOT / "docs" / "guides" / "thresholds.md").read_text()
    blocks = {language: re.findall(rf"```{language}\n(.*?)```", guide, re.S) for language in ("json", "yaml", "sh")}
    saved(blocks["json"][0], "leaf.json")
    saved(blocks["yaml"][0], "mine.yaml")
    for line in "".join(blocks["sh"]).splitlines():
        command, _, target = line.partition(" > ")
        output = invoke(*shlex.split(command)[1:]).stdout
        if target:
            saved(output, target)
    tuning, ticket = printed("report", "tuned"), printed("report", "ticket")
    own = [each for each in tuning["confirmations"] if each["candidate"]["kind"] == "own"]
    assert [each["candidate"]["engine"] for each in own] == ["sim", "netns"]
    for each in own:
        assert each["present"]["pause_fraction"] > 0.5 > 0.01 > each["candidate"]["pause_fraction"]
        assert not set(each["candidate"]["seeds"]) & set(tuning["trials"][0]["performance"][0]["seeds"])
    assert tuning["conclusion"][0].startswith("This change fixes a problem, but at a cost")
    verdicts = [{each["name"]: each["verdict"] for each in side["checks"]} for side in (ticket, ticket["proposed"])]
    assert [each["victim"] for each in verdicts] == ["warn", "pass"]
    assert ticket["proposed"]["port_thresholds"] == tuning["recommended_by_port"]
    assert printed("import", "rollback.json")["ecn"][0]["raw"] == printed("import", "leaf.json")["ecn"][0]["raw"]


def tuned(*arguments, scenario=SMALL):
    return printed(
        "tune", saved(scenario), *arguments, "--engine", "sim", "--trials", 6, "--seeds", 1, "--own-traffic-only"
    )


def test_where_no_queue_forms_nothing_beats_the_present_values():
    tuning = tuned(scenario=incast(1, duration="200us"))
    assert (tuning["outcome"], tuning["recommended"]) == ("nothing-better", None)
    assert tuning["conclusion"][0].startswith("Keep your values")


def test_several_scenarios_and_dcqcns_parameters_are_tuned_together_on_any_number_of_cores():
    arguments = (saved(incast(2, duration="1ms", nic={"mtu": 4096}), "other.json"), "--dcqcn")
    one, two = (tuned(*arguments, "--jobs", jobs) for jobs in (1, 2))
    assert one["trials"] == two["trials"]
    assert [each["scenario"] for each in one["trials"][0]["performance"]] == ["scenario", "other"]
    assert len({trial["settings"].get("nic.cc.hyper_step") for trial in one["trials"]}) > 1


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"nic": {"cc": "timely"}}, "no flow reacts to ECN"),
        ({"switch": {"ecn": {"priorities": [5]}}}, "apply to none"),
    ],
)
def test_thresholds_that_would_change_nothing_are_not_searched(changes, words):
    assert words in invoke("tune", saved(SMALL | changes), status=2).stderr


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


def exported(file, system, *arguments):
    changes = ("--switch-config", file, "--set", "switch.ecn={kmin: 50KB, kmax: 200KB, pmax: 10%}", *arguments)
    invoke("run", saved(incast(size=1)), *changes, "--engine", "sim", "--json", "--out", "out")
    return [invoke("export", "out", "--to", system, *more).stdout for more in ((), ("--rollback",))]


def test_export_turns_on_the_flags_that_were_off_and_the_rollback_turns_them_off_again():
    forward, back = (
        json.loads(text)["WRED_PROFILE"]["LOSSLESS"] for text in exported(sonic(wred={"ecn": "ecn_none"}), "sonic")
    )
    assert (forward["ecn"], forward["wred_green_enable"], forward["green_min_threshold"]) == (
        "ecn_all",
        "true",
        "50000",
    )
    assert (back["ecn"], back["green_min_threshold"]) == ("ecn_none", "1048576")


def test_export_addresses_the_imported_profile_in_its_own_unit():
    forward, back = exported(junos(), "junos", "--queue-buffer", "1MB")
    assert "drop-profiles ramp interpolate fill-level [ 5 20 ]" in forward
    assert "drop-profiles ramp interpolate fill-level [ 10 40 ]" in back


def test_the_rollback_of_a_proposal_is_todays_values_even_without_todays_file():
    invoke("check", saved(SMALL), "--proposed", sonic(), "--formulas-only", "--json", "--out", "out")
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
    invoke("check", saved(SMALL), *files, "--set", "switch.ecn.kmin=20KB", "--json", "--out", "next")
    saved(invoke("export", "next", "--to", system).stdout, "change")
    proposed = printed("check", saved(SMALL), *files, "--proposed", "change")["proposed"]
    assert proposed["thresholds"]["leaf1"]["kmin_bytes"] == approx(20_000, abs=512)


def test_what_cannot_be_exported_says_why():
    assert "ECN is off" in invoke("export", result_with("off"), "--to", "eos", status=2).stderr
    assert "values to go back to" in invoke("export", "out", "--to", "eos", "--rollback", status=2).stderr
    assert "name a folder that emu wrote" in invoke("export", "nowhere", "--to", "eos", status=2).stderr


@pytest.mark.parametrize("study", ["check", "sweep", "tune"])
def test_a_stored_study_of_format_1_opens_whole(study):
    Path("old").mkdir()
    stored = json.loads(Path(shutil.copy(DATA / f"{study}-format-1.json", f"old/{study}.json")).read_text())
    assert within(stored, printed("report", "old"))
    shown = invoke("report", "old").stdout
    assert f"old/{study}.html" in shown
    assert ("run `emu tune` again" in " ".join(shown.split())) == (study == "tune")
    if study != "sweep":
        assert "1048576" in invoke("export", "old", "--to", "sonic", "--rollback").stdout
    saved(stored | {"format": 2}, f"old/{study}.json")
    assert "upgrade emu" in invoke("report", "old", status=2).stderr
