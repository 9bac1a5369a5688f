"""From object code to a shared library."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

# Nothing is linked in. The few functions that kernels call, from Python, libc and libm, are in
# every Python process; left unversioned, they tie the library to no release of glibc.
_FLAGS = "-shared", "-nostdlib", "-s", "-Wl,--build-id=none,--hash-style=sysv,-z,noexecstack,-z,now"


def find_linker() -> list[str]:
    if sys.platform != "linux":
        raise ValueError("trimmed wheels can be built only on Linux")
    command = shlex.split(os.environ.get("CC", "")) or ["cc"]
    if not shutil.which(command[0]):
        raise ValueError(
            f"a C toolchain is needed to link the kernels, and {command[0]!r} was not found; "
            "install gcc or clang, or name one in CC"
        )
    return command


def link(linker: list[str], objects: Mapping[str, bytes]) -> bytes:
    with tempfile.TemporaryDirectory() as name:
        folder, files = Path(name), []
        # Kernels of a like size tend to have like code, which compresses better side by side.
        for n, kernel in enumerate(sorted(objects, key=lambda name: (len(objects[name]), name))):
            files.append(f"{n}.o")
            (folder / files[-1]).write_bytes(objects[kernel])
        (folder / "objects").write_text("\n".join(files))
        command = [*linker, *_FLAGS, "-o", "kernels.so", "@objects"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if done.returncode or not (folder / "kernels.so").exists():
            raise ValueError(
                f"linking with {shlex.join(linker)} failed: {done.stderr.strip()[-2000:]}"
            )
        return (folder / "kernels.so").read_bytes()
