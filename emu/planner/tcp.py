"""What `transport: tcp` means for the other keys of a traffic entry, and for its connections' settings."""

from collections.abc import Mapping
from typing import Any

from emu.cc.base import Controller
from emu.cc.cubic import Cubic
from emu.cc.reno import Reno
from emu.plan.queue_pair import QueuePairSettings
from emu.scenario.algorithms import Algorithm, read_algorithm
from emu.scenario.fields import FieldError

_ALGORITHMS: dict[str, type[Controller]] = {each.name: each for each in (Cubic, Reno)}
_ROCE_KEYS = ("verb", "message_size", "first_psn")


def read_cc(value: object, transport: str | None, plugins: Mapping[str, type[Controller]]) -> Algorithm:
    """Each transport has algorithms of its own."""
    name = str(value.get("name", "") if isinstance(value, dict) else value).lower()
    if transport != "tcp":
        if name in _ALGORITHMS and name not in plugins:
            raise ValueError(f"{name} is TCP's: give it in a traffic entry that has `transport: tcp`")
        return read_algorithm(value, plugins)
    if name not in _ALGORITHMS:
        raise ValueError(f"TCP takes {' or '.join(_ALGORITHMS)}" + f", not '{name[:40]}'" * bool(name))
    return read_algorithm(value, _ALGORITHMS)


def refuse_roce_keys(entry: dict[str, Any]) -> dict[str, Any]:
    if str(entry.get("transport")).lower() == "tcp":
        if entry.get("vlan_priority") is not None:
            raise FieldError("TCP's frames carry no VLAN tag: choose their priority with `dscp`", ("vlan_priority",))
        for key in _ROCE_KEYS:
            if entry.get(key) is not None:
                raise FieldError("this key is RoCE's, and TCP sends one stream of bytes: remove it", (key,))
    return entry


def tcp_settings(
    cc: Algorithm | None, dscp: int | None, mtu_bytes: int, timeout_ps: int, retries: int
) -> QueuePairSettings:
    name = cc.name if cc else Cubic.name
    return QueuePairSettings(
        mtu_bytes=mtu_bytes,
        ack_every=1,
        dscp=dscp or 0,
        ack_dscp=dscp or 0,
        cnp_dscp=dscp or 0,  # it sends none, and so must ask for no queue of theirs
        timeout_ps=timeout_ps,
        retries=retries,
        algorithm=name,
        controller_type=_ALGORITHMS[name],
    )
