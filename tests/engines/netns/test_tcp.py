"""What `netns` needs in order to use the kernel's TCP."""

import pytest

import emu
from emu.engines.base import Requirement
from tests.support.common import run
from tests.support.tcp import tcp_incast


def test_without_a_tun_device_netns_names_the_remedy_and_auto_falls_back(monkeypatch, capsys):
    missing = Requirement("the kernel's TCP", "this kernel refused a tun device", "try `sudo modprobe tun`")
    monkeypatch.setattr("emu.engines.netns.preflight.machine.check_essentials", lambda measure_cost: ([], None))
    monkeypatch.setattr("emu.engines.netns.preflight.machine.check_tcp", lambda algorithms: missing)
    with pytest.raises(emu.CannotRunError, match="modprobe tun"):
        emu.run(tcp_incast(1, 1, {"cc": "reno"}), engine="netns")
    assert run(tcp_incast(1, 1, {"cc": "reno"}), "auto").engine == "sim"
    assert "refused a tun device" in capsys.readouterr().err


@pytest.mark.netns
def test_a_timeout_longer_than_the_kernel_can_wait_is_refused():
    with pytest.raises(emu.CannotRunError, match="waits 120 s at most"):
        emu.run(tcp_incast(1, 1, nic={"timeout": "200ms"}), engine="netns", dilation=1000)
