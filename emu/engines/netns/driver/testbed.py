"""A live fabric with its NICs and pause agents plugged in. The driver turns it."""

from functools import partial

from emu.core import histogram, roce
from emu.core.events import EventQueue
from emu.core.numbering import connection_index, peer_port
from emu.core.packet import HopTelemetry, Packet
from emu.core.time import NEVER
from emu.datapath.microburst import MicroburstMonitor
from emu.datapath.workload.workload import Workload
from emu.engines.netns.bpf import layout, loader
from emu.engines.netns.bpf.switch import BpfSwitch
from emu.engines.netns.dilation import Dilation
from emu.engines.netns.driver.clock import RunClock
from emu.engines.netns.driver.packet_io import PacketIo
from emu.engines.netns.driver.pfc import PauseAgent, PausedPort, round_trip_ps
from emu.engines.netns.driver.switch_cnps import SwitchNotifier, is_from_a_switch
from emu.engines.netns.routes import senders_by_key
from emu.engines.netns.setup.fabric import MininetFabric
from emu.engines.netns.tcp.endpoints import read_tcp
from emu.engines.netns.tcp.sockets import TcpSockets
from emu.engines.netns.tcp.transfer import KernelTcp
from emu.engines.port_records import add_pause_and_burst_counters
from emu.plan.model import Plan
from emu.recording.model import PortRecord, PriorityTotals, Snapshot
from emu.wire import headers
from emu.wire.capture import CaptureRequest

_ADDRESSES_AND_PORT = slice(26, 36)


