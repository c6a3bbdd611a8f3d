"""Opens a Plan's TCP connections in its hosts' kernels, before the run starts.

A host's stack sits behind a tun device, so that every packet passes through the driver. The handshake is carried
straight from one tun to the other, and takes no fabric time. Both ends use the Plan's port, by which routes are pinned.
"""

import fcntl
import os
import select
import socket
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from emu.engines.base import Requirement
from emu.engines.netns.dilation import Dilation
from emu.engines.netns.limits import check_tcp_timeout
from emu.errors import CannotRunError
from emu.plan.connections import ConnectionPlan
from emu.plan.enums import Transport
from emu.plan.model import Plan
from emu.wire.addresses import host_ip

TUN_MTU_BYTES = 9000
SEQUENCE_AT = 24  # in an IP packet
_DEVICE = "stack"
_TUN_PATH = "/dev/net/tun"
_TUNSETIFF, _TUN_WITHOUT_PREFIX = 0x400454CA, 0x1001
_TUN_QUEUE_PACKETS = 16_384
_LOCK_RTO_MIN = 1 << 13  # the kernel heeds that metric only if it is locked
_TIMESTAMP_OPTION_BYTES = 12
_HANDSHAKE_TIMEOUT_S = 2.0
_AGREED = struct.Struct("5xB2xI4xI")  # of tcp_info: options, timeout and segment size
_TIMESTAMPS_SACK_AND_ECN = 0b1011
_BUFFER_BYTES = 1 << 28
_SYSCTLS = {
    "tcp_ecn": "1",
    "tcp_sack": "1",
    "tcp_timestamps": "1",
    "tcp_rmem": f"4096 {_BUFFER_BYTES} {_BUFFER_BYTES}",
    "tcp_wmem": f"4096 {_BUFFER_BYTES} {_BUFFER_BYTES}",
    "tcp_no_metrics_save": "1",
    "tcp_autocorking": "0",
    # These would act on the wall clock: tail-loss probes, held-back SACKs, idle restarts and giving up.
    "tcp_early_retrans": "0",
    "tcp_comp_sack_nr": "0",
    "tcp_slow_start_after_idle": "0",
    "tcp_retries2": "255",
}

# Enters a host's namespace, and gives its pyroute2 handle.
Routing = Callable[[str], AbstractContextManager[Any]]


@dataclass(frozen=True)
class SocketPair:
    source: socket.socket
    sink: socket.socket
    first_sequence: int  # of the source's first byte


