"""A live fabric with its NICs and pause agents plugged in. The driver turns it."""

from functools import partial

from emu.core import histogram, roce
from emu.core.events import EventQueue
from emu.core.packet import HopTelemetry
from emu.netns import bpf, layout
from emu.netns.cables import Cables
from emu.netns.clock import QDISC_SLACK_NS, Dilation, RunClock
from emu.netns.dataplane import Dataplane
from emu.netns.fabric import Fabric
from emu.netns.pause import PauseAgent, PausedPort, round_trip_ps
from emu.results.recording import PortRecord, Snapshot
from emu.scenario.plan import Plan, PortPlan
from emu.traffic.workload import Workload
from emu.wire import headers
from emu.wire.capture import CaptureRequest
from emu.wire.layers import craft_pause


class Rig:
    def __init__(self, plan: Plan, dilation: Dilation, capture: CaptureRequest | None = None) -> None:
        self.plan = plan
        self.dilation = dilation
        self.dataplane = Dataplane(plan, dilation, capture)
        self.dataplane.control.telemetry_bth_at = _telemetry_bth_at(plan)
        self.fabric = Fabric(plan, dilation, self.dataplane.programs)
        self.clock = RunClock(self.dataplane.control)
        self.events = EventQueue()
        self._cables = Cables(plan, self.events, self.fabric.cable_sockets)
        self.workload = Workload(plan, self.events, self._cables)
        self._tunnel_bytes = 0 if plan.vni is None else roce.VXLAN_BYTES
        self.agents = {port.index: self._make_agent(port) for port in plan.ports if port.pfc}
        self._paused_ports = [PausedPort(self.events, port, partial(self._hold, port.index)) for port in plan.ports]
        frame_bytes = plan.largest_frame_bytes
        self.round_trips_ps = [round_trip_ps(port, frame_bytes) for port in plan.ports]
        self.pause_lags_ns = [0] * histogram.BUCKETS
        self.arrived_packets = 0
        self.last_arrival_ns = 0

    def take_reports(self) -> None:
        """Act on all that the BPF program has seen. That includes the pause frames sent meanwhile."""
        fabric_ps, lines = self.dilation.fabric_ps, self._cables.delay_lines
        while data := self.dataplane.reports.take():
            for record in bpf.records(data):
                time_ns, kind, port, frame_bytes = layout.REPORT.unpack_from(record)
                body = record[layout.REPORT.size :]
                if kind == layout.FRAME:
                    packet = headers.read_roce(body, frame_bytes, self._tunnel_bytes)
                    lines[packet.sender].put(packet, fabric_ps(time_ns))
                    self.arrived_packets += 1
                    self.last_arrival_ns = time_ns
                elif kind == layout.PAUSE_FRAME:
                    self._on_pause_frame(port, fabric_ps(time_ns), body)
                elif kind == layout.HOP:
                    self._on_hop(port, fabric_ps(time_ns), body)
                else:
                    self.agents[port].on_threshold(fabric_ps(time_ns), kind == layout.XOFF)

    def send_last_packets(self) -> None:
        """A run can end in the middle of an instant."""
        if self._cables.leaving.packets.head is not None:
            self._cables.leaving.fire()

    def packets_in_kernel(self) -> int:
        control = self.dataplane.control
        sent = sum(nic.sent_packets for nic in self.workload.nics.values())
        return int(sent - self.arrived_packets - control.dropped - control.flushed)

    def delivered_packets(self) -> int:
        return sum(line.delivered_packets for line in self._cables.delay_lines.values())

    def packets_in_flight(self) -> int:
        """At the end, once the queues have been flushed."""
        return int(
            self.dataplane.control.flushed + sum(line.packets.drain() for line in self._cables.delay_lines.values())
        )

    def read_ports(self, new_peaks: bool) -> Snapshot:
        now_ns = self.dilation.run_ns(self.events.now_ps)
        ps_per_ns = 1000 / self.dilation.factor
        ports = self.dataplane.ports
        snapshot = Snapshot(
            time_ps=self.events.now_ps,
            wire_bytes=[port.wire_bytes for port in ports],
            queue_byte_ps=[
                (port.queue_byte_ns + port.queued_bytes * (now_ns - port.changed_ns)) * ps_per_ns for port in ports
            ],
            queue_peak_bytes=[port.recent_peak_bytes for port in ports],
            paused_ps=[port.paused_ps for port in self._paused_ports],
        )
        if new_peaks:
            for port in ports:
                port.recent_peak_bytes = port.queued_bytes
        return snapshot

    def port_records(self) -> list[PortRecord]:
        records = [self.dataplane.port_record(port.index) for port in self.plan.ports]
        for index, agent in self.agents.items():
            records[index].pause_frames = agent.sent_frames
        return records

    def _make_agent(self, port: PortPlan) -> PauseAgent:
        frames = {quanta: craft_pause(port.index, quanta) for quanta in (0, roce.MAX_PAUSE_QUANTA)}
        cable = self.fabric.cable_sockets[port.index]
        return PauseAgent(self.events, port, lambda quanta: cable.send(frames[quanta]))

    def _on_pause_frame(self, port: int, seen_ps: int, frame: bytes) -> None:
        # The frame is dated back to its trigger, so that the agent's own reaction time does not count.
        agent = self.agents.get(port ^ 1)
        trigger_ps = agent.triggers_ps.popleft() if agent and agent.triggers_ps else seen_ps
        quanta = headers.read_pause(frame)
        if quanta is not None:
            self._paused_ports[port].on_frame(trigger_ps + self.round_trips_ps[port ^ 1], quanta)

    def _on_hop(self, port: int, time_ps: int, body: bytes) -> None:
        queue_bytes, sent_bytes, bth_words = layout.HOP_REPORT.unpack(body)
        sender, psn = headers.read_sender_and_psn(bth_words)
        hops = self._cables.delay_lines[sender].telemetry.get(psn)
        if hops is not None:
            hops.append(HopTelemetry(time_ps, queue_bytes, sent_bytes, self.plan.ports[port].rate_bps))

    def _hold(self, port: int, held: bool) -> None:
        if port in self.workload.nics:
            self.workload.nics[port].set_paused(held)
            return
        state = self.dataplane.ports[port]
        state.gated = held
        state.backlogged = False
        self.fabric.gates[port].set(shut=held)
        now_ns = self.clock.read()
        lag_ns = max(now_ns - self.dilation.run_ns(self.events.now_ps), 0)
        self.pause_lags_ns[histogram.bucket_of(lag_ns)] += 1
        if not held:
            # A reopened TBF needs an enqueue to wake. The kick also uses up the tokens that HTB saved during the pause,
            # which would let the port catch up as no real one can.
            saved_ns = min(now_ns - state.free_ns, QDISC_SLACK_NS)
            self.fabric.kick(port, (saved_ns << layout.FIXED_POINT) // state.ns_per_byte)


def _telemetry_bth_at(plan: Plan) -> int:
    """Where the BTH lies in a frame, or 0 if no controller wants telemetry."""
    for connection in plan.connections:
        if plan.make_controller(2 * connection.index).wants_telemetry:
            return headers.ETHERNET_BYTES + connection.nic.tunnel_bytes + headers.IP_UDP_BYTES
    return 0
