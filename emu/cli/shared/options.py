"""The options that several commands take, and what is made of them."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from emu.cli.shared.output import JsonFlag
from emu.errors import InputError
from emu.planner.experiment import ScenarioSource, Setting, parse_setting
from emu.scenario.merging import ImportedSettings
from emu.scenario.units import parse_rate, parse_size
from emu.scenario.yaml_tree import YamlNode
from emu.vendors.base.units import UnitSizes
from emu.wire.capture import CaptureOptions

_DEFAULT_CAPTURE_LIMIT = "500MB"  # holds every frame of incast-6to1
_SMALLEST_CAPTURE_BYTES = 10_000


class Engine(str, Enum):
    AUTO = "auto"
    NETNS = "netns"
    SIM = "sim"
    BOTH = "both"


class System(str, Enum):
    SONIC = "sonic"
    CUMULUS = "cumulus"
    EOS = "eos"
    NXOS = "nxos"
    JUNOS = "junos"
    OS10 = "os10"
    TC = "tc"


def _option(*names: str, metavar: str | None = None, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help)


ScenarioName = Annotated[str, typer.Argument(help="A scenario file, or a name from `emu list`.", show_default=False)]
OwnTrafficOnly = Annotated[
    bool, typer.Option("--own-traffic-only", help="Judge on the scenario's own traffic, without the standard suite.")
]
Jobs = Annotated[int | None, typer.Option(metavar="N", min=1, help="Runs at a time. By default, one per core.")]


@dataclass(kw_only=True)
class ScaleOptions:
    queue_buffer: Annotated[
        str | None, _option(metavar="SIZE", help="The queue's buffer, for thresholds in percent.")
    ] = None
    cell: Annotated[
        str | None, _option(metavar="SIZE", help="The switch's cell, for thresholds in segments or packets.")
    ] = None
    port_speed: Annotated[str | None, _option(metavar="RATE", help="For thresholds in units of time.")] = None
    kbyte: Annotated[int, _option(metavar="1000|1024", help="The bytes in a configuration's kbyte.")] = 1024

    def unit_sizes(self) -> UnitSizes:
        if self.kbyte not in (1000, 1024):
            raise InputError(f"--kbyte {self.kbyte}: use 1000 or 1024")
        return UnitSizes(
            kbyte_bytes=self.kbyte,
            queue_bytes=read_amount("--queue-buffer", self.queue_buffer, parse_size),
            cell_bytes=read_amount("--cell", self.cell, parse_size),
            rate_bps=read_amount("--port-speed", self.port_speed, parse_rate),
        )


@dataclass(kw_only=True)
class _ScenarioOptions:
    engine: Annotated[Engine, _option(help="Where the switches run.")] = Engine.AUTO
    variant: Annotated[list[str] | None, _option(metavar="NAME", help="Only this variant.")] = None
    settings: Annotated[
        list[str] | None,
        _option(
            "--set",
            metavar="[WHERE/]KEY=VALUE",
            help="Change a setting, or only WHERE; repeatable.",
        ),
    ] = None
    switch_config: Annotated[
        list[str] | None, _option(metavar="[TIER=]FILE", help="A switch's own configuration; repeatable.")
    ] = None
    nic_config: Annotated[
        Path | None, _option(metavar="FILE", help="mlxconfig output, or the driver's parameters.")
    ] = None
    seed: Annotated[int | None, _option(metavar="N", help="Instead of the scenario's seed.")] = None
    seeds: Annotated[int | None, _option(metavar="N", help="Repeat on N seeds, counting up.")] = None
    plugin: Annotated[
        list[Path] | None, _option(metavar="FILE", help="A Python file with controllers of your own; repeatable.")
    ] = None
    dilation: Annotated[
        int | None, _option(metavar="N", help="Run netns N times slower than the fabric, and never repeat.")
    ] = None
    pcap: Annotated[bool, _option("--pcap", help="Write captures of whole frames.")] = False
    pcap_ports: Annotated[
        list[str] | None, _option(metavar="LIST", help="Capture only these: NODE>PEER, or a node's links.")
    ] = None
    pcap_full: Annotated[bool, _option("--pcap-full", help="The same as --pcap.")] = False
    pcap_headers: Annotated[
        bool, _option("--pcap-headers", help="Keep 128 bytes of each frame. Wireshark calls those cut malformed.")
    ] = False
    pcap_drops: Annotated[
        bool, _option("--pcap-drops", help="Capture the dropped frames instead, each with its cause.")
    ] = False
    pcap_limit: Annotated[
        str | None, _option(metavar="SIZE", help=f"The most a capture may take ({_DEFAULT_CAPTURE_LIMIT}).")
    ] = None
    out: Annotated[Path | None, _option(metavar="DIR", help="Instead of a folder under results/.")] = None
    as_json: JsonFlag = False


@dataclass(kw_only=True)
class RunOptions(ScaleOptions, _ScenarioOptions):
    @property
    def writes_files(self) -> bool:
        return self.out is not None or not self.as_json

    def imports(self) -> ImportedSettings:
        unit_sizes = self.unit_sizes()
        if unit_sizes != UnitSizes() and not self.switch_config:
            raise InputError("--queue-buffer, --cell, --port-speed and --kbyte describe a --switch-config: give one")
        if not (self.switch_config or self.nic_config):
            return ImportedSettings()
        from emu.vendors.apply.config_files import ConfigFiles

        return ConfigFiles(self.switch_config or [], self.nic_config, unit_sizes)

    def source(self, scenario: str, imports: ImportedSettings | None = None) -> ScenarioSource:
        return ScenarioSource.from_file(scenario, self.plugin or (), imports or self.imports())

    def changes(self) -> list[Setting]:
        seed = [] if self.seed is None else [("seed", YamlNode(str(self.seed), "--seed"))]
        return [*map(parse_setting, self.settings or ()), *seed]

    def capture(self) -> CaptureOptions | None:
        if not any((self.pcap, self.pcap_ports, self.pcap_full, self.pcap_headers, self.pcap_drops, self.pcap_limit)):
            return None
        if self.pcap_full and self.pcap_headers:
            raise InputError("--pcap-full keeps whole frames and --pcap-headers cuts them: give one of them")
        if not self.writes_files:
            raise InputError("--pcap with --json needs --out DIR, or the capture has nowhere to go")
        limit_bytes = read_amount("--pcap-limit", self.pcap_limit or _DEFAULT_CAPTURE_LIMIT, parse_size) or 0
        if limit_bytes < _SMALLEST_CAPTURE_BYTES:
            raise InputError(f"--pcap-limit: {self.pcap_limit} is too small to hold anything: use at least 10KB")
        ports = [name.strip() for names in self.pcap_ports or () for name in names.split(",")]
        return CaptureOptions(ports, not self.pcap_headers, limit_bytes, self.pcap_drops)


def read_amount(option: str, text: str | None, parse: Callable[[object], int]) -> int | None:
    try:
        amount = None if text is None else parse(text)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None
    if amount == 0:
        raise InputError(f"{option}: it must be more than 0")
    return amount


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer the fields of the command's first parameter, a dataclass, as options of its own."""
    group, *own = inspect.signature(command).parameters.values()
    shared = [
        inspect.Parameter(each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default, annotation=each.type)
        for each in fields(group.annotation)
    ]

    @functools.wraps(command)
    def expanded(**values: Any) -> None:
        command(group.annotation(**{each.name: values.pop(each.name) for each in shared}), **values)

    expanded.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    expanded.__annotations__ = {each.name: each.annotation for each in [*own, *shared]}
    return expanded
