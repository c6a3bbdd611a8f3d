"""Checks for the programs, packages and privileges that the engine needs before it can make any namespace."""

import os
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec

from emu.engines.base import Requirement
from emu.engines.netns.isolation import program_search_path

_PROGRAMS = {"unshare": "util-linux", "ip": "iproute2", "mnexec": "mininet"}
_MODULES = {"mininet": "mininet", "pyroute2": "pyroute2", "elftools": "pyelftools", "cloudpickle": "cloudpickle"}


def check_userspace() -> list[Requirement]:
    if sys.platform != "linux":
        return [Requirement("Linux", f"this is {sys.platform}", "use the VM that `vagrant up` builds")]
    requirements = [Requirement("Linux"), _check_programs(), _check_modules(), _check_root()]
    return (
        requirements
        if any(requirement.problem for requirement in requirements)
        else [*requirements, _check_namespaces()]
    )


def _check_programs() -> Requirement:
    name = "the programs " + ", ".join(_PROGRAMS)
    missing = [program for program in _PROGRAMS if shutil.which(program, path=program_search_path()) is None]
    if not missing:
        return Requirement(name)
    packages = " ".join(_PROGRAMS[program] for program in missing)
    return Requirement(
        name, f"{', '.join(missing)} not found", f"run: sudo apt-get install --no-install-recommends {packages}"
    )


def _check_modules() -> Requirement:
    name = "the Python packages " + ", ".join(_MODULES.values())
    missing = " ".join(package for module, package in _MODULES.items() if find_spec(module) is None)
    if not missing:
        return Requirement(name)
    return Requirement(name, f"{missing} not found", f"run: {shlex.quote(sys.executable)} -m pip install {missing}")


def _check_root() -> Requirement:
    if os.geteuid() == 0:
        return Requirement("root")
    # sudo resets PATH, so the command gives this interpreter's full path.
    command = shlex.join([sys.executable, *sys.orig_argv[1:]])
    return Requirement("root", "you are an ordinary user", f"run: sudo {command}")


def _check_namespaces() -> Requirement:
    command = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "true"]
    process = subprocess.run(command, capture_output=True, text=True, env={"PATH": program_search_path()}, check=False)
    if process.returncode == 0:
        return Requirement("namespaces")
    return Requirement("namespaces", process.stderr.strip(), "start the container with --privileged, or use a VM")
