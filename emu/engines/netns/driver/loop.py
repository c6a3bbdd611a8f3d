"""Runs the event queue against the clock: wait for the next timer, process the kernel's reports, fire what is due."""

import time
from collections.abc import Callable

from emu.core import histogram, roce
from emu.core.time import NEVER, wire_time_ps
from emu.engines.netns.driver.testbed import Testbed
from emu.engines.standstill import StandstillDetector

_TICK_NS = 150_000  # timers closer together than this share a wake-up, because one costs more than a packet
_MAX_POLL_NS = 300_000  # the clock stops only at a poll, so this bounds the time lost if the CPU is taken away
_HOUSEKEEPING_INTERVAL_NS = 20_000_000
_FLUSH_TIMEOUT_S = 3.0


class Driver:
    def __init__(self, testbed: Testbed, housekeeping: Callable[[], bool]) -> None:
        """`housekeeping` is called about fifty times a second. It returns False to abandon the run."""
        self._testbed = testbed
        self._housekeeping = housekeeping
        plan, dilation = testbed.plan, testbed.dilation
        slowest_bps = min(port.rate_bps for port in plan.ports)
        # No report takes effect sooner than a link's round trip, so four polls per round trip are enough.
        self._poll_ns = min(max(dilation.run_ns(min(testbed.pause_round_trips_ps)) // 4, _TICK_NS), _MAX_POLL_NS)
        frame_ps = wire_time_ps(plan.largest_frame_bytes + roce.PREAMBLE_IFG_BYTES, slowest_bps)
        self._idle_after_ns = dilation.qdisc_slack_ns + dilation.run_ns(frame_ps)
        self._standstill = StandstillDetector(plan, testbed.workload, testbed.pfc_receivers)
        self.lags_ns = [0] * histogram.BUCKETS
        self.worst_lag_ns = 0
        self.wall_ns = 0
        self.cpu_ns = 0
        self.at_standstill = False
        self.gave_up = False

    def run(self) -> None:
        testbed = self._testbed
        started_ns, cpu_started_ns = time.monotonic_ns(), time.thread_time_ns()
        end_ps = self.run_until_done()
        self.wall_ns, self.cpu_ns = time.monotonic_ns() - started_ns, time.thread_time_ns() - cpu_started_ns
        testbed.send_last_packets()
        # From here on the BPF program discards every frame and counts it as flushed. Its other counters stop.
        testbed.bpf.control.end_ns = end_ns = testbed.dilation.run_ns(end_ps)
        testbed.clock.jump_to(end_ns)
        testbed.events.now_ps = end_ps
        self._flush()

    def run_until_done(self) -> int:
        """Returns the fabric time at which the run ended."""
        testbed, started_ns = self._testbed, time.monotonic_ns()
        clock, events, dilation = testbed.clock, testbed.events, testbed.dilation
        duration_ps = NEVER if testbed.plan.duration_ps is None else testbed.plan.duration_ps
        housekeeping_due_ns, slack_ns = started_ns, dilation.driver_slack_ns
        due_ns = dilation.run_ns(events.next_due_ps())
        clock.jump_to(due_ns)
        clock.set_horizon(due_ns + slack_ns)
        stopped_ns = 0
        while True:
            now_ns = clock.read()
            if now_ns >= due_ns:
                self._record_lag(now_ns - due_ns + clock.stopped_ns - stopped_ns)
            stopped_ns = clock.stopped_ns
            now_ps = min(dilation.fabric_ps(now_ns), duration_ps)
            testbed.process_reports()
            events.run_until(now_ps, NEVER)
            if events.halted:
                return events.now_ps
            if now_ps == duration_ps:
                return now_ps
            if time.monotonic_ns() >= housekeeping_due_ns:
                self.wall_ns = time.monotonic_ns() - started_ns
                housekeeping_due_ns = started_ns + self.wall_ns + _HOUSEKEEPING_INTERVAL_NS
                self.gave_up = not self._housekeeping()
                self.at_standstill = self._standstill.is_standstill(dilation.fabric_ps(testbed.last_arrival_ns))
                if self.gave_up or (self.at_standstill and duration_ps == NEVER):
                    return now_ps
            due_ns = dilation.run_ns(min(events.next_due_ps(), duration_ps))
            if now_ns - testbed.last_arrival_ns > self._idle_after_ns and testbed.may_skip_time():
                if due_ns > clock.read():
                    clock.jump_to(due_ns)
                clock.set_horizon(due_ns + slack_ns)
                continue
            due_ns = min(due_ns, now_ns + self._poll_ns)
            wait_ns = max(due_ns, now_ns + _TICK_NS) - clock.set_horizon(max(due_ns, now_ns) + slack_ns)
            if wait_ns > 0:
                time.sleep(wait_ns / 1e9)

    def _record_lag(self, lag_ns: int) -> None:
        self.lags_ns[histogram.bucket_of(lag_ns)] += 1
        self.worst_lag_ns = max(self.worst_lag_ns, lag_ns)

    def _flush(self) -> None:
        """Drain the kernel's queues, so that the packets in flight are counted and not inferred."""
        testbed = self._testbed
        testbed.fabric.check_pause_qdiscs()
        testbed.fabric.flush([port for port in testbed.plan.ports if testbed.bpf.ports[port.index].monitor.depth_bytes])
        last_queued, deadline_s = None, 0.0
        while True:
            testbed.process_reports()
            queued = testbed.packets_in_kernel()
            if queued != last_queued:  # the timeout counts from the last change
                last_queued, deadline_s = queued, time.monotonic() + _FLUSH_TIMEOUT_S
            if not queued or time.monotonic() > deadline_s:
                return
            time.sleep(0.005)
