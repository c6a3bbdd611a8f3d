"""One leaf in each system's syntax. Its GPU, storage and uplink ports share a policy that marks queues 1 and 3."""

import json

from tests.support.configs import SECRET

LINKS = [("gpu01", 100), ("gpu02", 100), ("gpu03", 100), ("storage01", 25), ("spine1", 400), ("spine2", 400)]
PORT_NAME_FORMATS = {
    "sonic": "Ethernet{}",
    "cumulus": "swp{}",
    "eos": "Ethernet{}",
    "nxos": "Ethernet1/{}",
    "junos": "et-0/0/{}",
    "os10": "ethernet1/1/{}",
    "tc": "swp{}",
}


def port_names_of(system):
    return [PORT_NAME_FORMATS[system].format(number) for number in range(1, len(LINKS) + 1)]


def _for_every_port(system, text):
    return "".join(
        text.format(port=port, peer=peer, gbps=gbps)
        for port, (peer, gbps) in zip(port_names_of(system), LINKS, strict=True)
    )


def sonic_tables(ports=slice(None)):
    links = dict(list(zip(port_names_of("sonic"), LINKS, strict=True))[ports])
    green = {"green_min_threshold": "204800", "green_max_threshold": "819200", "green_drop_probability": "10"}
    red = {"wred_red_enable": "true", "red_min_threshold": "1000", "red_max_threshold": "2000"}
    other = {"ecn": "ecn_all", "green_min_threshold": "51200", "green_max_threshold": "102400"}
    return {
        "TACPLUS": {"global": {"passkey": SECRET}},
        "PORT": {port: {"speed": f"{gbps}000", "description": peer} for port, (peer, gbps) in links.items()},
        "WRED_PROFILE": {"SHARED": {"ecn": "ecn_all", "wred_green_enable": "false", **green, **red}, "TCP": other},
        "QUEUE": {
            f"{port}|{queue}": {"wred_profile": name, "scheduler": "DWRR"}
            for port in links
            for queue, name in ((1, "TCP"), (3, "SHARED"))
        },
        "SCHEDULER": {"DWRR": {"type": "DWRR", "weight": "15"}},
        "PORT_QOS_MAP": {port: {"pfc_enable": "3", "dscp_to_tc_map": "MAP"} for port in links},
        "DSCP_TO_TC_MAP": {"MAP": {"8": "1", "26": "3", "48": "6"}},
    }


_CUMULUS = """\
nv set qos roce mode lossless
nv set qos congestion-control default-global traffic-class 3 min-threshold 204800
nv set qos congestion-control default-global traffic-class 3 max-threshold 819200
nv set qos congestion-control default-global traffic-class 3 probability 10
""" + _for_every_port(
    "cumulus", "nv set interface {port} description {peer}\nnv set interface {port} link speed {gbps}G\n"
)

_EOS = f"""\
username admin secret sha512 {SECRET}
qos profile SHARED
   qos trust dscp
   priority-flow-control on
   priority-flow-control priority 3 no-drop
   uc-tx-queue 1
      no priority
      bandwidth percent 5
      random-detect ecn minimum-threshold 200 kbytes maximum-threshold 800 kbytes max-mark-probability 10
   uc-tx-queue 3
      no priority
      bandwidth percent 95
      random-detect ecn minimum-threshold 200 kbytes maximum-threshold 800 kbytes max-mark-probability 10
""" + _for_every_port("eos", "interface {port}\n   description {peer}\n   speed {gbps}g\n   service-profile SHARED\n")

_NXOS = f"""\
username admin password 5 {SECRET}
class-map type qos match-all ROCE
  match dscp 26
policy-map type qos CLASSES
  class ROCE
    set qos-group 3
policy-map type network-qos PFC
  class type network-qos c-8q-nq3
    pause pfc-cos 3
policy-map type queuing SHARED
  class type queuing c-out-8q-q7
    priority level 1
    shape min 1 gbps max 10 gbps
  class type queuing c-out-8q-q3
    bandwidth remaining percent 60
    random-detect minimum-threshold 200 kbytes maximum-threshold 800 kbytes drop-probability 10 weight 0 ecn
  class type queuing c-out-8q-q1
    bandwidth remaining percent 40
    random-detect minimum-threshold 200 kbytes maximum-threshold 800 kbytes drop-probability 10 weight 0 ecn
system qos
  service-policy type network-qos PFC
  service-policy type queuing output SHARED
""" + _for_every_port(
    "nxos",
    "interface {port}\n  description {peer}\n  speed {gbps}000\n  priority-flow-control mode on\n"
    "  service-policy type qos input CLASSES\n",
)