class Testbed:
    def __init__(self, plan: Plan, dilation: Dilation, capture: CaptureRequest | None = None) -> None:
        self.plan = plan
        self.dilation = dilation
        self.bpf = BpfSwitch(plan, dilation, capture)
        self.bpf.control.telemetry_bth_offset = _telemetry_bth_at(plan)
        self.fabric = MininetFabric(plan, dilation, self.bpf.programs)
        self.clock = RunClock(self.bpf.control)
        self.events = EventQueue()
        self._senders = senders_by_key(plan)
        self._tcp = KernelTcp(self.events, TcpSockets(plan, dilation, self.fabric.routing), self._senders, dilation)
        self._packet_io = PacketIo(plan, self.events, self.fabric.veth_sockets, self.bpf, self._tcp)
        self.workload = Workload(plan, self.events, self._packet_io)
        self.notifier = SwitchNotifier(plan, self.workload, self._packet_io.frame_builder, self.fabric.macvlan_sockets)
        self._tunnel_bytes = 0 if plan.vni is None else roce.VXLAN_BYTES
        self.agents = {
            (port, priority): PauseAgent(
                self.events, plan.ports[port], partial(self._packet_io.send_pause, port, priority)
            )
            for port, priority in plan.pause_sources()
            if plan.ports[port].switch
        }
        self.paused_ports = [PausedPort(self.events, port, partial(self._hold, port.index)) for port in plan.ports]
        self._microburst_monitors = {
            port.index: MicroburstMonitor(port.microburst_monitor) for port in plan.ports if port.microburst_monitor
        }
        frame_bytes = plan.largest_frame_bytes
        self.round_trips_ps = [round_trip_ps(port, frame_bytes + port.tunnel_bytes) for port in plan.ports]
        self.pause_lags_ns = [0] * histogram.BUCKETS
        self.arrived_packets = 0
        self.last_arrival_ns = 0
        self._receiving_ports = [peer_port(plan.path_of(sender)[-1]) for sender in plan.queue_pairs]
        self._way_in_ps = _ways_in_ps(plan)
        self.stray_frames = 0

    def process_reports(self) -> None:
        """Act on all that the BPF program has seen. That includes the pause frames sent meanwhile."""
        fabric_ps, lines = self.dilation.fabric_ps, self._packet_io.delay_lines
        while data := self.bpf.reports.drain():
            for record in loader.split_records(data):
                time_ns, kind, port, frame_bytes = layout.REPORT_HEADER.unpack_from(record)
                body = record[layout.REPORT_HEADER.size :]
                if kind == layout.REPORT_FRAME:
                    packet = self._read_frame(body, frame_bytes)
                    if port != self._receiving_ports[packet.sender]:
                        self.stray_frames += 1
                    elif packet.opcode == roce.CNP and is_from_a_switch(body):
                        lines[packet.sender].deliver(packet)
                    else:
                        lines[packet.sender].put(packet, fabric_ps(time_ns))
                    self.arrived_packets += 1
                    self.last_arrival_ns = time_ns
                elif kind == layout.REPORT_PAUSE_FRAME:
                    self._on_pause_frame(port, fabric_ps(time_ns), body)
                elif kind == layout.REPORT_TELEMETRY:
                    self._on_hop(port, fabric_ps(time_ns), body)
                elif kind in (layout.REPORT_XOFF, layout.REPORT_XON):
                    self.agents[divmod(port, layout.PRIORITIES)].on_threshold(
                        fabric_ps(time_ns), kind == layout.REPORT_XOFF
                    )
                else:
                    self._on_packet(kind, port, fabric_ps(time_ns), frame_bytes, body)

    def send_last_packets(self) -> None:
        """A run can end in the middle of an instant."""
        if self._packet_io.leaving.packets.head is not None:
            self._packet_io.leaving.fire()

    def packets_in_kernel(self) -> int:
        control = self.bpf.control
        sent = sum(nic.sent_packets for nic in self.workload.nics.values()) + self.notifier.sent
        return int(sent - self.arrived_packets - control.dropped_packets - control.flushed_packets)

    def may_skip_time(self) -> bool:
        """Not while the kernel has work of its own: frames in its queues, or TCP's timers, which keep wall time."""
        return self._tcp.due_ps == NEVER and not self.packets_in_kernel()

    def delivered_packets(self) -> int:
        return sum(line.delivered_packets for line in self._packet_io.delay_lines.values())

    def packets_in_flight(self) -> int:
        """At the end, once the queues have been flushed."""
        return int(
            self.bpf.control.flushed_packets
            + sum(line.packets.drain() for line in self._packet_io.delay_lines.values())
        )

    def read_ports(self, new_peaks: bool) -> Snapshot:
        ports = self.bpf.ports
        gauges = [port.monitor for port in ports]
        snapshot = Snapshot(
            time_ps=self.events.now_ps,
            wire_bytes=[port.wire_bytes for port in ports],
            queue_byte_ps=list(map(self._byte_ps, gauges)),
            queue_peak_bytes=[gauge.recent_peak_bytes for gauge in gauges],
            paused_ps=[port.paused_ps() for port in self.paused_ports],
        )
        if new_peaks:
            for gauge in gauges:
                gauge.recent_peak_bytes = gauge.depth_bytes
        return snapshot

    def read_priorities(self) -> dict[tuple[int, int], PriorityTotals]:
        totals = {}
        for index, port in enumerate(self.paused_ports):
            for priority in {*self.plan.priorities, *port.pause_timers}:
                lane, hold = self.bpf.traffic_class(index, priority), port.pause_timers.get(priority)
                if lane.wire_bytes or lane.monitor.recent_peak_bytes or hold:
                    paused_ps = hold.paused_ps() if hold else 0
                    totals[index, priority] = PriorityTotals(lane.wire_bytes, self._byte_ps(lane.monitor), paused_ps)
        return totals

    def port_records(self) -> list[PortRecord]:
        now_ns = self.dilation.run_ns(self.events.now_ps)
        records = [self.bpf.port_record(port.index, now_ns) for port in self.plan.ports]
        for index, record in enumerate(records):
            record.pause_frames = self._packet_io.pause_frames[index]
            if record.over_kmin_ps != NEVER:
                record.over_kmin_ps += self._way_in_ps.get(index, 0)
            add_pause_and_burst_counters(record, self.paused_ports[index], self._microburst_monitors.get(index))
        return records

    def _byte_ps(self, gauge: layout.QueueMonitor) -> float:
        unchanged_ns = self.dilation.run_ns(self.events.now_ps) - gauge.changed_ns
        return float(gauge.byte_ns + gauge.depth_bytes * unchanged_ns) * 1000 / self.dilation.factor

    def _read_frame(self, kept: bytes, frame_bytes: int) -> Packet:
        if headers.is_tcp(kept):
            return read_tcp(self._senders[kept[_ADDRESSES_AND_PORT]], kept, frame_bytes)
        return headers.read_roce(kept, frame_bytes, self._tunnel_bytes)

    def _on_pause_frame(self, port: int, seen_ps: int, frame: bytes) -> None:
        for priority, quanta in headers.read_pause(frame).items():
            # The frame is dated back to its trigger, so that the agent's own reaction time does not count.
            agent = self.agents.get((peer_port(port), priority))
            trigger_ps = agent.triggers_ps.popleft() if agent and agent.triggers_ps else seen_ps
            self.paused_ports[port].on_frame(trigger_ps + self.round_trips_ps[peer_port(port)], priority, quanta)

    def _on_packet(self, kind: int, port: int, time_ps: int, size_bytes: int, body: bytes) -> None:
        depth_bytes, addresses = layout.PACKET_BODY.unpack_from(body)
        sender = self._senders[addresses[:10]]
        if kind == layout.REPORT_SWITCH_CNP:
            self.notifier.on_chosen(port, time_ps, sender)
        elif kind == layout.REPORT_BURST:
            self._microburst_monitors[port].on_enqueue(time_ps, depth_bytes, connection_index(sender), size_bytes)
        else:
            self._microburst_monitors[port].on_dequeue(time_ps, depth_bytes)

    def _on_hop(self, port: int, time_ps: int, body: bytes) -> None:
        queue_bytes, sent_bytes, bth_words = layout.TELEMETRY_BODY.unpack(body)
        sender, psn = headers.read_sender_and_psn(bth_words)
        line = self._packet_io.delay_lines.get(sender)  # a TCP header, read as a BTH, names no queue pair
        hops = None if line is None else line.telemetry.get(psn)
        if hops is not None:
            hops.append(HopTelemetry(time_ps, queue_bytes, sent_bytes, self.plan.ports[port].rate_bps))

    def _hold(self, port: int, priority: int, held: bool, discarding: bool) -> None:
        paused_mask = self.paused_ports[port].paused_mask
        if port in self.workload.nics:
            self.workload.nics[port].set_paused(paused_mask)
            return
        if priority not in self.plan.priorities:
            return
        state = self.bpf.ports[port]
        state.paused_mask = paused_mask
        state.is_backlogged = False
        self.bpf.traffic_class(port, priority).is_discarding = discarding
        self.fabric.pause_qdiscs[port, priority].set(shut=held)
        now_ns = self.clock.read()
        lag_ns = max(now_ns - self.dilation.run_ns(self.events.now_ps), 0)
        self.pause_lags_ns[histogram.bucket_of(lag_ns)] += 1
        if not held:
            # A reopened TBF needs an enqueue to wake. The kick also uses up the tokens that HTB saved during the pause,
            # which would let the port catch up as no real one can.
            saved_ns = min(now_ns - state.idle_from_ns, self.dilation.qdisc_slack_ns)
            self.fabric.wake_qdisc(port, (saved_ns << layout.FIXED_POINT_BITS) // state.ns_per_byte)


def _ways_in_ps(plan: Plan) -> dict[int, int]:
    """By port, the least latency from a sender to its queue. The kernel adds none, so frames get there that early."""
    ways_ps: dict[int, int] = {}
    for path in {connection.path for connection in plan.connections}:
        for position, index in enumerate(path):
            way_ps = plan.latency_ps(path[: position + 1]) - plan.ports[index].delay_ps
            ways_ps[index] = min(ways_ps.get(index, way_ps), way_ps)
    return ways_ps


def _telemetry_bth_at(plan: Plan) -> int:
    """Where the BTH lies in a frame, or 0 if no controller wants telemetry."""
    for connection in plan.connections:
        if plan.make_controller(connection.src_qp).wants_telemetry:
            return headers.ETHERNET_BYTES + connection.nic.tunnel_bytes + headers.IP_UDP_BYTES
    return 0
