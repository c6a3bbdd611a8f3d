"""One attempt at a run, inside its own namespaces. See isolation.py for how it gets there."""

from collections.abc import Callable

from emu.engines.netns.dilation import Dilation
from emu.engines.netns.driver import validity
from emu.engines.netns.driver.capture_buffer import CaptureBuffer
from emu.engines.netns.driver.loop import Driver
from emu.engines.netns.driver.realtime import cpu_kept_awake, realtime
from emu.engines.netns.driver.testbed import Testbed
from emu.engines.recorder import Recorder
from emu.plan.model import Plan
from emu.planner.estimates.offered_load import busy_time_ps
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
        return drive(report, Testbed(plan, dilation, capture), cpu, capture, last_try, is_live)


def drive(
    report: Report, testbed: Testbed, cpu: int, capture: CaptureRequest | None, last_try: bool, is_live: bool = False
) -> Recording:
    recorder = Recorder(testbed.plan, testbed.workload, testbed)
    capture_buffer = capture and CaptureBuffer(testbed, capture)
    expected_ns = testbed.dilation.run_ns(busy_time_ps(testbed.plan))
    report_due_ns = 0

    def housekeeping() -> bool:
        nonlocal report_due_ns
        if capture_buffer:
            capture_buffer.collect()
        if driver.wall_ns < report_due_ns:
            return True
        report_due_ns = driver.wall_ns + _PROGRESS_INTERVAL_NS
        report(testbed.workload.progress())
        if is_live:
            report(recorder.live_sample())
        # Once the whole run's allowance is spent twice over, going on would only delay the slower repeat.
        return last_try or validity.drift_ns(testbed) < 2 * validity.MAX_DRIFT * max(expected_ns, driver.wall_ns)

    driver = Driver(testbed, housekeeping)
    with realtime(cpu), cpu_kept_awake():
        driver.run()
    recording = recorder.finish(
        testbed.port_records(), testbed.delivered_packets(), testbed.packets_in_flight(), testbed.notifier.sent
    )
    recording.stalled = driver.stalled
    recording.learnt_routes = testbed.fabric.learnt_routes
    validity.judge(testbed, driver, recording)
    if capture_buffer and (last_try or not recording.faults or testbed.stray_frames):
        recording.capture = capture_buffer.write_capture()
    return recording