_OS10 = f"""\
username admin password {SECRET} role sysadmin
wred SHARED
 random-detect color green minimum-threshold 200 maximum-threshold 800 drop-probability 10
 random-detect color red minimum-threshold 10 maximum-threshold 20 drop-probability 100
 random-detect ecn
wred TCP
 random-detect color green minimum-threshold 50 maximum-threshold 100 drop-probability 100
 random-detect ecn
class-map type queuing Q1
 match queue 1
class-map type queuing Q3
 match queue 3
class-map type network-qos ROCE
 match qos-group 3
policy-map type queuing EGRESS
 class Q1
  bandwidth percent 40
  random-detect TCP
 class Q3
  bandwidth percent 60
  random-detect SHARED
policy-map type network-qos PFC
 class ROCE
  pause
  pfc-cos 3
""" + _for_every_port(
    "os10",
    "interface {port}\n description {peer}\n speed {gbps}000\n trust-map dscp default\n priority-flow-control mode on\n"
    " service-policy input type network-qos PFC\n service-policy output type queuing EGRESS\n",
)

_JUNOS = (
    f'set system root-authentication encrypted-password "{SECRET}"\n'
    + "# Fill levels are percentages of a queue buffer of 2048000 bytes.\n"
    + "".join(
        f"set class-of-service {line}\n"
        for line in (
            "classifiers dscp map forwarding-class ROCE loss-priority low code-points 011010",
            "drop-profiles SHARED interpolate fill-level [ 10 40 ]",
            "drop-profiles SHARED interpolate drop-probability [ 0 10 ]",
            "forwarding-classes class TCP queue-num 1",
            "forwarding-classes class ROCE queue-num 3 no-loss pfc-priority 3",
            "congestion-notification-profile pfc input dscp code-point 011010 pfc",
            "interfaces et-* congestion-notification-profile pfc",
            "interfaces et-* scheduler-map all",
            "interfaces et-* unit * classifiers dscp map",
            "scheduler-maps all forwarding-class ROCE scheduler roce",
            "scheduler-maps all forwarding-class TCP scheduler tcp",
            "schedulers tcp transmit-rate percent 40",
            "schedulers roce transmit-rate percent 60",
            "schedulers roce shaping-rate percent 90",
            "schedulers roce drop-profile-map loss-priority any protocol any drop-profile SHARED",
            "schedulers roce explicit-congestion-notification",
        )
    )
    + _for_every_port("junos", "set interfaces {port} description {peer}\nset interfaces {port} speed {gbps}g\n")
)

_TC = _for_every_port(
    "tc",
    "ip link set dev {port} alias {peer}\nethtool -s {port} speed {gbps}000\n"
    "dcb app add dev {port} dscp-prio 26:3\ndcb pfc set dev {port} prio-pfc 3:on\n"
    "tc qdisc add dev {port} root handle 10: ets bands 8 strict 8 priomap 7 6 5 4 3 2 1 0\n"
    "tc qdisc add dev {port} parent 10:5 red limit 4000000 min 204800 max 819200 avpkt 1000 probability 0.1 ecn\n"
    "tc qdisc add dev {port} parent 10:7 red limit 4000000 min 204800 max 819200 avpkt 1000 probability 0.1 ecn\n",
)

LEAVES = {
    "sonic": json.dumps(sonic_tables(), indent=1),
    "cumulus": _CUMULUS,
    "eos": _EOS,
    "nxos": _NXOS,
    "junos": _JUNOS,
    "os10": _OS10,
    "tc": _TC,
}
