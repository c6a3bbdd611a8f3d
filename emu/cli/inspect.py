"""`emu inspect`."""

from typing import Annotated

import typer

from emu.cli.shared.output import JsonFlag, print_json
from emu.errors import InputError
from emu.report.terminal import make_console, print_line
from emu.scenario.units import parse_rate


def inspect(
    capture: Annotated[
        str,
        typer.Argument(
            metavar="CAPTURE", help="A pcap or pcapng file, which may be gzipped. Use - for standard input."
        ),
    ],
    rate: Annotated[
        str | None,
        typer.Option(
            "--rate",
            metavar="RATE",
            help="The link speed, such as 100Gbps. Needed to convert PFC pauses to time if the file gives no speed.",
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Summarise the RoCE traffic in a packet capture.

    Counts the flows, ECN marks, Congestion Notification Packets (CNPs), PFC pauses and retransmissions. The capture may
    come from emu, a host, a switch's mirror port or sFlow.

    \b
    Examples:
      emu inspect capture.pcapng --rate 100Gbps
      zstd -dc capture.pcap.zst | emu inspect -
    """
    from emu.inspect.document import inspect_capture
    from emu.inspect.terminal import print_inspection

    document = inspect_capture(capture, None if rate is None else _parse_link_rate(rate))
    if not as_json:
        print_inspection(make_console(), document)
        return
    print_json(document)
    for warning in document["warnings"]:
        print_line(make_console(stderr=True), warning)


def _parse_link_rate(rate: str) -> int:
    try:
        rate_bps = parse_rate(rate)
    except ValueError as error:
        raise InputError(f"--rate: {error}") from None
    if not rate_bps:
        raise InputError("--rate: a link's speed must be above zero")
    return rate_bps
