"""Working inside a node's network namespace."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager

_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


def _join(namespace_fd: int) -> None:
    if _libc.setns(namespace_fd, _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), f"setns: {os.strerror(ctypes.get_errno())}")


@contextmanager
def in_namespace(pid: int) -> Iterator[None]:
    """Sockets opened here, and /proc/sys/net, belong to that process's namespace."""
    with open("/proc/thread-self/ns/net") as home, open(f"/proc/{pid}/ns/net") as target:
        _join(target.fileno())
        try:
            yield
        finally:
            _join(home.fileno())
