"""How an IOS-like system spells its ports and ranges of ports."""

import itertools
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from emu.vendors.base.model import ALL_PORTS

_MAX_RANGE_PORTS = 4096
_PORT_RANGE = re.compile(r"([a-z][a-z-]*)?(\d{1,5}(?:[/:]\d{1,5})*)(?:-(?:[a-z]+)?(\d{1,5}(?:[/:]\d{1,5})*))?")


@dataclass(frozen=True)
class PortNames:
    """The prefixes of a system's port names, and a port to use where no real one is known."""

    ethernet: str
    channel: str
    placeholder: str

    def expand(self, text: str) -> list[str] | None:
        """The ports of `Eth1/1-4, Po7`; None if it names anything but ports and port-channels."""
        names: list[str] = []
        kind = None
        for item in text.lower().replace(" ", "").split(","):
            match = _PORT_RANGE.fullmatch(item)
            if match and match[1]:
                kind = next((full for full in (self.ethernet, self.channel) if full.lower().startswith(match[1])), None)
            if not match or kind is None:
                return None
            first = [int(part) for part in re.split("[/:]", match[2])]
            last = [int(part) for part in re.split("[/:]", match[3] or match[2])][-len(first) :]
            last = first[: len(first) - len(last)] + last
            spans = [range(min(ends), max(ends) + 1) for ends in zip(first, last, strict=True)]
            if len(names) + math.prod(map(len, spans)) > _MAX_RANGE_PORTS:
                return None
            shape = kind + re.sub(r"\d+", "{}", match[2])
            names += [shape.format(*parts) for parts in itertools.product(*spans)]
        return names

    def configure(self, ports: Iterable[str], body: list[str], global_section: str | None = None) -> list[str]:
        """The lines that put `body` under each port. For ALL_PORTS they go under `global_section`, if there is one."""
        ports = list(ports)
        if global_section and ports == [ALL_PORTS]:
            return [global_section, *body]
        depth = self.placeholder.count("/")
        canonical = [port for port in ports if self.expand(port) == [port]]
        valid = [port for port in canonical if port.count("/") >= depth or port.startswith(self.channel)]
        note = [] if valid else [f"! {self.placeholder} is a placeholder: name every port that carries RoCE."]
        return note + [line for port in valid or [self.placeholder] for line in (f"interface {port}", *body)]
