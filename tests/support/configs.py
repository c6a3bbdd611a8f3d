"""Small switch configurations for the tests of import, check, tune and export."""

import json

from tests.support.common import saved

SECRET = "hunter2-do-not-leak"


def sonic(name="leaf.json", *, wred=None, marked=3, dscps=None, pool=True, headroom=80_000, other_port=None):
    ports = ["Ethernet0", "Ethernet4", "Ethernet8"]
    profile = {"ecn": "ecn_all", "wred_green_enable": "true", "green_drop_probability": "5"}
    profile |= {"green_min_threshold": "1048576", "green_max_threshold": "2097152"} | (wred or {})
    tables = {
        "TACPLUS": {"global": {"passkey": SECRET}},
        "WRED_PROFILE": {"LOSSLESS": profile},
        "QUEUE": {f"{port}|{marked}": {"wred_profile": "LOSSLESS"} for port in ports},
        "PORT_QOS_MAP": {port: {"pfc_enable": "3", "dscp_to_tc_map": "MAP"} for port in ports},
        "DSCP_TO_TC_MAP": {"MAP": dscps or {"3": "3", "48": "6"}},
    }
    tables["PORT_QOS_MAP"]["Ethernet8"] |= other_port or {}
    if pool:
        tables["BUFFER_POOL"] = {"ingress_lossless_pool": {"type": "ingress", "mode": "dynamic", "size": "12000000"}}
        tables["BUFFER_PROFILE"] = {"pg": {"pool": "ingress_lossless_pool", "dynamic_th": "-3", "xoff": str(headroom)}}
        tables["BUFFER_PG"] = {f"{port}|3": {"profile": "pg"} for port in ports}
    return saved(json.dumps(tables, indent=1), name)


def junos(name="leaf.set"):
    lines = [
        "classifiers dscp map forwarding-class ROCE loss-priority low code-points 011010",
        "classifiers dscp map forwarding-class CNP loss-priority low code-points 110000",
        "drop-profiles ramp interpolate fill-level [ 10 40 ]",
        "drop-profiles ramp interpolate drop-probability [ 0 20 ]",
        "forwarding-classes class CNP queue-num 3",
        "forwarding-classes class ROCE queue-num 4 no-loss pfc-priority 3",
        "congestion-notification-profile pfc input dscp code-point 011010 pfc",
        "interfaces et-* congestion-notification-profile pfc",
        "interfaces et-* scheduler-map all",
        "interfaces et-* unit * classifiers dscp map",
        "scheduler-maps all forwarding-class ROCE scheduler roce",
        "schedulers roce drop-profile-map loss-priority any protocol any drop-profile ramp",
        "schedulers roce explicit-congestion-notification",
    ]
    text = f'set system root-authentication encrypted-password "{SECRET}"\n'
    return saved(text + "".join(f"set class-of-service {line}\n" for line in lines), name)
