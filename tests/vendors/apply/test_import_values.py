"""Values whose meaning a vendor documents apart from the file, and those that a file leaves to be assumed."""

import json

import pytest

from emu.core.time import MICROSECOND, MILLISECOND
from emu.planner.experiment import plan_variants
from emu.scenario.source import ScenarioSource
from emu.vendors.apply.config_files import ConfigFiles
from emu.vendors.base.units import UnitSizes
from tests.support.common import incast, printed, saved
from tests.support.configs import junos as junos_file
from tests.support.configs import sonic as sonic_file
from tests.vendors import test_eos, test_junos, test_nxos
from tests.vendors.helpers import driver_of, marks_and_drops, read_detected

ROCE = "nv set qos roce mode lossless\n"
CLASS_3 = "nv set qos congestion-control default-global traffic-class 3"
PFC_TABLES = {"PORT_QOS_MAP": {"Ethernet0": {"pfc_enable": "3"}}}
BALANCING = "set forwarding-options enhanced-hash-key ecmp-dlb"


def sonic_json(**more):
    return json.dumps(PFC_TABLES | more, indent=1)


def imported_ramp(file, *options):
    row = printed("import", file, *options)["ecn"][-1]
    return row["kmin_bytes"], row["kmax_bytes"], row["pmax"]


def plan_with_files(*files, unit_sizes=None, **scenario):
    text = incast(size=1, fabric={"leaves": 2, "spines": 2, "hosts_per_leaf": [2, 1]}, **scenario)
    imports = ConfigFiles(files, None, unit_sizes or UnitSizes())
    return plan_variants(ScenarioSource.from_file(saved(text), imports=imports))[0].plan


def planned_thresholds(*files, **scenario):
    marker = next(port for port in plan_with_files(*files, **scenario).ports if port.switch).markers[3]
    return marker.kmin_bytes, marker.kmax_bytes


@pytest.mark.parametrize("group", [{"profile": "NULL"}, {"NULL": "NULL"}])
def test_a_priority_group_without_a_profile_takes_the_default_alpha(group):
    defaults = {"SITE": {"default_dynamic_th": "1"}}
    config = read_detected(
        "sonic", sonic_json(BUFFER_PG={"Ethernet0|3-4": group}, DEFAULT_LOSSLESS_BUFFER_PARAMETER=defaults)
    )
    assert (config.ports["Ethernet0"].alpha.value, config.unread) == (2, [])


def test_a_file_of_computed_buffers_alone_is_read():
    alone = {
        "BUFFER_PG": {"Ethernet0|3-4": {"profile": "NULL"}},
        "DEFAULT_LOSSLESS_BUFFER_PARAMETER": {"A": {"default_dynamic_th": "0"}},
    }
    assert [row["value"] for row in printed("import", saved(alone))["values"] if "alpha" in row["setting"]] == ["1"]


def test_sonic_marks_without_wred():
    assert imported_ramp(sonic_file(wred={"wred_green_enable": "false"})) == (1_048_576, 2_097_152, 0.05)


@pytest.mark.parametrize("prefix", ["green_ect", "ecn_green"])
def test_sonics_ramp_for_ecn_capable_packets_comes_first(prefix):
    own = {f"{prefix}_min_threshold": "7000", f"{prefix}_max_threshold": "21000", f"{prefix}_mark_probability": "30"}
    assert imported_ramp(sonic_file(wred=own)) == (7000, 21_000, 0.3)


def test_a_sonic_threshold_of_0_is_the_whole_buffer():
    assert imported_ramp(sonic_file(wred={"green_max_threshold": "0"}))[:2] == (1_048_576, 12_000_000)
    assert imported_ramp(sonic_file(wred={"green_min_threshold": "0"}))[:2] == (12_000_000, 12_000_000)
    assert (
        planned_thresholds(sonic_file(wred={"green_max_threshold": "0"}, pool=False), switch={"buffer": "8MB"})[1]
        == 8_000_000
    )


def test_each_asic_keeps_its_queues():
    profile = {"W": {"ecn": "ecn_all", "green_min_threshold": "1", "green_max_threshold": "2"}}
    asics = {
        f"asic{n}": {"WRED_PROFILE": profile, "QUEUE": {f"Ethernet{n}|3": {"wred_profile": "W"}}} for n in range(2)
    }
    apart = [own | {"DEVICE_METADATA": {"localhost": {"asic_name": name}}} for name, own in asics.items()]
    for files in ([asics], apart):
        (found,) = driver_of("sonic").read_merged([[json.dumps(each)] for each in files]).markings
        assert json.loads(found.vendor_data["asics"]) == {"asic0": "Ethernet0|3", "asic1": "Ethernet1|3"}
        assert marks_and_drops(found) == (True, False)


def test_cumulus_in_relative_mode_ignores_bytes():
    settings = ("min-threshold 9", "mode relative", "min-threshold-percent 20", "max-threshold-percent 80")
    text = ROCE + "".join(f"{CLASS_3} {setting}\n" for setting in settings)
    assert imported_ramp(saved(text, "a.txt"), "--queue-buffer", "1MB") == (200_000, 800_000, 1)
    assert imported_ramp(saved(f"{text}{CLASS_3} mode absolute\n", "a.txt")) == (9, 1_500_000, 1)


