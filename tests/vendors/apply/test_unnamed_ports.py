"""A port that a file does not name has the switch-wide settings: in a run, a check and an export."""

from unittest.mock import ANY

import pytest

from tests.support.common import invoke, printed, saved
from tests.support.port_configs import ports_of
from tests.vendors.leaf_configs import LEAVES

SCENARIO = {
    "fabric": {"hosts_per_leaf": 4, "rate": "400G", "per_link": [{"between": ["h4", "leaf1"], "rate": "100G"}]},
    "traffic": {"from": "h1", "to": "h2", "size": 1},
}
SWITCH_WIDE, STORAGE, NEW = 204_800, 409_600, 102_400


def _text_before(system, first_port):
    return LEAVES[system].partition(first_port)[0]


FILES = {
    "cumulus": _text_before("cumulus", "nv set interface")
    + """\
nv set qos congestion-control OWN traffic-class 3 min-threshold 409600
nv set qos congestion-control OWN traffic-class 3 max-threshold 819200
nv set qos congestion-control OWN traffic-class 3 probability 10
nv set interface swp9 description storage01
nv set interface swp9 link speed 100G
nv set interface swp9 qos congestion-control profile OWN
""",
    "junos": _text_before("junos", "set interfaces")
    + """\
set class-of-service drop-profiles OWN interpolate fill-level [ 20 40 ]
set class-of-service drop-profiles OWN interpolate drop-probability [ 0 10 ]
set class-of-service schedulers own drop-profile-map loss-priority any protocol any drop-profile OWN
set class-of-service schedulers own explicit-congestion-notification
set class-of-service scheduler-maps own forwarding-class ROCE scheduler own
set class-of-service interfaces et-0/0/9 scheduler-map own
set interfaces et-0/0/9 description storage01
set interfaces et-0/0/9 speed 100g
""",
    "nxos": _text_before("nxos", "interface ")
    + """\
  service-policy type qos input CLASSES
policy-map type queuing OWN
  class type queuing c-out-8q-q3
    random-detect minimum-threshold 400 kbytes maximum-threshold 800 kbytes drop-probability 10 weight 0 ecn
interface Ethernet1/9
  description storage01
  speed 100000
  priority-flow-control mode on
  service-policy type queuing output OWN
""",
    "os10": _text_before("os10", "interface ")
    + """\
wred OWN
 random-detect color green minimum-threshold 400 maximum-threshold 800 drop-probability 10
 random-detect ecn
policy-map type queuing OWN
 class Q3
  random-detect OWN
system qos
 trust-map dscp default
 service-policy output type queuing EGRESS
interface ethernet1/1/9
 description storage01
 speed 100000
 priority-flow-control mode on
 service-policy input type network-qos PFC
 service-policy output type queuing OWN
""",
}


def host_kmins(*files):
    ports = ports_of(*files, scenario=SCENARIO)
    return [ports[f"leaf1>h{number}"].ecn.kmin_bytes for number in range(1, 5)]


def check_today(*options):
    arguments = ("--switch-config", "today", "--formulas-only", "--out", "out", *options)
    return printed("check", saved(SCENARIO), *arguments, status=ANY)


def export_change(system, *options):
    check_today("--set", f"400Gbps/switch.ecn.kmin={NEW}")
    saved(invoke("export", "out", "--to", system, *options, "--rollback").stdout, "rollback")
    change = invoke("export", "out", "--to", system, *options).stdout
    saved(change, "change")
    return change


@pytest.mark.parametrize("description", ["storage01", "rack7"])
@pytest.mark.parametrize("system", FILES)
def test_hosts_do_not_take_the_profile_of_the_only_ports_that_are_named(system, description):
    saved(FILES[system].replace("storage01", description), "today")
    assert host_kmins("today") == [SWITCH_WIDE] * 3 + [STORAGE]
    has_pfc = ports_of("today", scenario=SCENARIO)["leaf1>h1"].pfc is not None
    assert has_pfc == (system in ("cumulus", "junos"))  # the others turn it on port by port
    thresholds = check_today()["port_thresholds"]
    assert [thresholds[f"leaf1>{host}"]["kmin_bytes"] for host in ("h1", "h4")] == [SWITCH_WIDE, STORAGE]


@pytest.mark.parametrize("system", FILES)
def test_an_export_changes_the_switch_wide_profile_for_them_and_not_the_storage_ports(system):
    saved(FILES[system], "today")
    assert "OWN" not in export_change(system)
    assert host_kmins("today", "change") == [NEW] * 3 + [STORAGE]
    assert host_kmins("today", "change", "rollback") == [SWITCH_WIDE] * 3 + [STORAGE]


def test_they_get_a_copy_if_a_storage_port_must_keep_the_switch_wide_profile():
    saved(FILES["cumulus"].replace("profile OWN", "profile default-global"), "today")
    change = export_change("cumulus", "--port", "swp1")
    assert "default-global" not in change
    assert "interface swp1 qos congestion-control profile roce-ecn" in change
    assert host_kmins("today", "change")[::3] == [NEW, SWITCH_WIDE]


def test_a_check_fails_if_the_switch_wide_settings_give_them_no_pfc():
    saved(FILES["nxos"], "today")
    finding = next(each for each in check_today()["checks"] if each["name"] == "ports")
    assert finding["verdict"] == "fail"
    assert "every port that is not named has no PFC" in finding["finding"]
