"""Reads texts with a vendor's driver, builds markings to export, and summarises what was read."""

from dataclasses import replace

from hypothesis import settings
from hypothesis import strategies as st

from emu.vendors.base.model import ConfigValue, Marking
from emu.vendors.base.units import Threshold, UnitSizes
from emu.vendors.parsing.terminal_session import clean_terminal_text
from emu.vendors.registry import NIC_VENDORS, SWITCH_VENDORS

PASSWORD = "hunter2-Zq9"
UNIT_SIZES = UnitSizes(queue_bytes=4_000_000)
QUICK = settings(derandomize=True, database=None, max_examples=30, deadline=None)


def driver_of(vendor):
    return (SWITCH_VENDORS | NIC_VENDORS)[vendor].driver


def read(vendor, *parts):
    """Each part is a text, or the lines of an export."""
    texts = (part if isinstance(part, str) else "\n".join(part) + "\n" for part in parts)
    return driver_of(vendor).read(clean_terminal_text("".join(texts)))


def read_detected(vendor, text):
    """Also checks that the vendor recognises the text."""
    assert driver_of(vendor).detect(clean_terminal_text(text))
    return read(vendor, text)


def as_terminal_session(text, command):
    """The text as a terminal shows it, four lines further down."""
    first, second, rest = text.split("\n", 2)
    banner = "Welcome! It's {our} switch: \"keep out\nLast login: Mon Jan  5 10:00:00 2026\n\n"
    pager = "--More--\r        \r"
    session = f"{banner}admin@leaf:~$ {command}\n{first}\n{second}\n{pager}{rest}\nadmin@leaf:~$ exit\nlogout\n"
    return session.replace("\n", "\r\n")


def new_marking(kmin_bytes=150_000, kmax_bytes=3_000_000, pmax=0.07, marks=True, drops=False, queues=(3,), ports=()):
    kmin, kmax = (ConfigValue(Threshold(size_bytes, "bytes")) for size_bytes in (kmin_bytes, kmax_bytes))
    return Marking(None, queues, kmin, kmax, ConfigValue(pmax), ConfigValue(marks), ConfigValue(drops), ports=ports)


def retuned(original, kmin_bytes=204_800, kmax_bytes=819_200, pmax=0.2):
    new = new_marking(kmin_bytes, kmax_bytes, pmax)
    return replace(original, kmin=new.kmin, kmax=new.kmax, pmax=new.pmax, marks=new.marks, drops=new.drops)


def random_markings(port_names):
    return st.builds(
        lambda kmin_bytes, span_bytes, pmax, marks, queues, ports: new_marking(
            kmin_bytes, kmin_bytes + span_bytes, pmax, marks, not marks, tuple(sorted(queues)), tuple(ports)
        ),
        st.integers(1, 10**7),
        st.integers(0, 10**7),
        st.floats(0, 1),
        st.booleans(),
        st.sets(st.integers(0, 7), min_size=1),
        st.lists(st.sampled_from(port_names), unique=True),
    )


def queues_and_ramp(marking):
    return marking.queues, marking.kmin.value.amount, marking.kmax.value.amount, marking.pmax.value


def ramp_with_unit(marking):
    return marking.kmin.value.amount, marking.kmax.value.amount, marking.kmin.value.unit, marking.pmax.value


def marks_and_drops(marking):
    return marking.marks.value, marking.drops.value


def plain_values(table):
    return {key: entry.value for key, entry in table.items()}


def queues_of(port, *dscps):
    return [port.queue_of_dscp[dscp].value for dscp in dscps]


def has_warning(config, *words):
    return any(all(word in warning for word in words) for warning in config.warnings)


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1
