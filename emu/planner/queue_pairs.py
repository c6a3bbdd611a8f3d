"""Resolves the settings of a connection's queue pairs, from its traffic entry and the NIC that sends its data."""

from emu.cc.registry import DEFAULT_TCP_ALGORITHM
from emu.core import roce
from emu.plan.enums import Transport
from emu.plan.queue_pair import QueuePairSettings
from emu.planner.controllers import plan_controller
from emu.scenario.patterns.base import TrafficEntry
from emu.scenario.patterns.storage import Storage
from emu.scenario.patterns.transport import read_cc
from emu.scenario.schema.fabric import Fabric
from emu.scenario.schema.nic import Nic
from emu.scenario.yaml_tree import SettingError

_DEFAULT_ACK_EVERY = 16
_NO_CONTROL = read_cc("none", Transport.ROCE, {})
_DEFAULT_TCP_CONTROL = read_cc(DEFAULT_TCP_ALGORITHM, Transport.TCP, {})


def plan_queue_pair(entry: TrafficEntry, position: int, nic: Nic, fabric: Fabric) -> QueuePairSettings:
    """The settings of both ends. `position` is the entry's index in `traffic`."""
    if entry.transport == Transport.TCP:
        if fabric.overlay != "none":
            message = f"TCP is not carried under `overlay: {fabric.overlay}`: remove one of the two"
            raise SettingError(message, ("traffic", position, "transport"), ("fabric", "overlay"))
        return _tcp_settings(entry, nic)
    settings = _roce_settings(entry, nic, fabric)
    if roce.VERBS[entry.data_verb] == roce.READ:
        _check_needs_no_acks(settings, entry, position, nic)
    if settings.shares_rate_limiter:
        _check_can_share_rate_limiter(settings, entry, position)
    return settings


def _tcp_settings(entry: TrafficEntry, nic: Nic) -> QueuePairSettings:
    dscp = entry.dscp or 0
    return QueuePairSettings(
        mtu_bytes=nic.mtu,
        ack_every=1,
        dscp=dscp,
        ack_dscp=dscp,
        cnp_dscp=dscp,  # TCP sends no CNPs, so no queue must be set up for them
        timeout_ps=nic.timeout,
        retries=nic.retries,
        cc=plan_controller(entry.cc or _DEFAULT_TCP_CONTROL, Transport.TCP),
    )


def _roce_settings(entry: TrafficEntry, nic: Nic, fabric: Fabric) -> QueuePairSettings:
    is_tunnelled = fabric.overlay == "vxlan"
    cc = plan_controller(_NO_CONTROL if entry.sends_raw_frames else entry.cc or nic.cc, Transport.ROCE)
    vlan_priority = nic.vlan_priority if entry.vlan_priority is None else entry.vlan_priority
    dscp = nic.dscp if entry.dscp is None else entry.dscp
    return QueuePairSettings(
        mtu_bytes=nic.mtu,
        ack_every=nic.ack_every or (1 if "telemetry" in cc.needs else _DEFAULT_ACK_EVERY),
        dscp=dscp,
        ack_dscp=dscp if nic.ack_dscp is None else nic.ack_dscp,
        cnp_dscp=nic.cnp_dscp,
        timeout_ps=nic.timeout,
        retries=nic.retries,
        cc=cc,
        window_bytes=nic.window,
        shares_rate_limiter=nic.rate_limiter == "destination" and not entry.sends_raw_frames,
        selective_repeat=nic.recovery != "go-back-n",
        reorder_wait_ps=nic.reorder_wait if nic.recovery == "out-of-order" else 0,
        vlan_priorities=None if vlan_priority is None else (vlan_priority, nic.cnp_vlan_priority),
        tunnel_bytes=roce.VXLAN_BYTES * is_tunnelled + roce.VLAN_TAG_BYTES * (vlan_priority is not None),
        outer_dscp=fabric.vxlan.outer_dscp if is_tunnelled else None,
    )


def _check_needs_no_acks(settings: QueuePairSettings, entry: TrafficEntry, position: int, nic: Nic) -> None:
    needs_acks = {
        settings.cc.name: settings.cc.uses_acks,
        "nic.window": settings.window_bytes,
        nic.recovery: settings.selective_repeat,
    }
    if feature := next((name for name, needs in needs_acks.items() if needs), None):
        key, remedy = (
            ("operation", "a storage write uses them") if isinstance(entry, Storage) else ("verb", "use write or send")
        )
        message = f"READ responses are not acknowledged, and {feature} needs ACKs: {remedy}"
        raise SettingError(message, ("traffic", position, key))


def _check_can_share_rate_limiter(settings: QueuePairSettings, entry: TrafficEntry, position: int) -> None:
    if settings.cc.uses_acks or entry.rate:
        reason = (
            f"{settings.cc.name} follows one queue pair's ACKs" if settings.cc.uses_acks else "`rate` caps one flow"
        )
        message = f"{reason}, so it cannot share a rate limiter: use `rate_limiter: qp`"
        raise SettingError(message, ("nic", "rate_limiter"), ("traffic", position))
