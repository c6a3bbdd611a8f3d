"""Every statement about QoS is either used or named, on every system."""

import json
import re

import pytest

from emu.vendors.base.model import ConfigError, UnreadStatement
from emu.vendors.base.warnings import unread_warnings
from tests.support.common import incast, invoke, printed, saved
from tests.vendors import test_connectx, test_cumulus, test_eos, test_junos, test_nxos, test_os10, test_sonic, test_tc
from tests.vendors.helpers import PASSWORD, driver_of, read_detected

FILES = {
    "eos": ("eos", test_eos.CONFIG),
    "nxos": ("nxos", test_nxos.CONFIG),
    "os10": ("os10", test_os10.CONFIG),
    "junos-braces": ("junos", test_junos.CONFIG),
    "junos-set": ("junos", test_junos.SET_LINES),
    "junos-group": ("junos", test_junos.IN_GROUP),
    "nvue-set": ("cumulus", test_cumulus.COMMANDS),
    "nvue-yaml": ("cumulus", test_cumulus.YAML),
    "sonic": ("sonic", json.dumps(test_sonic.QOS | test_sonic.BUFFERS, indent=1) + "\n"),
    "tc": ("tc", test_tc.SCRIPT),
    "connectx": ("connectx", test_connectx.QUERY),
}
KEYWORD = re.compile(
    r"\b(random-detect|\w+-threshold|bandwidth|pause|pfc-cos|priority-flow-control|service-policy|service-profile"
    r"|qos-group|tx-queue|trust-map|probability|explicit-congestion-notification|fill-level|no-loss|queue-num|code-points"
    r"|scheduler-map|transmit-rate|switch-priority|memory-percent|green_\w+|wred_profile|pfc_enable|dynamic_th|xoff"
    r"|prio-pfc|dscp-prio|RPG_[A-Z]+|CNP_DSCP)(?=[\s\":;]|_|$)"
)


def named_lines(config):
    in_warnings = (int(number) for warning in config.warnings for number in re.findall(r"[Ll]ine (\d+)", warning))
    return {*in_warnings, *(each.line for each in config.unread)}


def is_noticed(system, lines, number):
    """Whether the file is refused, or that line or the block that it opens is named."""
    try:
        named = named_lines(read_detected(system, "\n".join(lines)))
    except ConfigError:
        return True
    opens = lines[number - 1].rstrip().endswith(("{", ":"))
    return number in named or (opens and any(number < each <= number + 4 for each in named))


@pytest.mark.parametrize("name", FILES)
def test_no_misspelt_keyword_goes_unnoticed(name):
    system, text = FILES[name]
    lines = text.split("\n")
    places = [(index, found) for index, line in enumerate(lines) for found in KEYWORD.finditer(line)]
    places = [(index, found) for index, found in places if lines[index - 1] != "control-plane"]  # the CPU's own
    assert len(places) > 2
    missed = []
    for index, found in places:
        garbled = f"{lines[index][: found.end() - 1]}z{lines[index][found.end() - 1 :]}"
        if not is_noticed(system, [*lines[:index], garbled, *lines[index + 1 :]], index + 1):
            missed.append(garbled)
    assert missed == []


@pytest.mark.parametrize("name", ["eos", "nxos", "os10"])
def test_an_unknown_statement_is_named_wherever_it_stands(name):
    system, text = FILES[name]
    lines = text.split("\n")
    in_banner = False
    for index, line in enumerate(lines[:-1]):
        if not in_banner:
            assert is_noticed(system, [*lines[:index], "qos frobnicate 5", *lines[index:]], index + 1), line
        in_banner = line.startswith("banner") or (in_banner and line.strip() not in ("EOF", "^C", "#", "%"))


@pytest.mark.parametrize(
    ("name", "lines", "keyword"),
    [
        ("eos", "policy-map type tx-queue OUT\n class tx-queue 4\n  random-detect ecn count 5", "policy-map tx-queue"),
        ("eos", "qos profile LOSSLESS\n   uc-tx-queue 3\n      frobnicate 5", "frobnicate"),
        ("eos", "qos map dscp 26 to traffic-class 3 drop-precedence 2", "qos ... drop-precedence"),
        ("eos", "ip hardware fib load-balance distribution dynamic", "load-balance"),
        (
            "nxos",
            "policy-map type queuing OUT\n class type queuing c-out-8q-q3\n  queue-limit dynamic 7",
            "queue-limit",
        ),
        ("nxos", "interface Ethernet1/1\n  flowcontrol send on", "flowcontrol"),
        ("os10", "policy-map type queuing P\n class C\n  shape min mbps 5 max mbps 50", "shape"),
        ("junos-set", "set class-of-service schedulers mark shaping-rate 10g", "schedulers shaping-rate"),
        ("junos-set", "set firewall filter f term t then forwarding-class ROCE", "firewall forwarding-class"),
        ("nvue-set", "nv set qos egress-shaper slow port-max-rate 1000", "qos egress-shaper"),
        ("nvue-set", "nv set interface swp1 qos link-pause profile p", "qos link-pause"),
        ("nvue-set", "nv set acl a rule 1 action set dscp 26", "dscp"),
        ("tc", "devlink sb pool set pci/0000:03:00.0 pool 0 size 1000000 thtype static", "devlink sb"),
        ("tc", "dcb ets set dev swp3 frobnicate 3:1", "dcb frobnicate"),
        ("connectx", "mlnx_qos -i eth0 --trust dscp --ratelimit 0,0,0,9,0,0,0,0", "mlnx_qos --ratelimit"),
        ("connectx", "echo 1 > /sys/class/net/eth0/ecn/roce_np/cnp_prio_mode", "ecn cnp_prio_mode"),
        (
            "connectx",
            "echo tclass=16,src_ip=10.0.0.1 > /sys/class/infiniband/a/tc/1/traffic_class",
            "tclass traffic_class",
        ),
    ],
)
def test_what_may_change_the_result_is_named_and_not_minor(name, lines, keyword):
    system, text = FILES[name]
    added = [each for each in read_detected(system, f"{text}{lines}\n").unread if each.line > text.count("\n")]
    assert keyword in [each.keyword for each in added if not each.is_minor]


