"""Packs some source and some shared libraries as a wheel."""

import hashlib
import importlib.metadata
import os
import platform
import stat
import sys
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

from wheel.wheelfile import WheelFile

from .._runtime import prebuilt

_EPOCH = 1980, 1, 1, 0, 0, 0


class _Reproducible(WheelFile):  # type: ignore[misc]
    def writestr(self, name: str, data: bytes, compress_type: int | None = None) -> None:
        info = zipfile.ZipInfo(name, _EPOCH)
        info.external_attr = (stat.S_IFREG | 0o644) << 16
        info._compresslevel = 9  # type: ignore[attr-defined]
        super().writestr(info, data, zipfile.ZIP_DEFLATED)


def write_wheel(
    build: prebuilt.Build,
    sources: Mapping[str, str],
    libraries: Mapping[str, bytes],
    machine: str,
    folder: Path,
    *,
    needs_ml_dtypes: bool,
) -> Path:
    description = f"BUILD = {vars(build)!a}\n".encode()
    installed = importlib.metadata.distribution("tilekern")
    version = f"{installed.version}+trimmed.h{hashlib.sha256(description).hexdigest()[:12]}"

    files = {name: text.encode() for name, text in sources.items()}
    files["tilekern/__init__.py"] += f"__version__ = {version!r}\n".encode()
    built = {"__init__.py": description} | {f"{cpu}.so": code for cpu, code in libraries.items()}
    files |= {f"tilekern/{prebuilt.PACKAGE}/{name}": data for name, data in built.items()}
    tag = _tag(machine)
    for name, text in _metadata(installed, version, tag, needs_ml_dtypes).items():
        files[f"tilekern-{version}.dist-info/{name}"] = text.encode()

    wheel = folder / f"tilekern-{version}-{tag}.whl"
    with tempfile.TemporaryDirectory(dir=folder) as drafts:
        with _Reproducible(Path(drafts, wheel.name), "w") as archive:
            for name, data in files.items():
                archive.writestr(name, data)
        os.replace(Path(drafts, wheel.name), wheel)
    return wheel


def _tag(machine: str) -> str:
    """The entry reads CPython's objects, so the wheel is for this release of it alone."""
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    system = "manylinux_2_17" if platform.libc_ver()[0] == "glibc" else "linux"
    return f"{python}-{python}{sys.abiflags}-{system}_{machine}"


def _metadata(
    installed: importlib.metadata.Distribution, version: str, tag: str, needs_ml_dtypes: bool
) -> dict[str, str]:
    packages = ("numpy", *["ml_dtypes"] * needs_ml_dtypes)
    requirements = [
        each for each in installed.requires or () if each.replace("-", "_").startswith(packages)
    ]
    fields = [
        "Metadata-Version: 2.4",
        "Name: tilekern",
        f"Version: {version}",
        "Summary: A selection of tilekern's kernels, compiled for one application",
        "License-Expression: MIT",
        "License-File: LICENSE",
        *(f"Requires-Dist: {each}" for each in requirements),
    ]
    return {
        "METADATA": "\n".join(fields) + "\n",
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: tilekern\nRoot-Is-Purelib: false\nTag: {tag}\n",
        "entry_points.txt": installed.read_text("entry_points.txt") or "",
        "licenses/LICENSE": installed.read_text("licenses/LICENSE") or "",
    }
