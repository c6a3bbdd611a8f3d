"""Markings to export, and ways to look at what was read."""

from dataclasses import replace

from hypothesis import settings
from hypothesis import strategies as st

from emu.vendors.base.model import ConfigValue, Marking, Threshold
from emu.vendors.parsing.terminal import clean_terminal_text

PASSWORD = "hunter2-secret"
QUICK = settings(derandomize=True, database=None, max_examples=30, deadline=None)


def marking(kmin_bytes=100_000, kmax_bytes=400_000, pmax=0.1, marks=True, drops=False, queues=(3,), ports=()):
    kmin, kmax = (ConfigValue(Threshold(each, "bytes")) for each in (kmin_bytes, kmax_bytes))
    return Marking(None, queues, kmin, kmax, ConfigValue(pmax), ConfigValue(marks), ConfigValue(drops), ports=ports)


def retuned(original, **values):
    new = marking(**values)
    return replace(original, kmin=new.kmin, kmax=new.kmax, pmax=new.pmax, marks=new.marks, drops=new.drops)


def new_markings(port_names):
    return st.builds(
        lambda low, span, pmax, marks, queues, ports: marking(
            low, low + span, pmax, marks, not marks, tuple(sorted(queues)), tuple(ports)
        ),
        st.integers(1, 10**7),
        st.integers(0, 10**7),
        st.floats(0, 1),
        st.booleans(),
        st.sets(st.integers(0, 7), min_size=1),
        st.lists(st.sampled_from(port_names), unique=True),
    )


def summary(found):
    return found.queues, found.kmin.value.amount, found.kmax.value.amount, found.pmax.value


def flags(found):
    return found.marks.value, found.drops.value


def values(table):
    return {key: each.value for key, each in table.items()}


def read(system, text):
    lines = clean_terminal_text(text)
    assert system.evidence(lines)
    return system.read(lines)


def pasted(text, command):
    """As a terminal shows it, four lines further down."""
    first, second, rest = text.split("\n", 2)
    banner = "Welcome! It's {our} switch: \"keep out\nLast login: Mon Jan  5 10:00:00 2026\n\n"
    pager = "--More--\r        \r"
    session = f"{banner}admin@leaf:~$ {command}\n{first}\n{second}\n{pager}{rest}\nadmin@leaf:~$ exit\nlogout\n"
    return session.replace("\n", "\r\n")
