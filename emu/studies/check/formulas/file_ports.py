"""Checks every port of the imported files, even one that the scenario does not have or its traffic does not cross."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from emu.studies.check.formulas.findings import formula_finding, join_names, names_with_verb
from emu.studies.check.formulas.inputs import FilePort, FormulaInputs
from emu.studies.connections import depends_on_ecn
from emu.studies.schema.check import CheckVerdict, Finding
from emu.vendors.apply.roles import SURELY_ROCE, Role
from emu.vendors.base.model import ALL_PORTS
from emu.wording import counted, listed

_PortTest = Callable[[FilePort], bool]
_DESCRIPTION_REMEDY = (
    "Give each of these ports a description that names its neighbour or its use, such as spine1, gpu or mgmt."
)


def check(inputs: FormulaInputs) -> Iterator[Finding]:
    ports = inputs.file_ports
    missing = _missing_settings(inputs)
    with_roce = [
        port for port in ports if missing[id(port)] and carries_roce(port, ports, lambda other: not missing[id(other)])
    ]
    maybe_with_roce = [
        port for port in ports if missing[id(port)] and port not in with_roce and port.role is not Role.UNKNOWN
    ]
    groups: tuple[tuple[CheckVerdict, list[FilePort], str], ...] = (
        ("fail", with_roce, "Give these ports the QoS settings of the other links."),
        ("warn", maybe_with_roce, "If they carry RoCE, give these ports the QoS settings of the other links."),
    )
    for verdict, faulty, remedy in groups:
        if faulty:
            finding = " ".join(_describe_missing(faulty, missing, ", unlike the other links"))
            yield formula_finding("ports", verdict, finding, remedy, ports=[port.name for port in faulty])
    complete = [port for port in ports if not missing[id(port)]]
    trusting_vlan = [port for port in complete if port.properties["trust"] == "vlan" and port.properties["lossless"]]
    if trusting_vlan and not all(connection.qp_settings.vlan_priorities for connection in inputs.roce_connections):
        file, names = next(iter(names_by_file(trusting_vlan).items()))
        finding = (
            f"In {file}, {names_with_verb(names)} trust set to the VLAN priority instead of the DSCP. emu assumes "
            "that the NICs add a VLAN tag to RoCE frames."
        )
        remedy = "If they do, give --set nic.vlan_priority=PRIORITY. If not, have the ports trust the DSCP."
        yield formula_finding("ports", "warn", finding, remedy, ports=names)
    if len(complete) > 1:
        finding = (
            f"Yes: none of the {len(complete)} links that may carry RoCE lacks a QoS setting that the others have."
        )
        yield formula_finding("ports", "pass", finding)


def check_roles(inputs: FormulaInputs) -> Iterator[Finding]:
    """A port's role, meaning what it is connected to, matters only if its settings differ from the other ports'."""
    unknown = [port for port in inputs.file_ports if port.role is Role.UNKNOWN and port.name != ALL_PORTS]
    if not unknown:
        return
    missing = _missing_settings(inputs)
    lacking = [port for port in unknown if missing[id(port)]]
    outliers = _outliers([port for port in unknown if not missing[id(port)]])
    sentences = [
        f"{sentence} The file does not show what is connected there."
        for sentence in _describe_missing(lacking, missing, "")
    ]
    for file, names in names_by_file(outliers).items():
        sentences.append(
            f"In {file}, {names_with_verb(names)} different thresholds or a different MTU from the other ports of the "
            "same speed. With no known role, they are matched to the scenario's ports in order."
        )
    if sentences:
        finding = f"The role of {counted(len(lacking + outliers), 'port')} is unknown. {' '.join(sentences)}"
        yield formula_finding(
            "port-roles", "warn", finding, _DESCRIPTION_REMEDY, ports=[port.name for port in lacking + outliers]
        )
    names = [port.name for port in unknown]
    finding = (
        f"The role of {listed(names)} is unknown, but that does not matter here: all ports of the same speed have the "
        "same settings."
    )
    yield formula_finding("port-roles", "pass", finding, ports=names)


def carries_roce(port: FilePort, ports: Sequence[FilePort], is_correct: _PortTest) -> bool:
    """Whether the port clearly carries RoCE. If all ports of its role lack the settings, they may well use TCP."""
    if port.is_modelled or port.role in SURELY_ROCE:
        return True
    has_clear_role = port.role not in (Role.UNKNOWN, Role.PEER_LINK)
    return has_clear_role and any(other.role is port.role and is_correct(other) for other in ports)


def names_by_file(ports: Sequence[FilePort]) -> dict[str, list[str]]:
    names = defaultdict(list)
    for port in ports:
        every = "every port that is not named" if port.is_unnamed else "every port"
        names[port.file].append(every if port.name == ALL_PORTS else port.name)
    return names


def _missing_settings(inputs: FormulaInputs) -> dict[int, tuple[str, ...]]:
    """By each port's id, the settings that it lacks although another link has them and --set does not give them."""
    ports, changed = inputs.file_ports, inputs.changed_keys
    tests: dict[str, _PortTest] = {}
    if "switch.pfc" not in changed and "switch.pfc.priorities" not in changed:
        tests["no PFC for RoCE"] = lambda port: bool(port.properties["lossless"])
    if "switch.ecn" not in changed and any(
        depends_on_ecn(connection.qp_settings) for connection in inputs.roce_connections
    ):
        tests["no ECN marking for RoCE"] = lambda port: bool(port.properties["marks"])
    tests = {words: test for words, test in tests.items() if any(map(test, ports))}

    def classification(port: FilePort) -> Iterator[str]:
        if port.properties["ignores_dscp"]:
            yield "DSCP trust turned off"
        elif port.properties["ingress_queue"] != port.properties["queue"]:
            yield (
                f"a DSCP map that sends RoCE to queue {port.properties['ingress_queue']}, not "
                f"{port.properties['queue']}"
            )

    return {
        id(port): (*(words for words, test in tests.items() if not test(port)), *classification(port)) for port in ports
    }


def _describe_missing(ports: Sequence[FilePort], missing: dict[int, tuple[str, ...]], ending: str) -> Iterator[str]:
    for settings_missing in dict.fromkeys(missing[id(port)] for port in ports):
        for file, names in names_by_file([port for port in ports if missing[id(port)] == settings_missing]).items():
            yield f"In {file}, {names_with_verb(names)} {join_names(settings_missing)}{ending}."


def _outliers(ports: Sequence[FilePort]) -> list[FilePort]:
    def settings(port: FilePort) -> str:
        marking = port.properties["marking"]
        return repr(
            [port.properties["mtu_bytes"], marking and [marking[key]["value"] for key in ("kmin", "kmax", "pmax")]]
        )

    by_speed: dict[tuple[str, int | None], Counter[str]] = defaultdict(Counter)
    for port in ports:
        by_speed[port.file, port.properties["rate_bps"]][settings(port)] += 1
    return [
        port for port in ports if settings(port) != by_speed[port.file, port.properties["rate_bps"]].most_common()[0][0]
    ]
