"""The shell's `set` command: shows and changes ECN and PFC thresholds in the running switches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from emu.engines.netns.bpf import layout
from emu.engines.netns.bpf.switch import BpfSwitch
from emu.errors import InputError
from emu.plan.ports import PortPlan
from emu.report.tables import Table
from emu.scenario import units
from emu.scenario.fields import suggest
from emu.wording import listed

_PMAX_SCALE, _ALPHA_SCALE = 1 << layout.PMAX_BITS, 1 << layout.FIXED_POINT_BITS
_MAX_BYTES = 10**10  # a traffic class that does not mark has a Kmin above this


@dataclass(frozen=True)
class _Setting:
    field: str  # of layout.TrafficClass
    parse: Callable[[str], int]
    minimum: int
    maximum: int


_SETTINGS = {
    "kmin": _Setting("kmin_bytes", units.parse_size, 0, _MAX_BYTES),
    "kmax": _Setting("kmax_bytes", units.parse_size, 0, _MAX_BYTES),
    "pmax": _Setting("pmax", lambda text: round(units.parse_probability(text) * _PMAX_SCALE), 0, _PMAX_SCALE),
    "xoff": _Setting("xoff_bytes", units.parse_size, 0, _MAX_BYTES),
    "alpha": _Setting("pfc_alpha", lambda text: round(units.parse_ratio(text) * _ALPHA_SCALE), 64, 1024 * _ALPHA_SCALE),
}
_ECN_FIELDS = ("kmin_bytes", "kmax_bytes", "pmax")


def parse_arguments(words: list[str]) -> tuple[dict[str, int], list[str]]:
    """Split `kmin=50KB on leaf2` into new values by field, and the names of nodes or ports."""
    changes: dict[str, int] = {}
    for key, _, text in (word.partition("=") for word in words if "=" in word):
        name = key.rpartition(".")[2]
        if name not in _SETTINGS:
            raise InputError(f"{key} cannot be changed here: {suggest(name, _SETTINGS)}")
        setting = _SETTINGS[name]
        changes[setting.field] = setting.parse(text)
        if not setting.minimum <= changes[setting.field] <= setting.maximum:
            raise InputError(f"{key}: {text} is out of range")
    places = [word for word in words if "=" not in word and word != "on"]
    if places and not changes and places[0].rpartition(".")[2] in _SETTINGS:
        raise InputError("write each setting as KEY=VALUE, for example: set kmin=50KB kmax=200KB pmax=10% on leaf2")
    if "xoff_bytes" in changes:
        changes["pfc_alpha"] = 0  # a static threshold replaces the dynamic one
    return changes, places


class LiveThresholds:
    def __init__(self, bpf: BpfSwitch, priorities: Sequence[int]) -> None:
        self._bpf = bpf
        self._priorities = priorities

    def change(self, ports: list[PortPlan], changes: dict[str, int]) -> None:
        """Apply every change, or raise and apply none."""
        ecn_changes = {field: value for field, value in changes.items() if field in _ECN_FIELDS}
        pfc_changes = {field: value for field, value in changes.items() if field not in _ECN_FIELDS}
        # RED keeps its thresholds in its own qdisc, where these changes do not reach.
        marking_ports = [port for port in ports if port.ecn and port.ecn.red_weight_log is None]
        marking = list(filter(_is_marking, self._traffic_classes(marking_ports)))
        lossless = [traffic_class for traffic_class in self._traffic_classes(ports) if traffic_class.is_lossless]
        if (ecn_changes and not marking) or (pfc_changes and not lossless):
            feature = "ECN marking by the switch" if ecn_changes and not marking else "PFC"
            raise InputError(f"none of these ports has {feature}: turn it on with --set or --variant at the start")
        for traffic_class in marking:
            kmin_bytes = ecn_changes.get("kmin_bytes", traffic_class.kmin_bytes)
            if kmin_bytes > ecn_changes.get("kmax_bytes", traffic_class.kmax_bytes):
                raise InputError("kmin would be above kmax: set both at once")
        for traffic_classes, values in ((marking, ecn_changes), (lossless, pfc_changes)):
            for traffic_class in traffic_classes:
                for field, value in values.items():
                    setattr(traffic_class, field, value)

    def table(self, ports: list[PortPlan]) -> Table:
        """Ports with the same thresholds share a row."""
        ports_by_cells: dict[tuple[str, ...], list[str]] = {}
        for port in ports:
            for priority in self._priorities:
                traffic_class = self._bpf.traffic_class(port.index, priority)
                if _is_marking(traffic_class) or traffic_class.is_lossless:
                    cells = (str(priority), *_ecn_cells(traffic_class), _xoff_cell(traffic_class))
                    ports_by_cells.setdefault(cells, []).append(port.name)
        rows = [[listed(names), *cells] for cells, names in ports_by_cells.items()]
        return Table(["Ports", "Priority", "Kmin", "Kmax", "Pmax", "XOFF"], rows)

    def _traffic_classes(self, ports: list[PortPlan]) -> list[layout.TrafficClass]:
        return [self._bpf.traffic_class(port.index, priority) for port in ports for priority in self._priorities]


def _is_marking(traffic_class: layout.TrafficClass) -> bool:
    return bool(traffic_class.kmin_bytes <= _MAX_BYTES)


def _ecn_cells(traffic_class: layout.TrafficClass) -> list[str]:
    if not _is_marking(traffic_class):
        return ["-"] * 3
    kmin, kmax = units.format_size(traffic_class.kmin_bytes), units.format_size(traffic_class.kmax_bytes)
    return [kmin, kmax, f"{100 * traffic_class.pmax / _PMAX_SCALE:.3g}%"]


def _xoff_cell(traffic_class: layout.TrafficClass) -> str:
    if not traffic_class.is_lossless:
        return "-"
    if traffic_class.pfc_alpha:
        return f"alpha {traffic_class.pfc_alpha / _ALPHA_SCALE:.3g}"
    return units.format_size(traffic_class.xoff_bytes)
