"""Runs the event queue against the clock: wait for the next timer, take the kernel's reports, fire what is due."""

import time
from collections.abc import Callable

from emu.core import histogram, roce
from emu.core.time import NEVER, wire_time_ps
from emu.engines.netns.driver.testbed import Rig
from emu.engines.standstill import StandstillDetector

_TICK_NS = 150_000  # timers closer together than this share one wake-up, which costs more than a packet does
_LONGEST_POLL_NS = 300_000  # the clock stops only at a poll, so this bounds what a stolen CPU costs the fabric
_CHORES_NS = 20_000_000
_FLUSH_TIMEOUT_S = 3.0


class Driver:
    def __init__(self, rig: Rig, chores: Callable[[], bool]) -> None:
        """`chores` is called some fifty times a second, and returns False to give the run up."""
        self._rig = rig
        self._chores = chores
        plan, dilation = rig.plan, rig.dilation
        slowest_bps = min(port.rate_bps for port in plan.ports)
        # Nothing that the kernel reports takes effect sooner than a link's round trip, so four polls in one will do.
        self._poll_ns = min(max(dilation.run_ns(min(rig.round_trips_ps)) // 4, _TICK_NS), _LONGEST_POLL_NS)
        frame_ps = wire_time_ps(plan.largest_frame_bytes + roce.PREAMBLE_IFG_BYTES, slowest_bps)
        self._settled_ns = dilation.qdisc_slack_ns + dilation.run_ns(frame_ps)
        self._standstill = StandstillDetector(plan, rig.workload, rig.paused_ports)
        self.lags_ns = [0] * histogram.BUCKETS
        self.worst_lag_ns = 0
        self.wall_ns = 0
        self.cpu_ns = 0
        self.stalled = False
        self.gave_up = False

    def run(self) -> None:
        rig = self._rig
        started_ns, cpu_started_ns = time.monotonic_ns(), time.thread_time_ns()
        end_ps = self.turn_until_done()
        self.wall_ns, self.cpu_ns = time.monotonic_ns() - started_ns, time.thread_time_ns() - cpu_started_ns
        rig.send_last_packets()
        # From here on the BPF program counts and swallows every frame, so its counters stand still.
        rig.dataplane.control.end_ns = end_ns = rig.dilation.run_ns(end_ps)
        rig.clock.jump_to(end_ns)
        rig.events.now_ps = end_ps
        self._flush()

    def turn_until_done(self) -> int:
        rig, started_ns = self._rig, time.monotonic_ns()
        clock, events, dilation = rig.clock, rig.events, rig.dilation
        duration_ps = NEVER if rig.plan.duration_ps is None else rig.plan.duration_ps
        chores_due_ns, slack_ns = started_ns, dilation.driver_slack_ns
        due_ns = dilation.run_ns(events.next_due_ps())
        clock.jump_to(due_ns)
        clock.set_horizon(due_ns + slack_ns)
        stopped_ns = 0
        while True:
            now_ns = clock.read()
            if now_ns >= due_ns:
                self._note_lag(now_ns - due_ns + clock.stopped_ns - stopped_ns)
            stopped_ns = clock.stopped_ns
            now_ps = min(dilation.fabric_ps(now_ns), duration_ps)
            rig.take_reports()
            events.run_until(now_ps, NEVER)
            if events.halted:
                return events.now_ps
            if now_ps == duration_ps:
                return now_ps
            if time.monotonic_ns() >= chores_due_ns:
                self.wall_ns = time.monotonic_ns() - started_ns
                chores_due_ns = started_ns + self.wall_ns + _CHORES_NS
                self.gave_up = not self._chores()
                self.stalled = self._standstill.is_standstill(dilation.fabric_ps(rig.last_arrival_ns))
                if self.gave_up or (self.stalled and duration_ps == NEVER):
                    return now_ps
            due_ns = dilation.run_ns(min(events.next_due_ps(), duration_ps))
            if now_ns - rig.last_arrival_ns > self._settled_ns and rig.may_skip_time():
                if due_ns > clock.read():
                    clock.jump_to(due_ns)
                clock.set_horizon(due_ns + slack_ns)
                continue
            due_ns = min(due_ns, now_ns + self._poll_ns)
            wait_ns = max(due_ns, now_ns + _TICK_NS) - clock.set_horizon(max(due_ns, now_ns) + slack_ns)
            if wait_ns > 0:
                time.sleep(wait_ns / 1e9)

    def _note_lag(self, lag_ns: int) -> None:
        self.lags_ns[histogram.bucket_of(lag_ns)] += 1
        self.worst_lag_ns = max(self.worst_lag_ns, lag_ns)

    def _flush(self) -> None:
        """See every queued frame come out, so that what is in flight is counted and not inferred."""
        rig = self._rig
        rig.fabric.check_gates()
        rig.fabric.flush([port for port in rig.plan.ports if rig.dataplane.ports[port.index].gauge.depth_bytes])
        missing, deadline_s = None, 0.0
        while True:
            rig.take_reports()
            if missing != (missing := rig.packets_in_kernel()):
                deadline_s = time.monotonic() + _FLUSH_TIMEOUT_S
            if not missing or time.monotonic() > deadline_s:
                return
            time.sleep(0.005)
