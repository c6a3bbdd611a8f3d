"""Switch configurations whose ports differ, for the tests of matching and of the checks by formula."""

from pathlib import Path

from emu.planner.experiment import plan_variants
from emu.scenario.source import ScenarioSource, parse_setting
from emu.vendors.apply.config_files import ConfigFiles
from emu.vendors.base.units import UnitSizes
from tests.support.common import printed, saved

TWO_TIERS = {
    "fabric": {"leaves": 2, "spines": 2, "hosts_per_leaf": 2, "rate": "400G", "cable": "30m"},
    "switch": {"buffer": "32MB", "cell": 192},
    "nic": {"mtu": 4096},
    "traffic": {"pattern": "incast", "from": "h3..h4", "to": "h1", "size": "20KB"},
}
_PFC = "   priority-flow-control on\n   priority-flow-control priority 3 no-drop\n"
_ECN = (
    "   uc-tx-queue 3\n      random-detect ecn minimum-threshold {} bytes maximum-threshold 900000 bytes "
    "max-mark-probability 100 weight 0\n"
)
_PROFILES = {
    "ROCE": _PFC + _ECN.format(100_000),
    "LATE": _PFC + _ECN.format(700_000) + "   uc-tx-queue 0\n      no priority\n      bandwidth percent 5\n",
    "PFC": _PFC,
    "ECN": _ECN.format(100_000),
}


def link(description=None, profile="ROCE", gbps=400, mtu=9214, trust="dscp", more=None):
    lines = [
        description and f"description {description}",
        mtu and f"mtu {mtu}",
        gbps and f"speed {gbps}g-4",
        "no switchport",
        f"qos trust {trust}",
        profile and f"service-profile {profile}",
        more,
    ]
    return "".join(f"   {line}\n" for line in lines if line)


GPUS = [link("gpu"), link("gpu")]
UPLINKS = [link("uplink"), link("uplink")]


def eos(*links, name="leaf.cfg"):
    """Write an EOS configuration whose ports, Ethernet1 upward, have the settings in `links`."""
    blocks = ["hostname dc1-leaf7\n", "qos map dscp 26 to traffic-class 3\nqos map dscp 48 to traffic-class 6\n"]
    used = [profile for profile in _PROFILES if any(f"service-profile {profile}\n" in each for each in links)]
    blocks += [f"qos profile {profile}\n{_PROFILES[profile]}" for profile in used]
    blocks += [f"interface Ethernet{number}\n{body}" for number, body in enumerate(links, 1)]
    return saved("!\n".join([*blocks, "end\n"]), name)


def sonic_ports(*ports, name="leaf.json", **tables):
    """Each port is its speed in Gb/s, its cable in metres, its headroom and the type of its neighbour."""
    names = [f"Ethernet{4 * number}" for number in range(len(ports))]
    rows = dict(zip(names, ports, strict=True))
    ramp = {"green_min_threshold": "100000", "green_max_threshold": "400000", "green_drop_probability": "5"}
    document = {
        "PORT": {port: {"speed": f"{row[0]}000", "admin_status": "up"} for port, row in rows.items()},
        "CABLE_LENGTH": {"ALL": {port: f"{row[1]}m" for port, row in rows.items()}},
        "DEVICE_NEIGHBOR": {port: {"name": f"far-{port}"} for port in names},
        "DEVICE_NEIGHBOR_METADATA": {f"far-{port}": {"type": row[3]} for port, row in rows.items()},
        "WRED_PROFILE": {"W": ramp | {"ecn": "ecn_all", "wred_green_enable": "true"}},
        "QUEUE": {f"{port}|3": {"wred_profile": "W"} for port in names},
        "PORT_QOS_MAP": {port: {"pfc_enable": "3", "dscp_to_tc_map": "M"} for port in names},
        "DSCP_TO_TC_MAP": {"M": {"26": "3", "48": "6"}},
        "BUFFER_POOL": {"ingress_lossless_pool": {"type": "ingress", "mode": "dynamic", "size": "12000000"}},
        "BUFFER_PROFILE": {
            port: {"pool": "ingress_lossless_pool", "dynamic_th": "0", "xoff": str(row[2])}
            for port, row in rows.items()
        },
        "BUFFER_PG": {f"{port}|3": {"profile": port} for port in names},
    }
    return saved(document | tables, name)


def load_with_configs(*files, scenario=TWO_TIERS, settings=()):
    """The variant, and the files' documents."""
    source = ScenarioSource.from_file(saved(scenario), (), ConfigFiles(files, None, UnitSizes()))
    (variant,) = plan_variants(source, (), list(map(parse_setting, settings)))
    return variant, source.imports.documents(variant.plan)


def ports_of(*files, **options):
    return {port.name: port for port in load_with_configs(*files, **options)[0].plan.ports if port.switch}


def checked(*arguments, scenario=TWO_TIERS, status=0):
    """The findings of `emu check --formulas-only`, by name. A bare file name is passed as --switch-config."""
    words = []
    for each in arguments:
        is_switch = Path(each.rpartition("=")[2]).is_file() and words[-1:] != ["--nic-config"]
        words += ["--switch-config", each] if is_switch else [each]
    check = printed("check", saved(scenario), "--formulas-only", *words, status=status)
    return {finding["name"]: finding for finding in check["checks"]}
