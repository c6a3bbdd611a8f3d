"""One attempt at a run, inside its own namespaces. See isolation.py for how it gets there."""

from collections.abc import Callable

from emu.engines.netns.clock import Dilation
from emu.engines.netns.driver import fidelity
from emu.engines.netns.driver.capture_buffer import Spool
from emu.engines.netns.driver.loop import Driver
from emu.engines.netns.driver.realtime import kept_awake, realtime
from emu.engines.netns.driver.testbed import Rig
from emu.engines.recorder import Recorder
from emu.plan.model import Plan
from emu.planner.offered_load import busy_time_ps
from emu.recording.model import LiveSample, Recording
from emu.scenario.plugin_errors import reporting_plugin_errors
from emu.wire.capture import CaptureRequest

_PROGRESS_INTERVAL_NS = 200_000_000
Report = Callable[[float | LiveSample], None]


def record(
    report: Report,
    plan: Plan,
    dilation: Dilation,
    cpu: int,
    capture: CaptureRequest | None,
    last_try: bool,
    is_live: bool = False,
) -> Recording:
    with reporting_plugin_errors(plan):
        return drive(report, Rig(plan, dilation, capture), cpu, capture, last_try, is_live)


def drive(
    report: Report, rig: Rig, cpu: int, capture: CaptureRequest | None, last_try: bool, is_live: bool = False
) -> Recording:
    recorder = Recorder(rig.plan, rig.workload, rig)
    spool = capture and Spool(rig, capture)
    expected_ns = rig.dilation.run_ns(busy_time_ps(rig.plan))
    report_due_ns = 0

    def chores() -> bool:
        nonlocal report_due_ns
        if spool:
            spool.collect()
        if driver.wall_ns < report_due_ns:
            return True
        report_due_ns = driver.wall_ns + _PROGRESS_INTERVAL_NS
        report(rig.workload.progress())
        if is_live:
            report(recorder.glimpse())
        # Once the whole run's allowance is spent twice over, going on would only delay the slower repeat.
        return last_try or fidelity.drift_ns(rig) < 2 * fidelity.MAX_DRIFT * max(expected_ns, driver.wall_ns)

    driver = Driver(rig, chores)
    with realtime(cpu), kept_awake():
        driver.run()
    recording = recorder.finish(rig.port_records(), rig.delivered_packets(), rig.packets_in_flight(), rig.notifier.sent)
    recording.stalled = driver.stalled
    recording.learnt_routes = rig.fabric.learnt_routes
    fidelity.judge(rig, driver, recording)
    if spool and (last_try or not recording.faults or rig.stray_frames):
        recording.capture = spool.write_capture()
    return recording
