"""FRR's zebra and bgpd, run directly inside one node's namespaces. The system's service is never touched."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from emu.engines.base import Requirement

DAEMONS_FOLDER = Path("/usr/lib/frr")
_USER = "frr"
_AS_NUMBER = 65000
_STATE_FOLDER = "/run/frr"
_ZEBRA_SOCKET = f"{_STATE_FOLDER}/zserv.api"


def check_frr() -> Requirement:
    name, remedy = "FRR, for `overlay: evpn`", "run: sudo apt-get install --no-install-recommends frr"
    if missing := [daemon for daemon in ("zebra", "bgpd") if not os.access(DAEMONS_FOLDER / daemon, os.X_OK)]:
        return Requirement(name, f"{' and '.join(missing)} not found in {DAEMONS_FOLDER}", remedy)
    import pwd  # Unix only, and this module is imported on every system

    try:
        pwd.getpwnam(_USER)
    except KeyError:
        return Requirement(name, f"there is no user {_USER}", remedy)
    return Requirement(name)


def bgp_configuration(address: str, neighbours: Sequence[str]) -> str:
    """Internal BGP, for EVPN alone. FRR derives each VNI's route target, so a leaf imports only its own tenants."""
    lines = [
        f"router bgp {_AS_NUMBER}",
        f" bgp router-id {address}",
        " no bgp default ipv4-unicast",
        " coalesce-time 0",
        " neighbor vteps peer-group",
        f" neighbor vteps remote-as {_AS_NUMBER}",
        f" neighbor vteps update-source {address}",
        " neighbor vteps timers connect 1",
        *(f" neighbor {neighbour} peer-group vteps" for neighbour in neighbours),
        " address-family l2vpn evpn",
        "  neighbor vteps activate",
        "  advertise-all-vni",
        " exit-address-family",
    ]
    return "\n".join(lines) + "\n"


class Daemon:
    def __init__(self, node: str, node_pid: int, name: str, configuration: str) -> None:
        self._label = f"{name} on {node}"
        stem = f"{_STATE_FOLDER}/{name}"
        _path_in_node(node_pid, f"{stem}.conf").write_text(configuration)
        _path_in_node(node_pid, f"{stem}.conf").chmod(0o644)
        options = f"-u {_USER} -g {_USER} -f {stem}.conf -i {stem}.pid -z {_ZEBRA_SOCKET} --vty_socket {_STATE_FOLDER}"
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 (closed by kill)
        self._process = subprocess.Popen(
            [*_nsenter(node_pid), str(DAEMONS_FOLDER / name), *options.split(), "-P", "0"],
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.STDOUT,
        )

    def raise_if_ended(self) -> None:
        if self._process.poll() is not None:
            self._output.seek(0)
            detail = self._output.read()[-500:].decode(errors="replace").strip()
            raise OSError(f"FRR's {self._label} ended with status {self._process.returncode}. {detail}".strip())

    def kill(self) -> None:
        """Use SIGKILL, because on SIGTERM the daemon would withdraw its routes."""
        self._process.kill()
        self._process.wait()
        self._output.close()


def make_private_folders(node_pid: int) -> None:
    """Mount tmpfs over FRR's folders in the node's mount namespace, so that its sockets and logs end with the node."""
    for folder in filter(os.path.isdir, ("/run", "/var/tmp", "/var/lib/frr")):
        command = [*_nsenter(node_pid), "mount", "--no-mtab", "-t", "tmpfs", "tmpfs", folder]
        process = subprocess.run(command, capture_output=True, text=True, check=False)
        if process.returncode:
            raise OSError(f"could not give FRR a private {folder}: {process.stderr.strip()}")
    state = _path_in_node(node_pid, _STATE_FOLDER)
    state.mkdir()
    shutil.chown(state, _USER, _USER)


def zebra_listens(node_pid: int) -> bool:
    return _path_in_node(node_pid, _ZEBRA_SOCKET).exists()


def _nsenter(node_pid: int) -> list[str]:
    return ["nsenter", "--target", str(node_pid), "--net", "--mount", "--"]


def _path_in_node(node_pid: int, path: str) -> Path:
    return Path(f"/proc/{node_pid}/root{path}")
