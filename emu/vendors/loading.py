"""Opens a configuration file, and finds out whose it is."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from emu.errors import InputError
from emu.scenario.files.text import line_error, read_raw_text
from emu.scenario.limits import MAX_CONFIG_BYTES
from emu.vendors.base.model import ConfigError, Marking, NicConfig, SwitchConfig
from emu.vendors.base.queuing import Egress, Move
from emu.vendors.base.units import UnitSizes
from emu.vendors.joined_files import JoinedFiles
from emu.vendors.linux.commands import has_red_qdisc
from emu.vendors.parsing.terminal import clean_terminal_text
from emu.vendors.parsing.unread import unread_warnings

SYSTEMS = {
    "sonic": "SONiC",
    "cumulus": "Cumulus Linux",
    "eos": "Arista EOS",
    "nxos": "Cisco NX-OS",
    "junos": "Junos",
    "os10": "Dell OS10",
    "tc": "tc",
}
_NIC = "connectx"
_LAST_WORDS = ("", "}", "end", "!", "exit", "commit")


class System(Protocol):
    """What each vendor's module offers."""

    def evidence(self, lines: list[str]) -> int: ...
    def read(self, lines: list[str]) -> SwitchConfig | NicConfig: ...


class Writer(Protocol):
    """What each vendor's `_export` module offers."""

    NEW_NAME: str  # of a profile
    PORT_NAME: str  # with {} for the number
    COMMENT: str | None

    def read_egress(self, *files: list[str]) -> Egress: ...
    def export(self, wanted: Marking, unit_sizes: UnitSizes) -> list[str]: ...
    def withdraw(self, added: Marking) -> list[str]: ...
    def attach_copy(self, move: Move, unit_sizes: UnitSizes) -> list[str]: ...
    def detach_copy(self, move: Move, unit_sizes: UnitSizes) -> list[str]: ...
    def join(self, blocks: list[list[str]]) -> list[str]: ...


class NoQosError(InputError):
    """A file sets nothing by itself, though it may undo what another sets."""


def system_named(name: str) -> System:
    return cast(System, import_module(f"emu.vendors.{name}.reader"))


def writer_named(name: str) -> Writer:
    return cast(Writer, import_module(f"emu.vendors.{name}.writer"))


def system_of(file_format: str) -> str:
    return "cumulus" if file_format.startswith("nvue") else file_format


def read_config(
    paths: Sequence[Path], system: str | None = None, prefers_nic: bool = False
) -> SwitchConfig | NicConfig:
    """One file, or several that hold the tables of one SONiC switch. `dcb` lines can be a switch's or a NIC's."""
    files = [_lines_of(path) for path in paths]
    systems = [system or _detect(path, lines) for path, lines in zip(paths, files, strict=True)]
    if prefers_nic and systems == ["tc"] and not has_red_qdisc(files[0]):
        systems = [_NIC]
    if len(paths) == 1:
        with _located(paths[0]):
            config = system_named(systems[0]).read(files[0])
    elif set(systems) == {"sonic"}:
        with _located(Path(" + ".join(map(str, paths)))):
            config = import_module("emu.vendors.sonic.reader").read_together(files)
    else:
        raise InputError("only SONiC's tables can be read from several files at once: import one file at a time")
    if isinstance(config, SwitchConfig) and not config.has_qos:
        if unread := " ".join(unread_warnings(config.unread)):
            raise NoQosError(f"{paths[0]}: found no QoS that emu can use in this {SYSTEMS[systems[0]]} file. {unread}")
        raise NoQosError(
            f"{paths[0]}: this looks like a configuration of {SYSTEMS[systems[0]]}, but has no QoS in it: no ECN, PFC "
            "or buffer setting. If it is cut short, or only a part, save the whole configuration"
        )
    if isinstance(config, SwitchConfig):
        config = _with_egress(config, files)
    return replace(
        config, warnings=[*config.warnings, *unread_warnings(config.unread), *_signs_of_a_cut(config, files[-1])]
    )


def read_changed(paths: Sequence[Path], system: str) -> SwitchConfig:
    """A switch's configuration after the files that follow the first have been typed into it."""
    files = [_lines_of(path) for path in paths]
    with _located(paths[-1]):
        joined = JoinedFiles(system, files)
    try:
        config = cast(SwitchConfig, system_named(system).read(joined.lines))
    except ConfigError as error:
        index, line = joined.place_of(error.line or len(joined.lines))
        raise line_error(paths[index], line, error) from None
    config = cast(SwitchConfig, joined.renumbered(_with_egress(config, [joined.lines])))
    cuts = dict.fromkeys(sign for lines in files for sign in _signs_of_a_cut(config, lines) if "interface" not in sign)
    return replace(config, warnings=[*config.warnings, *unread_warnings(config.unread), *cuts])


def _with_egress(config: SwitchConfig, files: list[list[str]]) -> SwitchConfig:
    egress = writer_named(system_of(config.format)).read_egress(*files)
    return replace(config, egress=replace(egress, markings=config.markings))


def _signs_of_a_cut(config: SwitchConfig | NicConfig, lines: list[str]) -> Iterator[str]:
    if config.format != "sonic" and lines[-1].strip() not in _LAST_WORDS:
        yield f"Its last line ({len(lines)}) has no line break, so it may be cut short."
    if isinstance(config, SwitchConfig) and config.format in ("eos", "nxos", "os10"):
        names_ports = any(line.lstrip().startswith("interface ") for line in lines)
        if not names_ports and any(port.lossless for port in config.ports.values()):
            yield "It names no interface, so it is only a part of a configuration, or cut short."


def is_sonic(path: Path) -> bool:
    return _detect(path, _lines_of(path)) == "sonic"


def _lines_of(path: Path) -> list[str]:
    with _located(path):
        return clean_terminal_text(read_raw_text(path, MAX_CONFIG_BYTES))


def _detect(path: Path, lines: list[str]) -> str:
    if not any(line.strip() for line in lines):
        raise InputError(f"{path}: the file is empty, so there is no QoS in it")
    scores = {name: system_named(name).evidence(lines) for name in (*SYSTEMS, _NIC)}
    best = max(scores, key=scores.__getitem__)
    if not scores[best]:
        raise NoQosError(
            f"{path}: found no QoS settings in it, or it is cut short before them. emu reads "
            f"{', '.join(SYSTEMS.values())}, and a ConnectX NIC's settings"
        )
    return best


@contextmanager
def _located(path: Path) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise (line_error(path, error.line, error) if error.line else InputError(f"{path}: {error}")) from None