class TcpSockets:
    def __init__(self, plan: Plan, dilation: Dilation, routing: Routing) -> None:
        check_tcp_timeout(plan, dilation.factor)
        self._routing = routing
        connections = [each for each in plan.connections if each.transport is Transport.TCP]
        # Only a host that sends data needs a timeout, and all its connections have the same.
        timeouts_ps = {each.dst: each.nic.timeout_ps for each in connections}
        timeouts_ps |= {each.src: each.nic.timeout_ps for each in connections}
        self._timeouts_ms = {host: -(-dilation.run_ns(time_ps) // 10**6) for host, time_ps in timeouts_ps.items()}
        self.tuns = {host: self._add_tun(host) for host in timeouts_ps}
        self.pairs = {each.index: self._connect(each) for each in connections}

    def _add_tun(self, host: str) -> int:
        with self._routing(host) as routing:
            tun = _open_stack()
            index = socket.if_nametoindex(_DEVICE)
            routing.link("set", index=index, mtu=TUN_MTU_BYTES, txqlen=_TUN_QUEUE_PACKETS, gso_max_segs=1)
            routing.tc("add", "pfifo", index, 0x10000, limit=_TUN_QUEUE_PACKETS)  # the default one might pace
            routing.link("set", index=index, state="up")
            routing.addr("add", index=index, address=host_ip(host), prefixlen=32)
            metrics = {"lock": _LOCK_RTO_MIN, "rto_min": self._timeouts_ms[host], "quickack": 1}
            routing.route("add", dst="198.18.0.0/15", oif=index, scope="link", metrics=metrics)
        return tun

    def _connect(self, plan: ConnectionPlan) -> SocketPair:
        source = self._socket(plan.src, plan)
        with self._socket(plan.dst, plan) as listener:
            listener.listen()
            source.connect_ex(listener.getsockname())
            syn = self._carry(plan.src, plan.dst)
            self._carry(plan.dst, plan.src)
            self._carry(plan.src, plan.dst)
            listener.settimeout(_HANDSHAKE_TIMEOUT_S)
            sink, _ = listener.accept()
        sink.setblocking(False)
        options, timeout_us, segment_bytes = _AGREED.unpack(
            source.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _AGREED.size)
        )
        for agreed, what in (
            (options & _TIMESTAMPS_SACK_AND_ECN == _TIMESTAMPS_SACK_AND_ECN, "timestamps, SACK and ECN"),
            (timeout_us >= 1000 * self._timeouts_ms[plan.src], "a route's rto_min"),
            (segment_bytes == plan.nic.mtu_bytes, f"segments of {plan.nic.mtu_bytes} bytes"),
        ):
            if not agreed:
                raise CannotRunError(f"TCP on the netns engine needs {what}, which this kernel did not take up")
        return SocketPair(source, sink, struct.unpack_from(">I", syn, SEQUENCE_AT)[0] + 1)

    def _socket(self, host: str, plan: ConnectionPlan) -> socket.socket:
        with self._routing(host):
            end = socket.socket(socket.AF_INET, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        _choose_algorithm(end, plan.nic.algorithm)
        end.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, _DEVICE.encode())
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, plan.nic.mtu_bytes + _TIMESTAMP_OPTION_BYTES)
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        end.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, plan.nic.dscp << 2)
        end.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # connections to other hosts may have this port too
        end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # closing leaves no timer behind
        end.bind((host_ip(host), plan.udp_port))
        return end

    def _carry(self, sender: str, receiver: str) -> bytes:
        waiting = select.poll()
        waiting.register(self.tuns[sender], select.POLLIN)
        if not waiting.poll(1000 * _HANDSHAKE_TIMEOUT_S):
            raise CannotRunError(f"the kernel of {sender} did not go on with a TCP handshake")
        packet = os.read(self.tuns[sender], TUN_MTU_BYTES)
        os.write(self.tuns[receiver], packet)
        return packet


def probe_kernel_tcp(algorithms: Sequence[str]) -> Requirement:
    """Call it only inside a run's own namespaces: it sets sysctls."""
    name = "the kernel's TCP behind a tun device, for `transport: tcp`"
    try:
        os.close(_open_stack())
        for algorithm in algorithms:
            with socket.socket(socket.AF_INET, socket.SOCK_STREAM) as end:
                _choose_algorithm(end, algorithm)
    except _RefusedError as error:
        return Requirement(name, error.problem, error.remedy)
    return Requirement(name)


def _open_stack() -> int:
    """Readies the current namespace's TCP, and gives the tun device in front of it."""
    for name, value in _SYSCTLS.items():
        with _needing(f"the sysctl net.ipv4.{name}", "use a kernel of version 5.15 or later"):
            Path("/proc/sys/net/ipv4", name).write_text(value)
    with _needing("a tun device", "try `sudo modprobe tun`, or give the container /dev/net/tun"):
        tun = os.open(_TUN_PATH, os.O_RDWR | os.O_NONBLOCK)
        fcntl.ioctl(tun, _TUNSETIFF, struct.pack("16sH22x", _DEVICE.encode(), _TUN_WITHOUT_PREFIX))
    return tun


def _choose_algorithm(end: socket.socket, algorithm: str) -> None:
    with _needing(f"the congestion control {algorithm}", f"try `sudo modprobe tcp_{algorithm}`"):
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, algorithm.encode())


class _RefusedError(OSError):
    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(f"{problem}. To mend that, {remedy}")
        self.problem, self.remedy = problem, remedy


@contextmanager
def _needing(feature: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _RefusedError(f"this kernel refused {feature} ({error})", remedy) from None
