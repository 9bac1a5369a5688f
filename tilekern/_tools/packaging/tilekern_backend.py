"""The build backend: setuptools, and a step that compiles the seed into the wheel.

pip imports this file by itself, before tilekern's dependencies are installed.
"""

import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

from setuptools import build_meta
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

build_editable, build_sdist, build_wheel = (
    build_meta.build_editable,
    build_meta.build_sdist,
    build_meta.build_wheel,
)
prepare_metadata_for_build_editable = build_meta.prepare_metadata_for_build_editable
prepare_metadata_for_build_wheel = build_meta.prepare_metadata_for_build_wheel

_SEEDING = """
import sys
sys.path.insert(0, sys.argv[1])
from tilekern._tools.packaging.seeding import write_seed
write_seed()
"""


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    """Only a wheel has a seed, so only its build needs the compiler."""
    return [*tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]["dependencies"]]


class PlatformWheel(bdist_wheel):  # type: ignore[misc]
    """Tags the wheel with this interpreter and platform, since the seed is machine code for them."""

    def finalize_options(self) -> None:
        # setuptools takes both the tag and the wheel's layout from this answer.
        self.distribution.has_ext_modules = lambda: True
        super().finalize_options()


class BuildWithSeed(build_py):  # type: ignore[misc]
    def run(self) -> None:
        super().run()
        if self.editable_mode:
            return
        # It runs on the copy that is packed. A failure only costs time, so the installation goes on.
        if subprocess.run([sys.executable, "-B", "-c", _SEEDING, self.build_lib]).returncode:
            self.warn("the runtime could not be compiled ahead, so the first call will compile it")