def test_cumulus_rounds_up_to_64_cells_of_the_option_the_model_or_the_scenario():
    file = saved(ROCE, "a.txt")
    assert imported_ramp(file, "--cell", "192")[0] == planned_thresholds(file, switch={"cell": 192})[0] == 159_744
    assert imported_ramp(file)[0] == planned_thresholds(file)[0] == 150_000
    shown = "- header:\n    model: MSN4600C\n- set:\n    qos:\n      roce:\n        mode: lossless\n    system: {}\n"
    assert imported_ramp(saved(shown, "a.yaml"))[0] == 156_672


def test_lossy_multi_tc_has_a_class_for_dscp_41_to_50():
    (port,) = read_detected("cumulus", "nv set qos roce mode lossy-multi-tc\n").ports.values()
    assert [port.queue_of_dscp[dscp].value for dscp in (40, 41, 50, 51)] == [4, 5, 5, 0]


def test_a_profile_that_sets_some_values_names_the_others():
    warnings = printed("import", saved(f"{ROCE}{CLASS_3} min-threshold 9000\n", "a.txt"))["warnings"]
    assert any("assumed for Kmax (1,500,000 bytes) and Pmax (100%)" in warning for warning in warnings)


def test_a_change_keeps_the_values_that_it_does_not_set():
    today = saved(f"{ROCE}{CLASS_3} max-threshold 400000\n", "today.txt")
    assert planned_thresholds(today, saved(f"{CLASS_3} min-threshold 9000\n", "change.txt")) == (9000, 400_000)


def test_the_assumed_alpha_is_listed():
    def alpha(file):
        return next(row for row in printed("import", file)["values"] if "alpha" in row["setting"])

    assert alpha(sonic_file(pool=False))["default"].endswith("0.125")
    assert alpha(sonic_file())["default"] is None


EOS_WATCHDOG = "priority-flow-control pause watchdog"
NXOS_WATCHDOG = "interface Ethernet1/1\n priority-flow-control watch-dog-interval on\n"
JUNOS_WATCHDOG = "set class-of-service congestion-notification-profile pfc pfc-watchdog"
CUMULUS_WATCHDOG = f"{ROCE}nv set interface swp1 qos pfc-watchdog"


@pytest.mark.parametrize(
    ("system", "text", "expected_ms"),
    [
        ("sonic", sonic_json(PFC_WD={"Ethernet0": {"detection_time": "400", "restoration_time": "300"}}), (400, 300)),
        ("sonic", sonic_json(PFC_WD={"Ethernet0": {"detection_time": "400", "action": "alert"}}), None),
        ("cumulus", CUMULUS_WATCHDOG, (300, 100)),
        ("cumulus", f"{CUMULUS_WATCHDOG} state enable\nnv set qos pfc-watchdog polling-interval 200", (600, 200)),
        ("cumulus", f"{CUMULUS_WATCHDOG} state disabled", None),
        ("eos", f"{EOS_WATCHDOG} default timeout 0.20\n{EOS_WATCHDOG} default recovery-time 1\n", (200, 1000)),
        ("eos", f"interface Ethernet1/1\n {EOS_WATCHDOG} port timer timeout 0.05 recovery-time 0.5\n", (50, 500)),
        ("eos", f"{EOS_WATCHDOG} default timeout 0.20\ninterface Ethernet1/1\n no {EOS_WATCHDOG}\n", None),
        ("nxos", NXOS_WATCHDOG, (100, 1000)),
        ("nxos", f"priority-flow-control watch-dog shutdown-multiplier 3\n{NXOS_WATCHDOG}", (300, 1000)),
        ("junos", JUNOS_WATCHDOG, (200, 200)),
        ("junos", f"{JUNOS_WATCHDOG} poll-interval 10 detection 5 recovery 400", (50, 400)),
    ],
)
def test_watchdogs(system, text, expected_ms):
    text = {"eos": test_eos.CONFIG, "nxos": test_nxos.CONFIG, "junos": test_junos.SET_LINES}.get(system, "") + text
    config = read_detected(system, text + "\n")
    watchdog = next(iter(config.ports.values())).watchdog
    assert (
        watchdog and (watchdog.detect_ps.value / MILLISECOND, watchdog.restore_ps.value / MILLISECOND)
    ) == expected_ms
    assert all(each.is_minor for each in config.unread)


@pytest.mark.parametrize(
    ("lines", "gap_us"), [(f"{BALANCING} flowlet inactivity-interval 128", 128), (f"{BALANCING} per-packet", 0)]
)
def test_the_watchdog_and_dynamic_load_balancing_of_junos_reach_a_run(lines, gap_us):
    with open(junos_file(), encoding="utf-8") as file:
        text = f"{file.read()}{lines}\n{JUNOS_WATCHDOG}\n"
    found = plan_with_files(saved(text, "leaf.set"), unit_sizes=UnitSizes(queue_bytes=10**6))
    assert (found.routing.mode, found.routing.flowlet_gap_ps) == ("adaptive", gap_us * MICROSECOND)
    assert bool(found.connections[0].qp_settings.reorder_wait_ps) is (gap_us == 0)
    assert {port.watchdog.detect_ps for port in found.ports if port.switch} == {200 * MILLISECOND}


def test_cumulus_routes_adaptively_only_if_a_port_does_too():
    text = f"{ROCE}nv set router adaptive-routing enable on\nnv set interface swp1 link mtu 9216\n"
    assert read_detected("cumulus", text).load_balancing is None
    on_port = read_detected(
        "cumulus", f"{text}nv set interface swp1 router adaptive-routing enable on\n"
    ).load_balancing
    assert (on_port.mode.value, on_port.flowlet_gap_ps) == ("adaptive", None)