@pytest.mark.parametrize(
    ("tables", "keyword"),
    [
        ({"SCHEDULER": {"S": {"pir": "1000"}}}, "SCHEDULER pir"),
        ({"PORT": {"Ethernet0": {"pfc_asym": "on"}}}, "PORT pfc_asym"),
        ({"BUFFER_FUTURE": {"A": {"size": "1"}}}, "BUFFER_FUTURE size"),
        (
            {"TC_TO_PRIORITY_GROUP_MAP": {"G": {"3": "0"}}, "PORT_QOS_MAP": {"global": {"tc_to_pg_map": "G"}}},
            "TC_TO_PRIORITY_GROUP_MAP",
        ),
    ],
)
def test_sonic_names_the_table_and_the_field(tables, keyword):
    base = {"PORT_QOS_MAP": {"Ethernet0": {"pfc_enable": "3"}}}
    config = driver_of("sonic").read_merged([json.dumps(each, indent=1).split("\n") for each in (base, tables)])
    assert [each.keyword for each in config.unread if not each.is_minor] == [keyword]


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("eos", "interface Ethernet1/1\n   description qos uplink\nlogging buffered 9\nvlan 9\n   name pfc-test"),
        ("nxos", "policy-map type control-plane copp\n  class a\n    police cir 5 pps\n    set cos 7"),
        ("junos-set", "set class-of-service schedulers mark frob 1\ndelete class-of-service schedulers mark frob"),
        ("junos-set", "set groups UNUSED class-of-service frob 1\nset system syslog file qos any any"),
        ("nvue-set", "nv set qos egress-shaper s port-max-rate 1\nnv unset qos egress-shaper s"),
        ("nvue-set", "nv set interface swp1 description pfc uplink"),
        ("tc", "# turn on PFC\necho setting up QoS\ntc -s qdisc show dev swp3"),
    ],
)
def test_what_sets_no_qos_is_not_named(name, lines):
    system, text = FILES[name]
    assert [each for each in read_detected(system, f"{text}{lines}\n").unread if each.line > text.count("\n")] == []


@pytest.mark.parametrize("name", FILES)
def test_no_value_is_shown(name):
    system, text = FILES[name]
    lines = text.split("\n")
    for index in (index for index, line in enumerate(lines) if KEYWORD.search(line)):
        changed = KEYWORD.sub(rf"\1z {PASSWORD}", lines[index], count=1)
        try:
            said = repr(read_detected(system, "\n".join([*lines[:index], changed, *lines[index + 1 :]])).unread)
        except ConfigError as error:
            said = str(error)
        assert "hunter" not in said


def test_many_lines_make_few_sentences():
    unread = [UnreadStatement(line, "shape") for line in range(1, 101)] + [
        UnreadStatement(200 + n, f"POOL {'ab'[n]}", True) for n in (0, 1)
    ]
    assert list(unread_warnings(unread)) == [
        "Not understood or not modelled, and so ignored: `shape` (line 1, line 2, line 3 and 97 more).",
        "Ignored, because they are minor or no port uses them: `POOL a, b` (line 200 and 1 more).",
    ]


def test_a_check_does_not_pass_a_file_or_a_change_whose_marking_it_could_not_read():
    today = saved("nv set qos roce mode lossless\n", "today.txt")
    statement = "nv set qos congestion-control default-global traffic-class 3"
    change = saved(f"{statement} probability 5\n{statement} min-treshold 9000\n", "change.txt")
    assert printed("import", change)["unread"] == [
        {"keyword": "qos congestion-control min-treshold", "lines": [2], "is_minor": False}
    ]
    stored = printed(
        "check", saved(incast(size=1)), "--formulas-only", "--switch-config", today, "--switch-config", change
    )
    (profile,) = [each for each in stored["checks"] if each["name"] == "profile"]
    assert profile["verdict"] == "warn" and "min-treshold" in json.dumps(stored["imports"][0]["warnings"])


def test_a_file_with_only_unknown_qos_is_not_said_to_have_none():
    done = invoke(
        "import", saved("hostname a\ninterface Ethernet1\n   tx-queue 3\n      shape rate 5\n", "a.cfg"), status=2
    )
    assert "`shape rate` (line 4)" in " ".join(done.stderr.split())
