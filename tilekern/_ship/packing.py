"""Packs tilekern's own source and some shared libraries as a wheel."""

import hashlib
import importlib.metadata
import json
import os
import platform
import stat
import sys
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

from wheel.wheelfile import WheelFile

from .._ir.dtypes.table import DTYPES
from .._runtime import prebuilt

_PACKAGE = Path(__file__).parent.parent
_LEFT_OUT = "_codegen/", "_kernels/math/fitting/", "_tools/bench/"
_EPOCH = 1980, 1, 1, 0, 0, 0


class _Reproducible(WheelFile):  # type: ignore[misc]
    def writestr(self, name: str, data: bytes, compress_type: int | None = None) -> None:
        info = zipfile.ZipInfo(name, _EPOCH)
        info.external_attr = (stat.S_IFREG | 0o644) << 16
        super().writestr(info, data, zipfile.ZIP_DEFLATED)


def write_wheel(build: prebuilt.Build, libraries: Mapping[str, bytes], folder: Path) -> Path:
    description = json.dumps(build, sort_keys=True).encode()
    installed = importlib.metadata.distribution("tilekern")
    version = f"{installed.version}+trimmed.h{hashlib.sha256(description).hexdigest()[:12]}"

    sources = (path.relative_to(_PACKAGE).as_posix() for path in _PACKAGE.rglob("*.py"))
    names = [name for name in sorted([*sources, "py.typed"]) if not name.startswith(_LEFT_OUT)]
    files = {f"tilekern/{name}": (_PACKAGE / name).read_bytes() for name in names}
    files["tilekern/__init__.py"] = files["tilekern/__init__.py"].replace(
        f'"{installed.version}"'.encode(), f'"{version}"'.encode()
    )
    built = {prebuilt.DESCRIPTION: description} | {
        f"{cpu}.so": code for cpu, code in libraries.items()
    }
    files |= {f"tilekern/{prebuilt.FOLDER.name}/{name}": data for name, data in built.items()}
    for name, text in _metadata(installed, version, build).items():
        files[f"tilekern-{version}.dist-info/{name}"] = text.encode()

    wheel = folder / f"tilekern-{version}-{_tag()}.whl"
    with tempfile.TemporaryDirectory(dir=folder) as drafts:
        with _Reproducible(Path(drafts, wheel.name), "w") as archive:
            for name, data in files.items():
                archive.writestr(name, data)
        os.replace(Path(drafts, wheel.name), wheel)
    return wheel


def _tag() -> str:
    """The entry reads CPython's objects, so the wheel is for this release of it alone."""
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    system = "manylinux_2_17" if platform.libc_ver()[0] == "glibc" else "linux"
    return f"{python}-{python}{sys.abiflags}-{system}_{platform.machine()}"


def _metadata(
    installed: importlib.metadata.Distribution, version: str, build: prebuilt.Build
) -> dict[str, str]:
    types = {DTYPES[name].numpy.type for names in build.selection.values() for name in names}
    packages = tuple({"numpy", *(each.__module__ for each in types)})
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
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: tilekern\nRoot-Is-Purelib: false\nTag: {_tag()}\n",
        "entry_points.txt": installed.read_text("entry_points.txt") or "",
        "licenses/LICENSE": installed.read_text("licenses/LICENSE") or "",
    }
