"""The registry agrees with the drivers, costs nothing at start-up, and is all that a new vendor needs."""

import subprocess
import sys
from dataclasses import replace

import pytest

from emu.vendors.base.config import SwitchConfig
from emu.vendors.base.driver import SwitchDriver
from emu.vendors.base.model import ALL_PORTS, DSCPS, ConfigValue, PortQos
from emu.vendors.registry import SWITCH_VENDORS, Vendor
from tests.support.common import incast, invoke, printed, saved
from tests.vendors.helpers import new_marking
from tests.vendors.leaf_configs import LEAVES


@pytest.mark.parametrize("vendor", SWITCH_VENDORS.values(), ids=SWITCH_VENDORS)
def test_an_entry_says_whether_its_driver_has_a_writer(vendor):
    assert vendor.has_writer == (vendor.driver.writer is not None)


@pytest.mark.parametrize("name", LEAVES)
def test_a_file_is_detected_as_one_of_its_vendors_formats(name):
    assert printed("import", saved(LEAVES[name], "leaf"))["format"] in SWITCH_VENDORS[name].formats


def test_no_two_vendors_share_a_format():
    formats = [name for vendor in SWITCH_VENDORS.values() for name in vendor.formats]
    assert len(formats) == len(set(formats))


def test_starting_the_cli_loads_no_driver():
    program = "import sys, emu.cli.app; sys.exit('emu.vendors.base.driver' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_a_vendor_with_only_a_reader_can_be_imported_run_and_checked(monkeypatch):
    def read_acme(lines):
        marking = replace(new_marking(*map(int, lines[0].split()[1:])), ports=(ALL_PORTS,))
        queue_of_dscp = {dscp: ConfigValue(dscp >> 3, 1) for dscp in DSCPS}
        return SwitchConfig(
            "acme", [marking], {ALL_PORTS: PortQos(queue_of_dscp, {3: ConfigValue(3, 1)}, {3: marking})}
        )

    driver = SwitchDriver(detect=lambda lines: lines[0].startswith("acme-ecn "), read=read_acme)
    monkeypatch.setitem(SWITCH_VENDORS, "acme", Vendor("acme", "Acme OS", (), False, lambda: driver))
    assert "Acme OS" in invoke("import", saved("Dear Sir,\n", "letter"), status=2).stderr
    file, scenario = saved("acme-ecn 7000 90000\n", "leaf"), saved(incast(size=1))
    assert printed("import", file)["format"] == "acme"
    (run,) = printed("run", scenario, "--engine", "sim", "--switch-config", file)["runs"]
    assert {port["kmin_bytes"] for port in run["ports"] if port["slice"]} == {7000}
    check = printed("check", scenario, "--formulas-only", "--switch-config", file)
    assert check["thresholds"]["leaf1"]["kmax_bytes"] == 90_000
