import os

import pytest

from emu.engines.netns.preflight.machine import check_essentials

LATE = "strayed from fabric time|the driver was behind|late in fabric time"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Namespace runs go one at a time, in one worker. One that emu itself declares late is tried once more."""
    for item in items:
        if item.get_closest_marker("netns"):
            item.add_marker(pytest.mark.xdist_group("netns"))
            item.add_marker(pytest.mark.flaky(reruns=1, only_rerun=LATE))


def pytest_runtest_setup(item):
    if item.get_closest_marker("netns"):
        problems = [str(check) for check in check_essentials(measure_cost=False)[0] if check.problem]
        if problems:
            pytest.skip(problems[0])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI: {report.longrepr[2]}"
    return report


@pytest.fixture(params=["sim", pytest.param("netns", marks=pytest.mark.netns)])
def engine(request):
    return request.param


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SUDO_UID", raising=False)
