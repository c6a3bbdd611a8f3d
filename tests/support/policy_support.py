"""Shared by the tests of the systems that work by named policies: EOS, NX-OS, OS10 and Junos."""

from dataclasses import replace

from emu.vendors.base.model import ConfigValue, Marking, Threshold
from emu.vendors.base.units import UnitSizes
from emu.vendors.parsing.terminal import clean_terminal_text

SECRET = "hunter2-Zq9"
SCALES = UnitSizes(queue_bytes=4_000_000)


def read(system, *parts):
    """Each part is a text, or the lines of an export."""
    texts = (part if isinstance(part, str) else "\n".join(part) + "\n" for part in parts)
    return system.read(clean_terminal_text("".join(texts)))


def fresh(kmin=150_000, kmax=3_000_000, pmax=0.07, **changes):
    ends = (ConfigValue(Threshold(size, "bytes")) for size in (kmin, kmax))
    return replace(Marking(None, (3,), *ends, ConfigValue(pmax), ConfigValue(True), ConfigValue(False)), **changes)


def retuned(marking, kmin=204_800, kmax=819_200, pmax=0.2):
    new = fresh(kmin, kmax, pmax)
    return replace(marking, kmin=new.kmin, kmax=new.kmax, pmax=new.pmax, marks=new.marks, drops=new.drops)


def curve(marking):
    return marking.kmin.value.amount, marking.kmax.value.amount, marking.kmin.value.unit, marking.pmax.value


def values(sourced_by_key):
    return {key: sourced.value for key, sourced in sourced_by_key.items()}


def queues(port, *dscps):
    return [port.queue_of_dscp[dscp].value for dscp in dscps]


def warned(config, *words):
    return any(all(word in warning for word in words) for warning in config.warnings)


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1
