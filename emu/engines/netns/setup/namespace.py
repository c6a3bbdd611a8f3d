"""Working inside a node's network namespace."""

from collections.abc import Iterator
from contextlib import contextmanager

from pyroute2 import netns


@contextmanager
def in_namespace(pid: int) -> Iterator[None]:
    """Sockets opened in this block, and /proc/sys/net, belong to that process's network namespace."""
    netns.pushns()
    try:
        netns.setns(f"/proc/{pid}/ns/net", flags=0)  # the default flags would create a namespace that is missing
        yield
    finally:
        netns.popns()
