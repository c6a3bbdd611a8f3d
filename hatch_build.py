"""Compiles the hot path with mypyc while a wheel is built. Where that fails, the wheel is pure Python.

Run as a script, it compiles in place, as an editable install does.
"""

import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).resolve().parent
_SETUP = """
import sys
from mypyc.build import mypycify
from setuptools import setup

options = ["--config-file=", "--follow-imports=silent", "--ignore-missing-imports", "--no-site-packages"]
modules = mypycify([*options, *{sources!r}], opt_level="3", debug_level="0", group_name="emu.hot_path")
if sys.platform != "win32":
    for module in modules:
        # Calls between modules can then be inlined; and with no fused multiply-add, floats round as Python's do.
        module.extra_compile_args += ["-fvisibility=hidden", "-ffp-contract=off"]
setup(name="hot-path", packages=[], ext_modules=modules)
"""


def compile_into(target: Path) -> None:
    """Raises CalledProcessError, with the compiler's output, if it cannot."""
    layout = runpy.run_path(str(ROOT / "emu" / "compiled.py"))
    sources = [path.relative_to(ROOT).as_posix() for path in layout["hot_sources"]()]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        shutil.copytree(ROOT / "emu", work / "emu", ignore=shutil.ignore_patterns("_native", "__pycache__"))
        digest = runpy.run_path(str(work / "emu" / "compiled.py"))["digest"]()
        (work / "setup.py").write_text(_SETUP.format(sources=sources))
        command = [sys.executable, "setup.py", "--quiet", "build_ext", "--build-lib=out"]
        subprocess.run(command, cwd=work, check=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        (work / "out" / "emu" / layout["DIGEST_FILE"]).write_text(digest)
        for built in (work / "out" / "emu").rglob("*.*"):
            copy = target / built.relative_to(work / "out" / "emu")
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.unlink(missing_ok=True)  # a running process may have it mapped
            shutil.copy(built, copy)


class CompileHook(BuildHookInterface):
    def initialize(self, version, build_data):
        self._folder = tempfile.TemporaryDirectory()
        if os.environ.get("EMU_INTERPRET", "0") not in ("", "0"):
            return
        editable = version == "editable"
        try:
            compile_into(ROOT / "emu" / "_native" if editable else Path(self._folder.name))
        except subprocess.CalledProcessError as error:
            print(
                f"emu: the hot path was not compiled, and will be interpreted:\n{error.stdout[-2000:]}", file=sys.stderr
            )
            return
        if not editable:
            build_data["force_include"][self._folder.name] = "emu/_native"
            build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version, build_data, artifact_path):
        self._folder.cleanup()


if __name__ == "__main__":
    try:
        compile_into(ROOT / "emu" / "_native")
    except subprocess.CalledProcessError as error:
        sys.exit(error.stdout)
